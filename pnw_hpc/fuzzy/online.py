"""The paper's weight update, one sample at a time."""

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.network.stack import Indices


def update(
    weights: NDArray[np.float64], energy: float, signals: NDArray[np.float64], labels: Indices, forgetting: float
) -> tuple[NDArray[np.float64], float]:
    """For each signal u (1 + h,) in turn: r ← α·r + ‖u‖², and then W ← W + u·(y − ŷ)ᵀ / r.

    Returns W (1 + h, K) and r. α = 0 is Kaczmarz's algorithm, and α = 1 that of Goodwin, Ramadge and Caines.
    """
    by_label = weights.T.copy()
    squares = np.square(signals).sum(axis=1).tolist()
    for signal, square, label in zip(signals, squares, labels.tolist(), strict=True):
        energy = forgetting * energy + square
        logits = by_label @ signal
        error = np.exp(logits - logits.max())
        error /= -energy * error.sum()
        error[label] += 1 / energy
        by_label += error[:, None] * signal
    return np.ascontiguousarray(by_label.T), energy
