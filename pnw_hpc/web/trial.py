"""A quick trial that picks among features, on validation images and a sample of the training images.

The judge is kernel ridge regression, whose error on each image when that image is held out has a closed form. It
ranks features as trained networks do, in a fraction of a second, and with no luck of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.features import Feature
from pnw_hpc.network.stack import Indices
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.examples import Examples, Labelled
from pnw_hpc.work.feature_jobs import fill_features
from pnw_hpc.work.job import Crew, Job, run_all

TRIAL_IMAGES = 1600
MOST_LABELS = 64  # with more, few images in the sample would share a label, and the blurriest feature would win
RIDGE = 0.03
CLEAR_WIN = 0.97  # a rival must have this share of the first guess's error, or less


@dataclass(frozen=True)
class Verdict:
    error: float


@dataclass(frozen=True)
class Try(Job[Verdict]):
    features: tuple[Feature, ...]
    rows: Indices
    validation_rows: Indices
    columns: Indices  # (rows + validation rows, tasks) labels
    saved_as = Verdict

    @property
    def title(self) -> tuple[str, str]:
        return "trial", ",".join(feature.name for feature in self.features)

    def run(self, bench: Workbench) -> Verdict:
        def values(feature: Feature) -> NDArray[np.uint8]:
            parts = [bench.values(feature)[self.rows]]
            if len(self.validation_rows):
                parts.append(bench.validation.values(feature)[self.validation_rows])
            return np.concatenate(parts).reshape(len(self.columns), -1)

        points = np.concatenate([values(feature) for feature in self.features], axis=1, dtype=np.float32)
        targets = np.concatenate([column[:, None] == np.unique(column) for column in self.columns.T], axis=1)
        return Verdict(held_out_error(points, targets.astype(np.float32)))


def choose_features(
    crew: Crew,
    rivals: Sequence[tuple[str, ...]],
    features: Mapping[str, Feature],
    tasks: Sequence[Examples],
    validation: Labelled | None,
    seed: int,
) -> tuple[tuple[str, ...], Indices, Indices]:
    """The winner, and the training and validation rows for which the trial has stored its values."""
    random, distinct = np.random.default_rng(seed), tasks[0].audit.distinct
    labels = tasks[0].audit.ceiling_labels
    held_out = np.arange(len(validation.images) if validation else 0)
    if len(tasks[0].label_values) > MOST_LABELS:
        chosen = np.random.default_rng(seed).permutation(np.unique(labels))[:MOST_LABELS]
        distinct = distinct[np.isin(labels[distinct], chosen)]
        held_out = held_out[np.isin(validation.columns[:, 0], chosen)] if validation else held_out
    held_out = np.sort(random.permutation(held_out)[: TRIAL_IMAGES // 2])
    rows = np.sort(random.permutation(distinct)[: TRIAL_IMAGES - len(held_out)])
    columns = np.stack([examples.audit.ceiling_labels[rows] for examples in tasks], axis=1)
    if validation:
        columns = np.concatenate([columns, validation.columns[held_out]])
    fill_features(crew, features.values(), rows, held_out)
    jobs = [Try(tuple(features[name] for name in dict.fromkeys(names)), rows, held_out, columns) for names in rivals]
    errors = [verdict.error for verdict in run_all(crew, jobs)]
    crew.say(
        "Held-out error in a trial: "
        + "; ".join(f"{job.title[1]} {error:.3f}" for job, error in zip(jobs, errors, strict=True))
        + "."
    )
    best = int(np.argmin(errors))
    return rivals[best if errors[best] < CLEAR_WIN * errors[0] else 0], rows, held_out


def held_out_error(points: NDArray[np.float32], targets: NDArray[np.float32]) -> float:
    """The mean squared leave-one-out error of regressing targets (m, K) on points (m, D), with a Gaussian kernel."""
    points = points - points.mean(axis=0)
    kernel = points @ points.T
    kernel /= 2 * max(kernel.diagonal().mean(), 1e-6)
    halves = kernel.diagonal() / 2
    inverse = np.linalg.inv(np.exp(kernel - halves - halves[:, None]) + RIDGE * np.eye(len(points), dtype=np.float32))
    residuals = inverse @ (targets - targets.mean(axis=0)) / inverse.diagonal()[:, None]
    return float(np.square(residuals).sum(axis=1).mean())
