"""S networks of one shape, trained together by batched products, and the loads that they train on.

Shapes: S networks, r inputs (the last is always 1, so the last row of w1 is the bias), H hidden units, K outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, fused, module_of, product, take_rows, to_host
from pnw_hpc.network.plain import MARGIN, margins

type Indices = NDArray[np.int64]
type Multiply = Callable[[Array, Array], Array]

PADDING = np.float32(1e30)  # the margin of a place that only pads a load to the stack's length


@dataclass(frozen=True)
class Loads:
    """Each network's training images, as rows of one shared table. Short loads repeat their own images."""

    table: Array  # (N, r)
    rows: Array  # (S, n)
    targets: Array  # (S, n)
    real: Array  # (S, n), false for the repeats
    chunk: int  # images to hold at once, over all the networks
    # Where corrections take a margin: past what is needed, because a step is only linear and later steps disturb it.
    aim: float = 1.0

    @property
    def length(self) -> int:
        return int(self.rows.shape[1])

    def of(self, networks: Indices) -> "Loads":
        if len(networks) == len(self.rows):
            return self
        chosen = module_of(self.rows).asarray(networks)
        return replace(self, rows=self.rows[chosen], targets=self.targets[chosen], real=self.real[chosen])

    def at(self, places: Array) -> "Loads":
        """Keep places (S, m) of each load."""
        flat = places + module_of(places).arange(0, self.rows.size, self.length)[:, None]
        return replace(self, rows=self.rows.take(flat), targets=self.targets.take(flat), real=self.real.take(flat))

    def inputs(self, places: slice = slice(None)) -> Array:
        """(S, m, r)"""
        return take_rows(self.table, self.rows[:, places])


class Stack:
    """All weights lie in one vector, so that an optimiser updates them in one pass."""

    def __init__(self, w1: Array, w2: Array, b2: Array) -> None:
        self.weights = module_of(w1).concatenate([w1.ravel(), w2.ravel(), b2.ravel()])
        self.w1 = self.weights[: w1.size].reshape(w1.shape)  # (S, r, H)
        self.w2 = self.weights[w1.size : w1.size + w2.size].reshape(w2.shape)  # (S, K, H)
        self.b2 = self.weights[w1.size + w2.size :].reshape(b2.shape)  # (S, K, 1)

    @property
    def layers(self) -> tuple[Array, Array, Array]:
        return self.w1, self.w2, self.b2

    def __len__(self) -> int:
        return len(self.w1)

    def zeros(self) -> "Stack":
        return Stack(*map(module_of(self.w1).zeros_like, self.layers))

    def of(self, networks: Indices) -> "Stack":
        """A copy of some networks."""
        chosen = module_of(self.w1).asarray(networks)
        return Stack(*(layer[chosen] for layer in self.layers))

    def put(self, networks: Indices, source: "Stack") -> None:
        chosen = module_of(self.w1).asarray(networks)
        for layer, new in zip(self.layers, source.layers, strict=True):
            layer[chosen] = new

    def forward(self, inputs: Array, multiply: Multiply = product, mask: Array = None) -> tuple[Array, Array]:
        """(S, m, r) -> hidden (S, m, H), logits (S, K, m). Outputs lie on axis 1, where reductions are quick."""
        hidden = multiply(inputs, self.w1)
        keep_where_positive(hidden, hidden)
        if mask is not None:
            hidden *= mask
        logits = multiply(self.w2, hidden.mT)
        logits += self.b2
        return hidden, logits

    def margins(self, loads: Loads, multiply: Multiply = product) -> Array:
        """(S, n)"""
        xp = module_of(self.w1)
        step = max(loads.chunk // len(self), 1)
        parts = [slice(start, start + step) for start in range(0, loads.length, step)]
        found = [margins(self.forward(loads.inputs(part), multiply)[1], loads.targets[:, part]) for part in parts]
        return xp.where(loads.real, xp.concatenate(found, axis=1), PADDING)


@fused
def keep_where_positive(xp: Any, values: Array, gate: Array) -> None:
    values *= gate > 0


def count_below(margin: Array, level: float = MARGIN) -> Indices:
    """(S, n) -> (S,) on the host. A margin that is not a number counts as below."""
    counts: Indices = margin.shape[1] - to_host((margin >= level).sum(axis=1))
    return counts


def tightest(margin: Array, count: int) -> Array:
    """The places (S, count) of the smallest margins."""
    if isinstance(margin, np.ndarray) and count < margin.shape[1]:
        return margin.argpartition(count, axis=1)[:, :count]
    return margin.argsort(axis=1)[:, :count]  # CuPy's argpartition is a full sort too
