"""The neuro-fuzzy classifier as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from pnw_hpc.backend import choose_device
from pnw_hpc.errors import InputError
from pnw_hpc.estimators.base import Estimator
from pnw_hpc.estimators.cache import CacheFolder
from pnw_hpc.estimators.inputs import as_split, checked_labels, unwrapped
from pnw_hpc.fuzzy.model import Explained, FuzzyClassifier
from pnw_hpc.fuzzy.settings import FuzzyChoices
from pnw_hpc.store.model_file import SavedModel
from pnw_hpc.store.streaming import followed
from pnw_hpc.work.examples import Labelled

SETTINGS = (
    "width",
    "threshold",
    "ridge",
    "rules",
    "partitioning",
    "membership",
    "solver",
    "forgetting",
    "passes",
    "blur",
)


class Explanation(NamedTuple):
    """The strongest rule comes first. With several findings, a last axis runs over them."""

    rows: NDArray[np.int64]  # (n, 3) the training row of each rule, counted through all calls of `partial_fit`
    firing: NDArray[np.float64]  # (n, 3)


class NeuroFuzzyClassifier(Estimator):
    """Fuzzy rules at the training images, for when there are very few. It does not promise zero training errors.

    The settings are the flags of `pnw train --method fuzzy`, and None leaves one to its default or to
    cross-validation. After `fit`, `chosen_` has what they came to. `predict_proba` gives the membership levels.
    """

    def __init__(
        self,
        *,
        features: str | Sequence[str] | None = None,
        effort: str | None = None,
        width: float | None = None,
        threshold: float | None = None,
        ridge: float | None = None,
        rules: int | None = None,
        partitioning: str | None = None,
        membership: str | None = None,
        solver: str | None = None,
        forgetting: float | None = None,
        passes: int | None = None,
        blur: float | None = None,
        image_shape: tuple[int, ...] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        device: str = "auto",
    ) -> None:
        self.features, self.width, self.threshold, self.ridge, self.rules = features, width, threshold, ridge, rules
        self.partitioning, self.membership, self.solver = partitioning, membership, solver
        self.forgetting, self.passes, self.blur, self.effort = forgetting, passes, blur, effort
        self.image_shape, self.random_state, self.n_jobs, self.device = image_shape, random_state, n_jobs, device

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Go on with the next part of a stream: new rules where they fit, and one online update for each image.

        A first call is a `fit`, by default with the online solver, and fixes the features and the width for good.
        A label may first appear at any time. `classes` gives some a column before that.
        """
        X, y = unwrapped(X, y)
        first = not hasattr(self, "saved_")
        if first:
            choices = self._choices(self._seed())
            self._fit(X, y, None, replace(choices, solver=choices.solver or "online"))
            self._data, self._cache = None, CacheFolder()  # a stream is not kept
        if first and classes is None:
            return self
        if len(self.saved_.model.image_shape) == 1:
            validate_data(self, X, reset=False, allow_nd=True)
        split, saved = self._split((X, y)), self.saved_
        given = checked_labels(y)
        if (given.dtype.kind in "OUS") != (self.classes_.dtype.kind in "OUS"):
            raise InputError("These labels and the earlier ones are not both names or both numbers. Keep to one kind.")
        preparation, more = split.preparation, []
        if classes is not None and given.ndim == 1:
            announced = checked_labels(classes)
            if not np.isin(given, announced).all():
                raise InputError("y holds a label that `classes` lacks. List them all, or leave `classes` out.")
            blank = as_split(np.zeros((len(announced), *preparation.shape), np.uint8), announced, preparation)
            preparation, more = blank.preparation, np.asarray(blank.labels).tolist()
        data = Labelled.of(split, len(saved.model.tasks))
        saved = followed(saved, preparation, data, more, choose_device(self._device()), update=not first)
        self._adopt(saved, None, self.classes_.dtype)
        return self

    def explain(self, X: Any) -> Explanation:
        """The rules that fire most on each image."""
        answers = [each for each in self._predictions(X) if isinstance(each, Explained)]
        if len(answers) == 1:
            return Explanation(answers[0].rule_rows, answers[0].rule_firing)
        shown = min(each.rule_rows.shape[1] for each in answers)
        rows = np.stack([each.rule_rows[:, :shown] for each in answers], axis=-1)
        return Explanation(rows, np.stack([each.rule_firing[:, :shown] for each in answers], axis=-1))

    def _adopt(self, saved: SavedModel, data: Labelled | None, label_type: np.dtype[Any] | None) -> None:
        super()._adopt(saved, data, label_type)
        self.chosen_ = [task.summary() for task in saved.model.tasks if isinstance(task, FuzzyClassifier)]

    def _choices(self, seed: int) -> FuzzyChoices:
        return FuzzyChoices.parse(
            self.features, effort=self.effort, seed=seed, **{name: getattr(self, name) for name in SETTINGS}
        )

    @classmethod
    def _with_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(random_state=settings["seed"], **{name: settings[name] for name in (*SETTINGS, "features")})
