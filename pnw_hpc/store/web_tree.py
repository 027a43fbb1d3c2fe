"""A web's part of the model file."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from pnw_hpc.features import Feature
from pnw_hpc.network.plain import Network
from pnw_hpc.store.tree_file import Tree
from pnw_hpc.web.architecture import Architecture, LabelSet
from pnw_hpc.web.model import Voter, Web

LAYERS = ("w1", "b1", "w2", "b2")


def web_to_tree(web: Web) -> Tree:
    networks = {
        str(member): {
            **web.records[member],
            "feature": voter.feature.name,
            **dict(zip(LAYERS, voter.network, strict=True)),
        }
        for member, voter in web.voters.items()
    }
    sizes = np.array([label_set.count for label_set in web.label_sets])
    return {"architecture": str(web.architecture), "seed": web.seed, "class_sizes": sizes, "networks": networks}


def web_from_tree(
    tree: Tree, common: Mapping[str, Any], features: Mapping[str, Feature], sizes: Mapping[str, int]
) -> Web:
    """`common` has the fields of every classifier, and `sizes` the number of values of each feature."""
    architecture, counts = Architecture.parse(tree["architecture"]), tree["class_sizes"].tolist()
    if len(counts) != architecture.classes or sum(counts) != len(common["labels"]):
        raise ValueError("its classes do not fit its labels")
    firsts = itertools.accumulate(counts[:-1], initial=0)
    label_sets = tuple(LabelSet(first, count, len(counts) > 1) for first, count in zip(firsts, counts, strict=True))
    voters, records = {}, {}
    for member in architecture.members():
        saved = dict(tree["networks"][str(member)])
        feature, network = saved.pop("feature"), Network(*map(saved.pop, LAYERS))
        hidden, outputs = len(network.b1), label_sets[member.klass].outputs
        if [layer.shape for layer in network] != [(sizes[feature], hidden), (hidden,), (hidden, outputs), (outputs,)]:
            raise ValueError(f"the layers of network {member} do not fit together")
        voters[member], records[member] = Voter(features[feature], network), saved
    return Web(
        **common, architecture=architecture, label_sets=label_sets, seed=tree["seed"], voters=voters, records=records
    )
