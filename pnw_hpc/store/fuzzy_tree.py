"""A neuro-fuzzy classifier's part of the model file."""

from collections.abc import Mapping
from typing import Any

from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.model import FuzzyClassifier, Ledger
from pnw_hpc.fuzzy.recipe import Recipe
from pnw_hpc.fuzzy.rules import MEMBERSHIPS, Rules
from pnw_hpc.fuzzy.system import System
from pnw_hpc.store.tree_file import Tree

ARRAYS = ("centres", "offsets", "rows")
SCALARS = ("spread", "noise", "energy")


def fuzzy_to_tree(classifier: FuzzyClassifier) -> Tree:
    system = classifier.system
    return {
        "feature": classifier.feature.name,
        "recipe": dict(vars(system.recipe)),
        "rules": {name: getattr(system.rules, name) for name in (*ARRAYS, "sigma")},
        "weights": system.weights,
        **{name: getattr(system, name) for name in SCALARS},
        "ledger": dict(vars(classifier.ledger)),
    }


def fuzzy_from_tree(
    tree: Tree, common: Mapping[str, Any], features: Mapping[str, Feature], sizes: Mapping[str, int]
) -> FuzzyClassifier:
    recipe, ledger = Recipe(**tree["recipe"]), Ledger(**tree["ledger"])
    rules = Rules(**tree["rules"], membership=recipe.membership)
    count, weights = len(rules.rows), tree["weights"]
    shapes = [each.shape for each in (rules.centres, rules.offsets, rules.rows, ledger.rule_digests, weights)]
    if not count or shapes != [(count, sizes[tree["feature"]]), *[(count,)] * 3, (1 + count, len(common["labels"]))]:
        raise ValueError("its rules and weights do not fit together")
    if recipe.membership not in MEMBERSHIPS or not rules.sigma > 0:
        raise ValueError("its membership function is unknown")
    system = System(recipe, rules, weights, *(tree[name] for name in SCALARS))
    return FuzzyClassifier(**common, feature=features[tree["feature"]], system=system, ledger=ledger)
