"""The corrector: the least change of weights that lifts the smallest margins (Gauss-Newton, in dual form)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pnw_hpc.backend import Array, fused, module_of, product
from pnw_hpc.network.plain import one_hot
from pnw_hpc.network.stack import Loads, Stack, count_below, keep_where_positive, tightest

GENTLE_AIM = (
    0.35  # for a network in which many margins are barely wide enough, so that a higher aim would move them all
)
MOST_LIFTED = 512
LIFTS_PER_RECOUNT = 6
SOLVER_STEPS = 20


def correct(stack: Stack, loads: Loads, margin: Array, pulse: Callable[[], None]) -> Array:
    """From margins (S, n), lift in place until every image is learnt or progress stops. Returns the new margins."""
    xp = module_of(margin)
    margin = margin.copy()
    errors = count_below(margin)
    allowed = np.maximum(errors, 8) * 1.5  # shrinks with each recount, so this ends
    live = np.flatnonzero(errors)
    while len(live):
        pulse()
        chosen = xp.asarray(live)
        part, their_loads = stack.of(live), loads.of(live)
        # A lift hardly moves the images with a wide margin, so between recounts only the others are watched.
        _lift_watched(part, their_loads.at(tightest(margin[chosen], max(2 * MOST_LIFTED, loads.length // 6))))
        stack.put(live, part)
        margin[chosen] = recount = part.margins(their_loads)
        errors = count_below(recount)
        allowed[live] *= 0.5
        live = live[(errors > 0) & (errors <= allowed[live])]
    return margin


def _lift_watched(stack: Stack, watched: Loads) -> None:
    xp = module_of(stack.w1)
    tightness = None
    for _ in range(LIFTS_PER_RECOUNT):
        margin = stack.margins(watched)
        unfinished = count_below(margin) > 0
        if not unfinished.any():
            return
        # Images that were just lifted stay in for a while, and hold the boundary from their side.
        tightness = margin if tightness is None else xp.minimum(margin, tightness + np.float32(0.3 * watched.aim))
        wanted = int(1.5 * count_below(tightness, watched.aim)[unfinished].max()) // 16 * 16 + 16
        lifted = watched.at(tightest(tightness, min(wanted, MOST_LIFTED)))
        lift(stack, lifted.inputs(), lifted.targets, xp.asarray(unfinished), watched.aim)


def lift(stack: Stack, inputs: Array, targets: Array, moving: Array, aim: float) -> None:
    """One step that takes the margins of inputs (S, m, r) to `aim`, in the networks where `moving` (S,) is true.

    Only the first layer moves: a change to the second shifts a boundary for every image at once.
    """
    margin, by_hidden = margin_slopes(stack, inputs, targets)
    # A margin's gradient is input ⊗ by_hidden, so the gradients' Gram matrix needs no Jacobian.
    gram = product(inputs, inputs.mT.copy())  # (S, m, m); without the copy NumPy picks a slower routine
    gram *= product(by_hidden, by_hidden.mT.copy())
    shortfall = (aim - margin) * moving[:, None]
    by_hidden *= least_pull(gram, shortfall[:, :, None])
    stack.w1 += product(inputs.mT, by_hidden)


def margin_slopes(stack: Stack, inputs: Array, targets: Array) -> tuple[Array, Array]:
    """Margins (S, m), and their slopes (S, m, H) by what enters each hidden unit."""
    hidden, logits = stack.forward(inputs)
    own = one_hot(targets, logits.shape[1])
    rival = one_hot(module_of(inputs).where(own, np.float32(-1e30), logits).argmax(axis=1), logits.shape[1])
    by_logit = own.astype(np.float32) - rival  # (S, K, m)
    by_hidden = product(by_logit.mT, stack.w2)
    keep_where_positive(by_hidden, hidden)
    return (by_logit * logits).sum(axis=1), by_hidden


def least_pull(gram: Array, shortfall: Array, steps: int = SOLVER_STEPS) -> Array:
    """Minimise ½·aᵀ·gram·a − aᵀ·shortfall over a ≥ 0, (S, m, 1), by accelerated projected gradient steps.

    a ≥ 0 lets a margin stay above the aim, where an exact solve would pull it back down.
    """
    xp = module_of(gram)
    # Absolute row sums bound the matrix from above, which makes each row's step safe. The floor keeps an image
    # that hardly any unit sees from asking for a huge one.
    step = 1 / xp.maximum(xp.abs(gram).sum(axis=2, keepdims=True), np.float32(0.1))
    pull, ahead = xp.zeros_like(shortfall), xp.zeros_like(shortfall)
    for number in range(steps):
        _solver_step(pull, ahead, product(gram, ahead), shortfall, step, np.float32(number / (number + 3)))
    return pull


@fused
def _solver_step(
    xp: Any, pull: Array, ahead: Array, lifted: Array, shortfall: Array, step: Array, momentum: Array
) -> None:
    moved = xp.maximum(ahead + step * (shortfall - lifted), np.float32(0))
    xp.add(moved, momentum * (moved - pull), out=ahead)
    pull[...] = moved
