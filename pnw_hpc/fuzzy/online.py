"""The paper's weight update, one sample at a time."""

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.network.stack import Indices


def update(
    weights: NDArray[np.float64],
    energy: float,
    signals: NDArray[np.float64],
    labels: Indices,
    forgetting: float,
    *,
    centred: bool = False,
) -> tuple[NDArray[np.float64], float]:
    """For each signal u (1 + h,) in turn: r ← α·r + ‖u‖², and then W ← W + u·(y − ŷ)ᵀ / r.

    Returns W (1 + h, K) and r. α = 0 is Kaczmarz's algorithm, and α = 1 that of Goodwin, Ramadge and Caines.
    `centred` steps along u less the rules' mean firing. What all rules share then no longer swamps the step.
    """
    by_label, steps = weights.T.copy(), signals.copy()
    if centred:
        steps[:, 1:] -= steps[:, 1:].mean(axis=1, keepdims=True)
    squares = np.square(steps).sum(axis=1).tolist()
    for signal, step, square, label in zip(signals, steps, squares, labels.tolist(), strict=True):
        energy = forgetting * energy + square
        logits = by_label @ signal
        error = np.exp(logits - logits.max())
        error /= -energy * error.sum()
        error[label] += 1 / energy
        by_label += error[:, None] * step
    return np.ascontiguousarray(by_label.T), energy
