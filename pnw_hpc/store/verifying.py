"""Compute a certificate afresh from a saved model and some data, trusting nothing that training left behind."""

from pnw_hpc.data import fingerprint
from pnw_hpc.store.certificate import Certificate, ceilings_of, certify, combined, recount
from pnw_hpc.store.model_file import SavedModel
from pnw_hpc.work.examples import Labelled


def verify(saved: SavedModel, data: Labelled, cores: int = 1) -> Certificate:
    tasks, mark = data.examples({}), fingerprint(data.images, data.columns)
    tallies = zip(*recount(saved.model, data.images, ceilings_of(tasks), cores), strict=True)
    each_task = zip(saved.model.tasks, tallies, tasks, saved.certificates, strict=True)
    return combined([certify(task, own, examples, mark, old.replaced) for task, own, examples, old in each_task])
