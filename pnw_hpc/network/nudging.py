"""Teach a trained network a few more images, at the cost of one pass over its load or less.

The first layer may change only along the new images themselves, less what they share with other images. So the
principal directions and the table of a full leg are not needed, and the other images hardly feel the change.
An image whose margin is known to exceed all that the change could take from it is never put through the network.
"""

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.network.corrector import GENTLE_AIM
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.reduction import FROZEN, SQUARED_LENGTH
from pnw_hpc.network.stack import Indices, Loads, Stack
from pnw_hpc.network.tunneling import tunnel

type Floors = NDArray[np.float32]  # (n,) what each margin is known to reach at least; 0 where nothing is known

KEPT = 0.8 * MARGIN  # the least margin that a nudge leaves
MOST_NUDGED = 128  # unlearnt images
FEWEST_WATCHED, MOST_ROUNDS = 768, 6
REACH = 2  # about how far the change moves the margin of an image with whitened inputs of size 1
# The next tightest images get directions too, so that they can be held in place: more of them in a second try.
HOLDERS = (16, 64)


def nudge(
    network: Network, inputs: Inputs, rows: Indices, targets: Indices, floors: Floors | None = None
) -> tuple[Network, int] | None:
    """A network that has learnt the whole load and the tunneling steps that it took, or None if that takes more."""
    before = network.on(inputs.xp)
    floors = np.zeros(len(rows), np.float32) if floors is None else floors.copy()
    unknown = np.flatnonzero(floors < MARGIN)
    floors[unknown] = _margins(before, inputs, rows[unknown], targets[unknown])
    unlearnt = int((floors < MARGIN / 2).sum())
    if not unlearnt:
        return network, 0
    if unlearnt > MOST_NUDGED:
        return None
    lost = np.zeros(0, np.int64)
    for holders in HOLDERS:
        count = unlearnt + holders + -unlearnt % 16  # BLAS is quickest on whole vectors
        places = np.union1d(floors.argsort()[:count], lost[:holders])
        after, steps, lost = _nudge_along(places, before, inputs, rows, targets, floors)
        if not len(lost):
            return Network(*map(to_host, after)), steps
    return None


def _nudge_along(
    places: Indices, before: Network, inputs: Inputs, rows: Indices, targets: Indices, floors: Floors
) -> tuple[Network, int, Indices]:
    """With the directions of these places: the network, its tunneling steps, and the places that it has not learnt."""
    xp, (mean, directions, along) = inputs.xp, _whitened_directions(inputs, rows, places)
    # Few images are both tight and near the new ones, so only those are watched, and then any that the change hits.
    danger = floors - REACH * to_host(xp.sqrt((along * along).mean(axis=1)))
    watched = np.union1d(np.flatnonzero(floors < MARGIN), danger.argsort()[:FEWEST_WATCHED])
    sway = before.w2.max(axis=1) - before.w2.min(axis=1)  # (H,) the most that a unit can move a margin by
    change, steps, now = xp.zeros((along.shape[1], len(sway)), np.float32), 0, before
    step = max(inputs.device.chunk // (8 * len(sway)), 1)
    for _ in range(MOST_ROUNDS):
        more, taken = _tunnel_along(now, inputs, rows[watched], targets[watched], along[xp.asarray(watched)])
        change, steps = change + more, steps + taken
        w1 = directions @ change
        now = Network(before.w1 + w1, before.b1 - mean @ w1, before.w2, before.b2)
        most_lost = [xp.abs(along[start : start + step] @ change) @ sway for start in range(0, len(rows), step)]
        unsure = np.flatnonzero(~(floors - to_host(xp.concatenate(most_lost)) >= KEPT))
        margin = _margins(now, inputs, rows[unsure], targets[unsure])
        lost = unsure[~(margin >= KEPT)]
        if not len(lost) or np.isin(lost, watched).any():
            break
        watched = np.union1d(watched, unsure[margin < 2 * MARGIN])
    return now, steps, lost


def _margins(network: Network, inputs: Inputs, rows: Indices, targets: Indices) -> Floors:
    if not len(rows):
        return np.zeros(0, np.float32)
    return to_host(margins(inputs.on_device(rows, network.logits), inputs.xp.asarray(targets)))


def _tunnel_along(network: Network, inputs: Inputs, rows: Indices, targets: Indices, along: Array) -> tuple[Array, int]:
    """The weights (m, H) to add for the inputs `along` (n, m), and the steps that it took."""
    xp, hidden, count = inputs.xp, len(network.b1), along.shape[1]
    sums = inputs.on_device(rows, lambda flat: flat @ network.w1 + network.b1)  # (n, H), before the ReLU
    # The old sums enter as inputs too small for the corrector to use, through weights that make them whole again.
    table = xp.concatenate([sums * np.float32(FROZEN), along], axis=1)
    w1 = xp.concatenate([xp.eye(hidden, dtype=np.float32) / np.float32(FROZEN), xp.zeros((count, hidden), np.float32)])
    stack = Stack(w1[None], network.w2.T[None], network.b2[None, :, None])
    places, wanted = xp.arange(len(rows))[None], xp.asarray(targets.astype(np.int32))[None]
    chunk = inputs.device.chunk // (4 * (hidden + count))
    loads = Loads(table, places, wanted, xp.ones(places.shape, bool), chunk, GENTLE_AIM)
    steps = int(tunnel(stack, loads, stack.margins(loads), inputs.pulse).steps[0])
    return stack.w1[0, hidden:], steps


def _whitened_directions(inputs: Inputs, rows: Indices, places: Indices) -> tuple[Array, Array, Array]:
    """The mean image (D,), directions (D, m) that span those of the places, and each row's extent (n, m) along them."""
    xp, (mean, directions) = inputs.xp, _own_directions(inputs, rows[places])
    along = inputs.on_device(rows, lambda flat: flat @ directions) - mean @ directions
    variances, turn = xp.linalg.eigh((along.T @ along).astype(np.float64) / len(rows))
    scales = xp.sqrt(SQUARED_LENGTH / len(variances) / (variances + 1e-4 * variances[-1] + 1e-6))
    whitening = (turn * scales).astype(np.float32)
    return mean, directions @ whitening, along @ whitening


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
