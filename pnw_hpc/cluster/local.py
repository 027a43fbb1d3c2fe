"""A crew inside this process, for Python callers: a thread for each worker, and no MPI or run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from pnw_hpc.cluster.coordinator import Coordinator
from pnw_hpc.cluster.ranks import Ranks
from pnw_hpc.cluster.stopping import Stop
from pnw_hpc.cluster.worker import Setup
from pnw_hpc.cluster.world import World


@contextmanager
def local_crew(
    images: NDArray[Any], cache: Path, seed: int, device: str, threads: int, validation: NDArray[Any] | None = None
) -> Iterator[Coordinator]:
    # One BLAS thread for each worker gives the weights that the command gives.
    with threadpool_limits(1):
        ranks = Ranks(World(), device, Stop(), threads)
        try:
            ranks.gather()
            ranks.set_up(Setup(images, cache, seed, pieces=None, validation=validation))
            yield Coordinator(ranks)
        finally:
            ranks.dismiss()
