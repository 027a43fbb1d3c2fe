"""Centres are training samples, so noise is added to them before they enter a model.

The noise is seeded by the samples themselves: training repeats exactly, and a model file cannot reproduce the noise.
It is shaped to cancel in the rules' weighted sums, which is why so much of it costs so little accuracy.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.rules import Points

# A centre keeps about as much of its sample as this many random projections would. Pooled patch responses tell less
# of an image than pixels do. docs/fuzzy.md has the attack that set both.
LEARNT_CLARITY, PLAIN_CLARITY = 256, 48
LEAST_VARIANCE = 0.25  # as a share of the data's own, for rows of a few values
MOST_LEVERAGE = 0.6  # the share of one sample that the noise-free sums may hold: about what a look-alike tells
FEWEST_IN_A_SUM = 3  # samples for each such sum, or else none is kept
OFFSET_STEPS = 64  # to the squared spread: an exact offset would put a short row on a known circle


def blur_share(feature: Feature, size: int) -> float:
    """The noise's deviation on each of `size` inputs, as a share of the spread."""
    clarity = LEARNT_CLARITY if feature.parameters else PLAIN_CLARITY
    return float(max(1 / clarity, LEAST_VARIANCE / size) ** 0.5)


def blurred(samples: NDArray[np.float32], weights: NDArray[np.float64], deviation: float) -> NDArray[np.float32]:
    """Centres (h, D) for samples whose rules will have about these weights (h, K)."""
    if not deviation:
        return samples
    secret = hashlib.blake2b(np.ascontiguousarray(samples).data)
    secret.update(np.float64(deviation).tobytes())  # one noise at two strengths would give the samples away
    secret.update(np.ascontiguousarray(weights).data)  # and so would one noise in two shapes
    random = np.random.default_rng(int.from_bytes(secret.digest()))
    noise = random.standard_normal(samples.shape, np.float32)
    directions, sizes, _ = np.linalg.svd(weights, full_matrices=False)
    directions = directions[:, sizes > 1e-6 * sizes[0]].astype(np.float32)
    if len(samples) < FEWEST_IN_A_SUM * directions.shape[1]:
        directions = directions[:, :0]
    noise -= directions @ (directions.T @ noise)
    exposed = np.square(directions).sum(axis=1) > MOST_LEVERAGE  # such as a label's only image
    noise[exposed] += random.standard_normal((exposed.sum(), samples.shape[1]), np.float32)
    noise *= np.float32(deviation)
    noise += samples
    return np.rint(noise, out=noise).clip(-32767, 32767, out=noise)


def offsets(samples: NDArray[np.float32], centres: NDArray[np.float32], spread: float) -> NDArray[np.float64]:
    """(h,): how near to each centre a sample comes, squared. With many inputs, that is the length of its noise."""
    step = spread**2 / OFFSET_STEPS
    nearest: NDArray[np.float64] = Points(centres).squared_distances(samples).min(axis=0) // step * step
    return nearest
