"""Train a model, for the command and for Python alike."""

from pnw_hpc.data import Split
from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.fuzzy.settings import FuzzySettings
from pnw_hpc.fuzzy.training import train_fuzzy
from pnw_hpc.store.methods import AnySettings
from pnw_hpc.store.model import Model
from pnw_hpc.web.training import train_webs
from pnw_hpc.work.examples import Examples, Labelled
from pnw_hpc.work.job import Crew


def train_model(
    crew: Crew, split: Split, settings: AnySettings, validation: Labelled | None
) -> tuple[Model, list[Examples]]:
    tasks = Labelled.of(split, settings.tasks).examples(split.label_names)
    classifiers = (
        train_fuzzy(crew, tasks, settings)
        if isinstance(settings, FuzzySettings)
        else train_webs(crew, tasks, settings, validation)
    )
    findings = split.finding_names if settings.tasks > 1 else ()
    named = split.name not in catalogue() and any(name != str(value) for value, name in split.label_names.items())
    return Model(split.preparation, tuple(classifiers), findings, named), tasks
