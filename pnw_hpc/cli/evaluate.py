"""pnw evaluate"""

from argparse import Namespace

import numpy as np

from pnw_hpc.backend import choose_device
from pnw_hpc.cli.output import counted, emit, remark
from pnw_hpc.cli.reading import read_for
from pnw_hpc.data import digests
from pnw_hpc.report.scores import score
from pnw_hpc.store.model_file import read_model


def run(arguments: Namespace) -> int:
    model, device = read_model(arguments.model), choose_device(arguments.device)
    split = read_for(model, arguments, arguments.split)
    assert split.labels is not None
    scores = score(model.web.predict(split.images, device), model.web.places_of(split.labels))
    seen = int(np.isin(digests(split.images), model.image_digests).sum())
    if seen:
        remark(
            f"{seen:,} of these {scores.samples:,} images were in the training data, so their scores are not held out."
        )
    auc = "undefined" if scores.auc is None else f"{scores.auc:.4f}"
    emit(
        arguments,
        scores.as_json() | {"seen_in_training": seen, "split": arguments.split},
        f"{counted(scores.errors, 'error')} on {counted(scores.samples, 'image')} ({split.name}, {arguments.split}).",
        f"Accuracy {scores.accuracy:.4f}, AUC {auc}.",
    )
    return 0
