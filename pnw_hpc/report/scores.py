"""Held-out scores, defined as MedMNIST defines them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from pnw_hpc.network.stack import Indices
from pnw_hpc.web.model import Prediction


@dataclass(frozen=True)
class Scores:
    samples: int
    errors: int
    accuracy: float
    auc: float | None  # the mean over labels of one against the rest; None with fewer than two labels

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def score(prediction: Prediction, labels: Indices) -> Scores:
    from sklearn.metrics import roc_auc_score

    errors = int((prediction.label != labels).sum())
    present = [label for label in range(prediction.scores.shape[1]) if 0 < (labels == label).sum() < len(labels)]
    aucs = [roc_auc_score(labels == label, prediction.scores[:, label]) for label in present]
    return Scores(len(labels), errors, 1 - errors / len(labels), float(np.mean(aucs)) if aucs else None)
