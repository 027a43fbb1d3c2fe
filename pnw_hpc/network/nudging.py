"""Teach a trained network a few more images, at the cost of about one pass over its load.

The first layer may change only along the new images themselves, less what they share with other images. So the
principal directions and the table of a full leg are not needed, and the other images hardly feel the change.
"""

import numpy as np

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.network.corrector import GENTLE_AIM
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.reduction import FROZEN, SQUARED_LENGTH
from pnw_hpc.network.stack import Indices, Loads, Stack, count_below
from pnw_hpc.network.tunneling import tunnel

MOST_NUDGED = 128  # unlearnt images
FEWEST_WATCHED, MOST_ROUNDS = 768, 6
REACH = 2  # about how far the change moves the margin of an image with whitened inputs of size 1
HOLDERS = 32  # the next tightest images, which get directions too, so that they can be held in place


def nudge(network: Network, inputs: Inputs, rows: Indices, targets: Indices) -> tuple[Network, int] | None:
    """A network that has learnt the whole load and the tunneling steps that it took, or None if that takes more."""
    xp, on_device = inputs.xp, network.on(inputs.xp)
    wanted = xp.asarray(targets.astype(np.int32))
    sums = inputs.on_device(rows, lambda flat: flat @ on_device.w1 + on_device.b1)  # (n, H), before the ReLU
    margin = _margins(on_device, sums, wanted)
    unlearnt = int(count_below(margin[None], MARGIN / 2)[0])
    if not unlearnt:
        return network, 0
    if unlearnt > MOST_NUDGED:
        return None
    mean, directions = _own_directions(inputs, rows[to_host(margin.argsort()[: unlearnt + HOLDERS])])
    along = inputs.on_device(rows, lambda flat: flat @ directions) - mean @ directions  # (n, m)
    variances, turn = xp.linalg.eigh((along.T @ along).astype(np.float64) / len(rows))
    scales = xp.sqrt(SQUARED_LENGTH / len(variances) / (variances + 1e-4 * variances[-1] + 1e-6))
    whitening = (turn * scales).astype(np.float32)
    along = along @ whitening
    # Few images are both tight and near the new ones, so only those are watched, and then any that the change hit.
    danger = margin - np.float32(REACH) * xp.sqrt((along * along).mean(axis=1))
    change, steps, watched = xp.zeros((len(whitening), len(network.b1)), np.float32), 0, xp.zeros(len(rows), bool)
    for _ in range(MOST_ROUNDS):
        watched[danger.argsort()[: max(FEWEST_WATCHED, len(rows) // 16)]] = True
        chosen = xp.asarray(np.flatnonzero(to_host(watched | (margin < MARGIN))))
        more, taken = _tunnel_along(on_device, sums[chosen], along[chosen], wanted[chosen], margin[chosen], inputs)
        change, steps = change + more, steps + taken
        sums += along @ more
        danger = margin = _margins(on_device, sums, wanted)
        if not count_below(margin[None], 0.8 * MARGIN)[0]:
            change = directions @ (whitening @ change)
            w1, b1 = to_host(on_device.w1 + change), to_host(on_device.b1 - mean @ change)
            return Network(w1, b1, network.w2, network.b2), steps
        if count_below(margin[chosen][None], 0.8 * MARGIN)[0]:
            break
    return None


def _margins(network: Network, sums: Array, targets: Array) -> Array:
    xp = module_of(sums)
    return margins(xp.maximum(sums, xp.zeros_like(network.b1)) @ network.w2 + network.b2, targets)


def _tunnel_along(
    network: Network, sums: Array, along: Array, targets: Array, margin: Array, inputs: Inputs
) -> tuple[Array, int]:
    """The weights (m, H) to add for the inputs `along` (n, m), and the steps that it took."""
    xp, hidden, (rows, count) = inputs.xp, len(network.b1), along.shape
    # The old sums enter as inputs too small for the corrector to use, through weights that make them whole again.
    table = xp.concatenate([sums * np.float32(FROZEN), along], axis=1)
    w1 = xp.concatenate([xp.eye(hidden, dtype=np.float32) / np.float32(FROZEN), xp.zeros((count, hidden), np.float32)])
    stack = Stack(w1[None], network.w2.T[None], network.b2[None, :, None])
    chunk = inputs.device.chunk // (4 * (hidden + count))
    loads = Loads(table, xp.arange(rows)[None], targets[None], xp.ones((1, rows), bool), chunk, GENTLE_AIM)
    steps = int(tunnel(stack, loads, margin[None], inputs.pulse).steps[0])
    return stack.w1[0, hidden:], steps


def _own_directions(inputs: Inputs, rows: Indices) -> tuple[Array, Array]:
    """The mean image (D,), and for each row (D, m) the part of it that a ridge fit to other images leaves over."""
    others = np.setdiff1d(np.linspace(0, len(inputs.host) - 1, 384).astype(np.int64), rows)
    own = inputs.on_device(rows, lambda flat: flat)
    xp = module_of(own)
    if not len(others):
        return own.mean(axis=0), (own - own.mean(axis=0)).T
    sample = inputs.on_device(others, lambda flat: flat)
    mean = sample.mean(axis=0)
    sample -= mean
    own -= mean
    gram = (sample @ sample.T).astype(np.float64)
    gram += xp.eye(len(others)) * (0.1 * gram.trace() / len(others) + 1e-6)
    return mean, own.T - sample.T @ xp.linalg.solve(gram, (sample @ own.T).astype(np.float64)).astype(np.float32)
