"""The way in from Python: scikit-learn estimators, on the same code as the command."""

from os import PathLike
from pathlib import Path

from pnw_hpc.estimators.base import Estimator
from pnw_hpc.estimators.fuzzy import NeuroFuzzyClassifier
from pnw_hpc.estimators.pnw import PNWClassifier
from pnw_hpc.store.model_file import read_model

__all__ = ["NeuroFuzzyClassifier", "PNWClassifier", "load"]

BY_METHOD: dict[str, type[Estimator]] = {"pnw": PNWClassifier, "fuzzy": NeuroFuzzyClassifier}


def load(path: str | PathLike[str]) -> Estimator:
    """A fitted estimator, from a model file or a run folder. Nothing is unpickled."""
    location = Path(path).expanduser().absolute()
    saved = read_model(location)
    return BY_METHOD[saved.method].from_saved(saved, location if location.is_dir() else None)
