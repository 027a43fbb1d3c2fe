"""Fit features, and compute their values on all the ranks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pnw_hpc.features import Feature, fit_feature, is_view
from pnw_hpc.network.stack import Indices
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.feature_cache import BLOCK
from pnw_hpc.work.job import Crew, Job, run_all

JOBS_PER_RANK = 8  # so that ranks finish nearly together


@dataclass(frozen=True)
class Fit(Job[Feature]):
    name: str
    saved_as = Feature

    @property
    def title(self) -> tuple[str, str]:
        return "dictionaries", self.name

    def run(self, bench: Workbench) -> Feature:
        return fit_feature(self.name, bench.images, bench.seed, bench.device)


@dataclass(frozen=True)
class Fill(Job[None]):
    feature: Feature
    rows: Indices
    of_validation: bool

    @property
    def title(self) -> tuple[str, str]:
        return "features", self.feature.name

    def run(self, bench: Workbench) -> None:
        own = bench.validation if self.of_validation else bench
        own.cache(self.feature).fill(self.rows, bench.device, bench.pulse)


def fit_features(crew: Crew, names: Iterable[str], job: type[Fit] = Fit) -> dict[str, Feature]:
    features = {name: Feature(name) for name in names}
    fitted = run_all(crew, [job(name) for name in features if not is_view(name)])
    return features | {feature.name: feature for feature in fitted}


def fill_features(
    crew: Crew, features: Iterable[Feature], rows: Indices, validation_rows: Indices | None = None
) -> None:
    parts = [(part, False) for part in share_out(rows, crew.size)]
    parts += [(part, True) for part in share_out(rows[:0] if validation_rows is None else validation_rows, crew.size)]
    run_all(crew, [Fill(feature, *part) for feature in features if not is_view(feature.name) for part in parts])


def share_out(rows: Indices, ranks: int) -> Sequence[Indices]:
    """Cut ascending rows into jobs, between the cache's blocks."""
    if not len(rows):
        return []
    blocks = -(-(int(rows[-1]) + 1) // (BLOCK * JOBS_PER_RANK * ranks))
    return np.split(rows, np.flatnonzero(np.diff(rows // (BLOCK * blocks))) + 1)
