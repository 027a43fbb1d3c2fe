"""Which labels are taken for which, and the ROC curve of each."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.report.charts import SIDE, line_path
from pnw_hpc.report.held_out import HeldOut
from pnw_hpc.report.scores import LabelScores
from pnw_hpc.store.model import Model
from pnw_hpc.web.architecture import EXPAT

MOST_ROWS, MOST_CURVES = 12, 16
CURVE_STEPS = 200


@dataclass(frozen=True)
class Confusion:
    names: list[str]  # of the rows, and of the first columns
    counts: list[list[int]]  # a row for each true label, and a column for each answer; then one for expat, if any
    merged: int  # labels that share the last row and column


class Outcomes(NamedTuple):
    finding: str
    found: int
    missed: int
    false_alarms: int
    rightly_absent: int


def confusion(model: Model, held_out: HeldOut) -> Confusion:
    """Of a model with one task. Among many labels, those with the most mistakes get their own rows."""
    task, places, truth = model.tasks[0], held_out.predictions[0].label, held_out.columns[:, 0]
    answers = [None if place == EXPAT else int(task.labels[place]) for place in places.tolist()]
    pairs = Counter(zip(truth.tolist(), answers, strict=True))
    values = np.union1d(truth, task.labels).tolist()
    merged = len(values) - MOST_ROWS + 1 if len(values) > MOST_ROWS else 0
    mistakes: Counter[int | None] = Counter()
    for (true, answer), count in pairs.items():
        if true != answer:
            mistakes.update({true: count, answer: count})
    values = sorted(sorted(values, key=lambda value: -mistakes[value])[: len(values) - merged])
    names = [held_out.split.preparation.label_names.get(value, str(value)) for value in values]
    names += [f"{merged:,} others"] * bool(merged)
    place_of = {value: place for place, value in enumerate(values)} | {None: len(names)}
    counts = np.zeros((len(names), len(names) + (None in answers)), np.int64)
    for (true, answer), count in pairs.items():
        counts[place_of.get(true, len(values)), place_of.get(answer, len(values))] += count
    return Confusion(names, counts.tolist(), merged)


def outcomes(model: Model, held_out: HeldOut) -> list[Outcomes]:
    """The 2×2 confusion matrix of each finding. An expat answer counts as wrong."""
    table = []
    for name, prediction, truth in zip(model.finding_names, held_out.predictions, held_out.columns.T, strict=True):
        present, right = truth == 1, prediction.label == truth
        kinds = present & right, present & ~right, ~present & ~right, ~present & right
        table.append(Outcomes(name, *(int(kind.sum()) for kind in kinds)))
    return table


def roc_curves(model: Model, held_out: HeldOut) -> list[tuple[LabelScores, str]]:
    """An SVG path for each label or finding that has an AUC, or for those with the lowest."""
    assert held_out.scores
    defined = [(place, each) for place, each in enumerate(held_out.scores.labels) if each.auc is not None]
    lowest = sorted(defined, key=lambda pair: pair[1].auc or 0)[:MOST_CURVES]
    curves = []
    for place, each in sorted(lowest, key=lambda pair: pair[0]):
        task, value, column = (place, 1, -1) if model.finding_names else (0, each.label, place)
        false, true = _roc(held_out.columns[:, task] == value, held_out.predictions[task].scores[:, column])
        x, y = (np.rint(share * CURVE_STEPS) * SIDE / CURVE_STEPS for share in (false, 1 - true))
        curves.append((each, line_path(zip(x, y, strict=True))))
    return curves


def _roc(positive: NDArray[np.bool], scores: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """The false and true positive rates at each threshold. scikit-learn's import would double a small report's time."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    return [1 - np.searchsorted(np.sort(own), thresholds) / len(own) for own in (scores[~positive], scores[positive])]
