"""Gradient descent tunneling (Deng, arXiv 2312.16060): a homotopy from a load that is all right to the real one.

Each unlearnt image x has a partner p, a confidently right image of its label, and (1 − λ)·p + λ·x stands in its
place. At λ = 0 every image is right. λ moves to 1 in steps, and a step counts only if the corrector gets every image
right again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pnw_hpc.backend import Array, module_of
from pnw_hpc.network.corrector import correct
from pnw_hpc.network.plain import MARGIN, one_hot
from pnw_hpc.network.stack import PADDING, Indices, Loads, Stack, count_below, tightest

SHORTEST_STEP = 1 / 32
MOST_TRIALS = 16


@dataclass(frozen=True)
class Tunnel:
    margin: Array  # (S, n) on the real loads, where each network ended
    steps: Indices  # (S,) accepted


def tunnel(stack: Stack, loads: Loads, margin: Array, pulse: Callable[[], None]) -> Tunnel:
    """Train in place, from margins (S, n). No network ends with more unlearnt images than it began with."""
    xp = module_of(margin)
    before = count_below(margin)
    # The full step, to λ = 1 at once, needs no partners and is enough for most loads.
    trial = stack.of(np.arange(len(stack)))
    reached = correct(trial, loads, margin, pulse)
    after = count_below(reached)
    kept = np.flatnonzero(after < before)
    stack.put(kept, trial.of(kept))
    margin = xp.where(xp.asarray(after < before)[:, None], reached, margin)
    steps = ((before > 0) & (after == 0)).astype(np.int64)
    hard = np.flatnonzero(np.minimum(before, after))
    if len(hard):
        part, their_loads, chosen = stack.of(hard), loads.of(hard), xp.asarray(hard)
        steps[hard] = follow_homotopy(part, their_loads, margin[chosen], pulse)
        stack.put(hard, part)
        margin[chosen] = part.margins(their_loads)
    return Tunnel(margin, steps)


def follow_homotopy(stack: Stack, loads: Loads, margin: Array, pulse: Callable[[], None]) -> Indices:
    """Move each network's λ towards 1, in place, until it arrives or its step shrinks to nothing."""
    xp = module_of(margin)
    count, known = len(stack), len(loads.table)
    networks = xp.arange(count)[:, None]
    places = tightest(margin, int(count_below(margin).max()))  # (S, m)
    images = loads.at(places).inputs()  # (S, m, r)
    partners = loads.at(_partners(loads, margin, places, stack.w2.shape[1])).inputs()
    # The stand-ins live in new rows at the end of the table.
    rows = loads.rows.copy()
    rows[networks, places] = known + xp.arange(places.size).reshape(places.shape)
    table = xp.concatenate([loads.table, partners.reshape(places.size, -1)])
    blended = replace(loads, table=table, rows=rows)

    position, step = np.zeros(count), np.full(count, 0.5)
    accepted = np.zeros(count, np.int64)
    for _ in range(MOST_TRIALS):
        live = np.flatnonzero((position < 1) & (step >= SHORTEST_STEP))
        if not len(live):
            break
        goal = np.minimum(position + step, 1)
        blend = xp.asarray(goal, np.float32)[:, None, None]
        table[known:] = ((1 - blend) * partners + blend * images).reshape(places.size, -1)
        trial, their_loads = stack.of(live), blended.of(live)
        right = count_below(correct(trial, their_loads, trial.margins(their_loads), pulse)) == 0
        stack.put(live[right], trial.of(np.flatnonzero(right)))
        accepted[live] += right
        step[live] = (goal - position)[live] * np.where(right, 1, 0.5)
        position[live[right]] = goal[live[right]]
    return accepted


def _partners(loads: Loads, margin: Array, places: Array, outputs: int) -> Array:
    """The place (S, m) of each image's partner.

    An image that is learnt already is its own partner. So is one whose label has no learnt image: the corrector has
    to win it at the first step, or else the next leg of training does.
    """
    xp = module_of(margin)
    networks = xp.arange(len(margin))[:, None]
    own = one_hot(loads.targets, outputs) & loads.real[:, None]  # (S, K, n)
    best = xp.where(own, margin[:, None], -PADDING).argmax(axis=2)[networks, loads.targets[networks, places]]
    return xp.where((margin[networks, places] < MARGIN) & (margin[networks, best] >= MARGIN), best, places)
