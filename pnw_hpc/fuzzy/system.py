"""A fuzzy system's rules and weights, and the two stages of its learning: place the centres, then tune the weights."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import to_host
from pnw_hpc.fuzzy import online
from pnw_hpc.fuzzy.batch import Firing, Matrix, emphasis_of, interpolate, refit
from pnw_hpc.fuzzy.blur import blurred, offsets
from pnw_hpc.fuzzy.partition import diagonal, grid, in_turns, scatter
from pnw_hpc.fuzzy.recipe import Recipe
from pnw_hpc.fuzzy.rules import Points, Rules
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import one_hot
from pnw_hpc.network.stack import Indices

SPREAD_SAMPLE = 512
PRIOR_DEVIATION = 64.0  # levels, which stand in for the spread that one or two samples cannot show
MOST_CENTRE_VALUES = 1 << 26


@dataclass(frozen=True)
class Samples:
    inputs: Inputs
    rows: Indices
    labels: Indices  # one for each of the rows

    def __getitem__(self, places: Indices | slice) -> "Samples":
        return Samples(self.inputs, self.rows[places], self.labels[places])

    def shuffled(self) -> "Samples":
        return self[in_turns(self.labels, np.random.default_rng(self.inputs.seed))]

    def values(self) -> NDArray[np.float32]:
        values: NDArray[np.float32] = self.inputs.on_host(self.rows, lambda values: values)
        return values


@dataclass(frozen=True)
class System:
    recipe: Recipe
    rules: Rules
    weights: Matrix  # (1 + h, K), the bias first
    spread: float  # in levels
    noise: float  # the blur's deviation on one input, in levels
    energy: float = 0.0  # the online update's r

    def targets(self, labels: Indices) -> Matrix:
        outputs = self.weights.shape[1]
        targets: Matrix = self.recipe.gain * (one_hot(labels, outputs) - 1 / outputs)
        return targets


def spread_of(samples: Samples) -> float:
    values = samples[:SPREAD_SAMPLE].values()
    return float(np.sqrt((values.var(axis=0, dtype=np.float64) + (PRIOR_DEVIATION / len(values)) ** 2).sum()))


def train_system(
    recipe: Recipe, samples: Samples, outputs: int, spread: float, blur_share: float
) -> tuple[System, Firing]:
    """The samples come shuffled. Also returns how the rules fire on them."""
    size = samples.inputs.size
    recipe = replace(recipe, rules=min(recipe.rules, max(MOST_CENTRE_VALUES // size, 64)))
    rules = Rules(
        np.zeros((0, size), np.int16), np.zeros(0), samples.rows[:0], recipe.width * spread, recipe.membership
    )
    if recipe.partitioning != "scatter":
        centres = (grid if recipe.partitioning == "grid" else diagonal)(size, recipe.rules)
        rules = rules.extended(centres, np.zeros(len(centres)), np.full(len(centres), -1))
    system = System(recipe, rules, np.zeros((1 + len(rules.rows), outputs)), spread, recipe.blur * blur_share * spread)
    system = with_rules_at(system, samples[new_centres(system, samples)])
    firing = Firing(system.rules, samples.inputs, samples.rows)
    return tuned(system, firing, samples.labels), firing


def new_centres(system: System, samples: Samples) -> Indices:
    recipe = system.recipe
    room = recipe.rules - len(system.rules.rows) if recipe.partitioning == "scatter" else 0
    return scatter(samples.inputs, samples.rows, system.rules, recipe.threshold * system.spread, room)


def with_rules_at(system: System, samples: Samples) -> System:
    """For the batch solver, the new rules start with the weights that would fit their samples if there were no blur."""
    if not len(samples.rows):
        return system
    recipe, rules, values = system.recipe, system.rules, samples.values()
    targets = system.targets(samples.labels)
    if recipe.solver == "batch":
        firing = rules.levels(Points(values).squared_distances(values))
        expected = weights = interpolate(
            firing,
            targets - rules.fire(values) @ system.weights,
            recipe.ridge / recipe.flatness,
            definite=recipe.membership == "gaussian",
        )
    else:
        expected, weights = targets, np.zeros_like(targets)
    centres = blurred(values, expected, system.noise)
    rules = rules.extended(centres, offsets(values, centres, system.spread), samples.rows)
    return replace(system, rules=rules, weights=np.concatenate([system.weights, weights]))


def tuned(system: System, firing: Firing, labels: Indices) -> System:
    recipe = system.recipe
    if recipe.solver == "batch":
        weights, _ = refit(firing, system.weights, system.targets(labels), emphasis_of(labels), recipe.damping)
        return replace(system, weights=weights)
    random, weights, energy = np.random.default_rng(firing.inputs.seed), system.weights, system.energy
    for _ in range(recipe.passes):
        for part, signals in firing:
            order = random.permutation(len(signals))
            shuffled = to_host(signals)[order], labels[part][order]
            weights, energy = online.update(weights, energy, *shuffled, recipe.forgetting)
    return replace(system, weights=weights, energy=energy)
