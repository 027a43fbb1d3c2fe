"""The last resort, which always works: hidden units that answer to one stubborn image and to no other in the load.

Three ReLU units make a tent along a random direction, 1 at the image and 0 from its nearest neighbour on. The
directions are whole numbers and the network becomes float64, so on whole-numbered pixels the tents' inputs are exact.
The units hold nothing of the image but one random projection.
"""

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.errors import PNWError
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.stack import Indices

UNITS_PER_IMAGE = 3
DIRECTIONS = 8  # each image takes the one along which it stands most alone


def isolate(
    network: Network, inputs: Inputs, rows: Indices, targets: Indices, random: np.random.Generator
) -> tuple[Network, NDArray[np.float64]]:
    """A network that has learnt every image of the load, and its margins (n,) there."""
    network = Network(*(layer.astype(np.float64) for layer in network))
    directions = random.integers(-(2**20), 2**20, (len(network.w1), DIRECTIONS)).astype(np.float64)
    along = inputs.on_host(rows, lambda flat: flat @ directions)  # (n, DIRECTIONS)
    margin = margins(inputs.on_host(rows, network.logits), targets)
    stubborn = np.flatnonzero(margin < MARGIN)
    stubborn = stubborn[np.unique(along[stubborn], axis=0, return_index=True)[1]]  # one tent for equal inputs

    gaps = np.stack([_gaps(along[:, column], along[stubborn, column]) for column in range(DIRECTIONS)], axis=1)
    chosen, gap = gaps.argmax(axis=1), gaps.max(axis=1, keepdims=True)
    peak = along[stubborn, chosen][:, None]
    w2 = np.zeros((len(stubborn), UNITS_PER_IMAGE, len(network.b2)))
    w2[np.arange(len(stubborn)), :, targets[stubborn]] = (4 * MARGIN - margin[stubborn, None]) / gap * [1, -2, 1]
    network = Network(
        np.concatenate([network.w1, directions[:, chosen.repeat(UNITS_PER_IMAGE)]], axis=1),
        np.concatenate([network.b1, (gap * [1, 0, -1] - peak).ravel()]),
        np.concatenate([network.w2, w2.reshape(-1, len(network.b2))]),
        network.b2,
    )
    margin = margins(inputs.on_host(rows, network.logits), targets)
    if not (margin >= MARGIN / 2).all():
        raise PNWError(f"Training row {rows[margin.argmin()]} has the same input as a row with another label.")
    return network, margin


def _gaps(values: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """From each point, which is one of the values, to the nearest other value."""
    known = np.unique(values)
    spaces = np.diff(known, prepend=known[0] - 2**20, append=known[-1] + 2**20)
    place = np.searchsorted(known, points)
    return np.minimum(spaces[place], spaces[place + 1])
