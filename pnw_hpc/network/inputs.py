"""One feature of all the training images, as networks read it: whole, or reduced to principal directions."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import CPU, Array, Device
from pnw_hpc.network.reduction import WHITENING, Reduction, axes_to_halve, block_sums, fit_reduction
from pnw_hpc.network.stack import Indices

NARROW, WIDE = 256, 1024  # the most reduced inputs at first, and for a network that stalls on those
REGULARISED_WHITENING = 0.35


def most_directions(images: int, wide: bool, regularised: bool) -> int:
    if regularised:
        return min(WIDE, max(32, images // 12 * 4))
    return WIDE if wide else min(NARROW, max(64, 32 * round(math.sqrt(images) / 16)))


class Inputs:
    def __init__(
        self,
        host: NDArray[Any],
        seed: int,
        device: Device = CPU,
        resident: Array = None,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        """`resident` is `host` (N, *shape) on the device. Without it, images stream there as they are needed.

        Work on these inputs calls `pulse` often, which may raise to abandon it.
        """
        self.host, self.seed, self.device, self.pulse = host, seed, device, pulse
        self.xp = device.activate()
        self.size = math.prod(host.shape[1:])
        self._resident = resident
        self._reductions: dict[tuple[bool, bool], Reduction] = {}
        self._last: tuple[Reduction, Indices, Array] | None = None

    def take(self, rows: Indices) -> Array:
        """(n, *shape) on the device."""
        self.pulse()
        if self._resident is None:
            return self.xp.asarray(self.host[rows])
        return self._resident[self.xp.asarray(rows)]

    def batches(self, rows: Indices) -> Iterator[slice]:
        step = max(self.device.chunk // self.size, 32)
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def on_device(self, rows: Indices, function: Callable[[Array], Array]) -> Array:
        """Map flat float32 images (n, D) to a result a row, in bounded memory."""
        parts = (self.take(rows[part]).astype(np.float32).reshape(-1, self.size) for part in self.batches(rows))
        return self.xp.concatenate([function(part) for part in parts])

    def on_host(self, rows: Indices, function: Callable[[Array], Array]) -> Array:
        return Inputs(self.host, self.seed).on_device(rows, function)

    def reduction(self, wide: bool, regularised: bool = False) -> Reduction:
        """It depends on the images and the seed alone, so every rank finds the same one."""
        if (wide, regularised) not in self._reductions:
            count, shape = len(self.host), self.host.shape[1:]
            width = most_directions(count, wide, regularised)
            most_sums, whitening = 4096 if wide else 2048, WHITENING
            if regularised:  # the values of a flat feature have no neighbours
                most_sums, whitening = 1 << 16 if len(shape) == 1 else 4096, REGULARISED_WHITENING
            halved = axes_to_halve(shape, most_sums)
            random = np.random.default_rng([self.seed, wide])
            sample = np.sort(random.choice(count, min(count, (6 if regularised else 4) * width), replace=False))
            sums = self.xp.concatenate([block_sums(self.take(sample[part]), halved) for part in self.batches(sample)])
            self._reductions[wide, regularised] = fit_reduction(sums, shape, halved, width, random, whitening)
        return self._reductions[wide, regularised]

    def table(self, rows: Indices, reduction: Reduction) -> Array:
        """(n, r), not to be changed: the members of a group often follow one another here, and share it."""
        if self._last and self._last[0] is reduction and np.array_equal(self._last[1], rows):
            return self._last[2]
        self._last = None
        matrix, offset = reduction.projection()
        table = self.xp.empty((len(rows), reduction.width), np.float32)
        for part in self.batches(rows):
            self.xp.matmul(block_sums(self.take(rows[part]), reduction.halved), matrix, out=table[part])
            table[part] += offset
        if self.device.kind == "cpu":  # a GPU has no room for one table a feature, and its stacks share theirs
            self._last = reduction, rows, table
        return table
