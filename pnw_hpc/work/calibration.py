"""Temperature scaling: the one number that makes scores on unseen images mean what they say."""

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.network.stack import Indices

TEMPERATURES = 2.0 ** (np.arange(-40, 41) / 10)


def best_temperature(scores: NDArray[np.float64], labels: Indices) -> float:
    """The least cross-entropy on validation scores (n, K), with labels (n,) that are places."""
    known = labels < scores.shape[1]
    logs, count = np.log(scores[known] + 1e-300), int(known.sum())
    if not count:
        return 1.0
    logs -= logs.max(axis=1, keepdims=True)
    # As in Platt's method, n images without a mistake only show that mistakes are rarer than 1 in n + 2.
    doubt = 1 / (count + 2)
    aimed = (1 - doubt) * logs[np.arange(count), labels[known]] + doubt * logs.mean(axis=1)
    losses = [np.log(np.exp(logs / each).sum(axis=1)).sum() - aimed.sum() / each for each in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(losses)])
