"""Save a model: write it, recount its errors from that file on all the ranks, and move it into place."""

import os
import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from pnw_hpc.data import digests
from pnw_hpc.features import Feature, is_view
from pnw_hpc.network.stack import Indices
from pnw_hpc.store.certificate import Certificate, Tally, certify, recount
from pnw_hpc.store.model_file import add_certificate, read_web, write_web
from pnw_hpc.web.training import TrainedWeb
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.feature_cache import FeatureCache
from pnw_hpc.work.feature_jobs import share_out
from pnw_hpc.work.job import Crew, Job, run_all


@dataclass(frozen=True)
class Recount(Job[Tally]):
    path: Path
    start: int
    ceiling_labels: Indices  # of the rows from `start` on

    @property
    def title(self) -> tuple[str, str]:
        return "certificate", f"rows from {self.start}"

    def run(self, bench: Workbench) -> Tally:
        def known(feature: Feature, part: slice) -> NDArray[np.uint8] | None:
            bench.pulse()
            if is_view(feature.name):
                return None
            # A cache of the file's own parameters, so that values count only if those parameters made them.
            cache = bench.keep(("saved", feature.name), lambda: FeatureCache(bench.cache_folder, feature, bench.images))
            return cache.from_cpu(self.start + part.start, self.start + part.stop)

        web = bench.keep(("saved web",), lambda: read_web(self.path))
        images = bench.images[self.start : self.start + len(self.ceiling_labels)]
        with threadpool_limits(bench.cores) if bench.cores > 1 else nullcontext():  # no weight depends on this
            return recount(web, images, self.ceiling_labels, known)


def save_certified(
    crew: Crew, trained: TrainedWeb, examples: Examples, fingerprint: str, settings: Mapping[str, Any], path: Path
) -> Certificate:
    """The file appears at `path` whole, or not at all."""
    unfinished = path.with_name(f"{path.name}.{secrets.token_hex(4)}.part")
    try:
        write_web(unfinished, trained.web, settings, trained.records)
        ceiling = examples.audit.ceiling_labels
        parts = share_out(np.arange(len(ceiling)), crew.size)
        tallies = run_all(crew, [Recount(unfinished, int(part[0]), ceiling[part]) for part in parts])
        certificate = certify(trained.web, tallies, examples.given_labels, examples.audit, fingerprint)
        add_certificate(unfinished, certificate, digests(examples.images))
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return certificate
