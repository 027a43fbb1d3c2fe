"""Repair: error-free networks do not make an error-free model, because a group can be wrong away from home.

An image's home group is unanimous and right, so the image is lost only if another group is unanimous and wrong. In
the image's own class, expat is wrong too. One member that dissents is enough, and each group is repaired by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import MARGIN, Network, one_hot
from pnw_hpc.network.stack import Indices

DISSENT = MARGIN / 4  # a member rules a label out when it trails by this much, which rounding cannot undo
LAST_ROUND = 4


@dataclass(frozen=True)
class Findings:
    suspects: Indices  # rows on which all the members may agree on a wrong label
    exposed: Indices  # rows on which all but the last member may


def trailing(logits: Array, targets: Array) -> Array:
    """How far each wrong output, on axis 1, trails the leading one. The right output trails without limit."""
    behind = logits.max(axis=1, keepdims=True) - logits
    return module_of(logits).where(one_hot(targets, logits.shape[1]), np.float32(np.inf), behind)


def check_group(members: Sequence[tuple[Inputs, Network]], rows: Indices, targets: Indices) -> Findings:
    """Ask the members in turn, each only about the rows on which those before it may all be wrong together."""
    xp = members[0][0].xp
    exposed = rows
    possible = xp.ones((len(rows), len(members[0][1].b2)), bool)  # wrong labels that nobody has ruled out yet
    for inputs, network in members:
        exposed = rows
        if len(rows):
            possible &= trailing(inputs.on_device(rows, network.on(xp).logits), xp.asarray(targets)) < DISSENT
            left = np.flatnonzero(to_host(possible.any(axis=1)))
            rows, targets, possible = rows[left], targets[left], possible[xp.asarray(left)]
    return Findings(rows, exposed)


def plan_repair(findings: Findings, loads: Sequence[Indices], round_number: int) -> tuple[list[Indices], bool]:
    """The members' next loads, and whether they settle the group.

    If the last member learns every exposed row while the others stay as they are, no wrong vote can be unanimous.
    Where that is too much for one network, the suspects are first shared out among all the members.
    """
    if not len(findings.suspects):
        return list(loads), True
    closing = np.union1d(loads[-1], findings.exposed)
    if len(closing) <= 2 * len(loads[-1]) or round_number >= LAST_ROUND:
        return [*loads[:-1], closing], True
    return [np.union1d(load, findings.suspects[turn :: len(loads)]) for turn, load in enumerate(loads)], False
