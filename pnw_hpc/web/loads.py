"""Training loads: each image gets one home group, and each group also sees some expats from other classes."""

import numpy as np

from pnw_hpc.network.stack import Indices
from pnw_hpc.web.architecture import Architecture, Group


def plan_loads(
    architecture: Architecture, rows: Indices, labels: Indices, label_count: int, seed: int
) -> dict[Group, Indices]:
    """Deal `rows` out like cards, label by label, so that a class's loads agree in size and in mix.

    `labels` has one entry for every row of the data. A group gets no more expats than images of its own.
    """
    if architecture.classes == architecture.groups == 1:
        return {Group(0, 0): rows}
    shuffled = np.random.default_rng(seed).permutation(rows)
    deck = shuffled[labels[shuffled].argsort(kind="stable")]
    loads = {}
    for klass in range(architecture.classes):
        at_home = architecture.label_set(klass, label_count).holds(labels[deck])
        own, expats = deck[at_home], deck[~at_home]
        most = max(len(own), 1)  # a class has no image of its own if its labels only occur as losing double labels
        if len(expats) > most:
            expats = expats[np.linspace(0, len(expats), most, endpoint=False).astype(np.int64)]
        for group in range(architecture.groups):
            # With more groups than images, some groups share theirs, so that no load is empty.
            hands = [pile[group % max(len(pile), 1) :: architecture.groups] for pile in (own, expats)]
            loads[Group(klass, group)] = np.sort(np.concatenate(hands))
    return loads
