"""The first two layers: a membership function on each input, and rules that multiply them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of

# Of z = ‖x − c‖² / 2σ². The product of one Gaussian an input is exp(−z).
MEMBERSHIPS: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda z: module_of(z).exp(-z),
    "epanechnikov": lambda z: (1 - z).clip(0, None),
}


class Points:
    """Points (h, D) on a device, ready to be measured against."""

    def __init__(self, points: Array) -> None:
        self._origin = points.sum(axis=0) / max(len(points), 1)  # which keeps float32 from cancelling
        self._points = points - self._origin
        self._squares = _squares(self._points)

    def squared_distances(self, values: Array) -> Array:
        """float32 (n, D) -> float64 (n, h)"""
        values = values - self._origin
        distances = (values @ self._points.T).astype(np.float64)
        distances *= -2
        distances += _squares(values)[:, None]
        distances += self._squares
        return distances.clip(0, None)


@dataclass(frozen=True)
class Rules:
    centres: NDArray[np.int16]  # (h, D), in the feature's levels
    offsets: NDArray[np.float64]  # (h,) the part of every squared distance that is only the centre's blur
    rows: NDArray[np.int64]  # (h,) the training row that each rule came from, or -1
    sigma: float
    membership: str

    def squared_distances(self, values: Array) -> Array:
        """float32 (n, D) -> (n, h)"""
        xp = module_of(values)
        if xp not in self._placed:
            self._placed[xp] = Points(xp.asarray(self.centres).astype(np.float32)), xp.asarray(self.offsets)
        points, offsets = self._placed[xp]
        return (points.squared_distances(values) - offsets).clip(0, None)

    def levels(self, squared_distances: Array) -> Array:
        return MEMBERSHIPS[self.membership](squared_distances / (2 * self.sigma**2))

    def fire(self, values: Array) -> Array:
        """float32 (n, D) -> (n, 1 + h): the bias signal, and then each rule's firing."""
        xp = module_of(values)
        return xp.concatenate([xp.ones((len(values), 1)), self.levels(self.squared_distances(values))], axis=1)

    def extended(self, centres: NDArray[Any], offsets: NDArray[np.float64], rows: NDArray[np.int64]) -> "Rules":
        centres = np.concatenate([self.centres, centres.astype(np.int16)])
        return replace(self, centres=centres, offsets=np.append(self.offsets, offsets), rows=np.append(self.rows, rows))

    @functools.cached_property
    def _placed(self) -> dict[ModuleType, tuple[Points, Array]]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_placed"}


def _squares(points: Array) -> Array:
    return (points * points).sum(axis=1).astype(np.float64)
