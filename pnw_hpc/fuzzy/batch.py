"""The batch solver: ridge regression of the outputs on one-hot targets, in bounded memory."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, to_host
from pnw_hpc.fuzzy.rules import Rules
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.stack import Indices

type Matrix = NDArray[np.float64]

BLOCK = 2048  # rows
KEPT_VALUES = 1 << 26
MOST_EMPHASIS = 10.0


class Firing:
    """The signals (n, 1 + h) of some rows, block by block. As many blocks as fit are computed only once."""

    def __init__(self, rules: Rules, inputs: Inputs, rows: Indices) -> None:
        self.rules, self.inputs, self.rows, self.xp = rules, inputs, rows, inputs.xp
        self._kept: dict[int, Array] = {}

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(self.rows), BLOCK):
            self.inputs.pulse()
            part, signals = slice(start, start + BLOCK), self._kept.get(start)
            if signals is None:
                signals = self.inputs.on_device(self.rows[part], self.rules.fire)
                if part.stop * signals.shape[1] <= KEPT_VALUES:
                    self._kept[start] = signals
            yield part, signals

    def logits(self, weights: Matrix) -> Matrix:
        placed = self.xp.asarray(weights)
        return np.concatenate([to_host(signals @ placed) for _, signals in self])


def emphasis_of(labels: Indices) -> Matrix:
    """(n,): sample weights that make every label count the same, within a limit."""
    counts = np.bincount(labels)
    emphasis: Matrix = np.minimum(len(labels) / np.count_nonzero(counts) / counts[labels], MOST_EMPHASIS)
    return emphasis


def interpolate(firing: Matrix, targets: Matrix, ridge: float, *, definite: bool) -> Matrix:
    """Weights (h, K) for rules that fire like this (h, h) on their own samples: kernel ridge regression."""
    system = firing + 1  # the 1 stands for the bias
    if not definite:  # a ridge would push the negative eigenvalues towards zero
        sizes, directions = np.linalg.eigh(system)
        return np.asarray(directions / (sizes + np.copysign(ridge, sizes)) @ (directions.T @ targets))
    system[np.diag_indices_from(system)] += ridge
    weights: Matrix = np.linalg.solve(system, targets)
    return weights


def refit(firing: Firing, weights: Matrix, targets: Matrix, emphasis: Matrix, damping: float) -> tuple[Matrix, Matrix]:
    """Minimise Σ emphasis·‖target − output‖² + damping·‖change of the weights‖². Also returns that loss's Hessian."""
    xp, placed = firing.xp, firing.xp.asarray(weights)
    hessian, gradient = xp.zeros((len(weights), len(weights))), xp.zeros(weights.shape)
    for part, signals in firing:
        roots = xp.asarray(np.sqrt(emphasis[part, None]))
        scaled = signals * roots
        hessian += scaled.T @ scaled
        gradient += scaled.T @ (roots * (xp.asarray(targets[part]) - signals @ placed))
    hessian += xp.diag(xp.asarray([1e-6, *[damping] * (len(weights) - 1)]))  # the bias is all but free
    return weights + to_host(xp.linalg.solve(hessian, gradient)), to_host(hessian)
