"""The Parallel Neural Web as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pnw_hpc.errors import InputError
from pnw_hpc.estimators.base import Estimator
from pnw_hpc.web.settings import EFFORTS, Choices


class PNWClassifier(Estimator):
    """A Parallel Neural Web, trained until it gets every training image right.

    `arch` ("C-G-F"), `hidden`, `features` and `effort` are the command's flags. None leaves one to the data.
    With `image_shape`, flat rows are read as images of that shape. `n_jobs` threads do the work, and do not change
    the weights. After `fit`, `certificate_` has the training errors, recounted from a saved model file.
    """

    def __init__(
        self,
        *,
        arch: str | None = None,
        hidden: int | None = None,
        features: str | Sequence[str] | None = None,
        effort: str | None = None,
        image_shape: tuple[int, ...] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        device: str = "auto",
    ) -> None:
        self.arch, self.hidden, self.features, self.effort = arch, hidden, features, effort
        self.image_shape, self.random_state, self.n_jobs, self.device = image_shape, random_state, n_jobs, device

    def _choices(self, seed: int) -> Choices:
        if not isinstance(self.hidden, int | np.integer | None):
            raise InputError(f"hidden is {self.hidden!r}. Give a whole number, or None.")
        hidden = None if self.hidden is None else int(self.hidden)  # a parameter grid holds NumPy's integers
        return Choices.parse(self.arch, self.features, hidden=hidden, seed=seed, effort=self.effort)

    @classmethod
    def _with_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(
            arch=settings["arch"],
            hidden=settings["hidden"],
            features=None if settings["rivals"] else settings["features"],
            effort=next((name for name, each in EFFORTS.items() if each.epochs == settings["epochs"]), None),
            random_state=settings["seed"],
        )
