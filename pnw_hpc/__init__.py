"""Error-free training of medical image classifiers with a Parallel Neural Web."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pnw_hpc.estimators import NeuroFuzzyClassifier, PNWClassifier, load

__version__ = "0.1.0"
__all__ = ["NeuroFuzzyClassifier", "PNWClassifier", "load"]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, because scikit-learn takes a second to import and the command needs none."""
    if name in __all__:
        return getattr(importlib.import_module("pnw_hpc.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
