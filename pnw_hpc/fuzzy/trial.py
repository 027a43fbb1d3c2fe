"""Cross-validation on the training images. It settles the feature, the width, the ridge and the threshold in turn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.batch import Firing, Matrix, emphasis_of
from pnw_hpc.fuzzy.blur import blur_share
from pnw_hpc.fuzzy.partition import in_turns
from pnw_hpc.fuzzy.recipe import Recipe
from pnw_hpc.fuzzy.settings import FuzzySettings
from pnw_hpc.fuzzy.system import Samples, spread_of, train_system
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.plain import one_hot
from pnw_hpc.network.stack import Indices
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.job import Crew, Job, run_all

FOLDS, MOST_ROWS = 5, 500
WIDTHS, RIDGES, THRESHOLDS = (6.0, 3.0, 1.5, 0.7, 0.3), (0.005, 0.5), (1.0, 0.5, 0.25)
EVIDENCE = 2.0  # the held-out log-likelihood that a rival has to gain on the default, since a few images mislead
AS_GOOD = 0.005  # the loss that at most half the rules may cost
SCALES = 2.0 ** (np.arange(-24, 25) / 4)
TURNED_SPREAD = 1000.0


@dataclass(frozen=True)
class Verdict:
    loss: float  # the held-out cross-entropy, with the logits at their best scale
    scale: float
    rules: float  # in a fold, on average


@dataclass(frozen=True)
class Trial(Job[Verdict]):
    feature: Feature
    recipe: Recipe
    rows: Indices  # the labels take turns
    labels: Indices
    saved_as = Verdict

    @property
    def title(self) -> tuple[str, str]:
        recipe = self.recipe
        return (
            "trials",
            f"{self.feature.name}, width {recipe.width}, ridge {recipe.ridge}, threshold {recipe.threshold}",
        )

    def run(self, bench: Workbench) -> Verdict:
        key = "trial", self.feature.name, self.rows.tobytes().hex()
        table, spread, share = bench.keep(key, lambda: self._table(bench))
        samples = Samples(Inputs(table, bench.seed, pulse=bench.pulse), np.arange(len(table)), self.labels)
        folds, outputs = folds_of(self.labels), int(self.labels.max()) + 1
        logits, rules = np.zeros((len(table), outputs)), []
        for fold in np.unique(folds[folds >= 0]):
            system, _ = train_system(self.recipe, samples[np.flatnonzero(folds != fold)], outputs, spread, share)
            held = np.flatnonzero(folds == fold)
            logits[held] = Firing(system.rules, samples.inputs, held).logits(system.weights)
            rules.append(len(system.rules.rows))
        return Verdict(*least_loss(logits[folds >= 0], self.labels[folds >= 0]), float(np.mean(rules)))

    def _table(self, bench: Workbench) -> tuple[NDArray[np.float32], float, float]:
        """The rows' values, their spread, and the blur's share of that."""
        values = self.feature.apply(np.asarray(bench.images[self.rows])).reshape(len(self.rows), -1).astype(np.float32)
        spread = spread_of(Samples(Inputs(values, bench.seed), np.arange(len(values)), self.labels))
        share = blur_share(self.feature, values.shape[1])
        if self.recipe.partitioning != "scatter" or values.shape[1] <= len(values):
            return values, spread, share
        # Scatter sees only distances, and n points keep theirs in n dimensions, where every fit is cheaper.
        values -= values.mean(axis=0)
        variances, directions = np.linalg.eigh((values @ values.T).astype(np.float64))
        return (directions * variances.clip(0) ** 0.5 * TURNED_SPREAD / spread).astype(np.float32), TURNED_SPREAD, share


def folds_of(labels: Indices) -> Indices:
    """Each label's rows go round the folds. A label's only row gets -1, and is never held out."""
    order, folds = labels.argsort(kind="stable"), np.empty_like(labels)
    folds[order] = np.arange(len(labels)) % FOLDS
    return np.where(np.bincount(labels)[labels] > 1, folds, -1)


def least_loss(logits: Matrix, labels: Indices) -> tuple[float, float]:
    """The balanced cross-entropy at the best scale, and that scale. n samples show no error rate under 1/(n + 2)."""
    doubt, emphasis = 1 / (len(labels) + 2), emphasis_of(labels)
    logits = logits - logits.max(axis=1, keepdims=True)
    aimed = (logits * ((1 - doubt) * one_hot(labels, logits.shape[1]) + doubt / logits.shape[1])).sum(axis=1)
    losses = [np.average(np.log(np.exp(each * logits).sum(axis=1)) - each * aimed, weights=emphasis) for each in SCALES]
    return float(min(losses)), float(SCALES[np.argmin(losses)])


def choose(
    crew: Crew, examples: Examples, settings: FuzzySettings, features: Mapping[str, Feature]
) -> tuple[Feature, Recipe]:
    """What the settings leave open. Where nothing can be held out and told apart, the defaults stand."""
    distinct = examples.audit.distinct
    rows = distinct[in_turns(examples.labels[distinct], np.random.default_rng(settings.seed))[:MOST_ROWS]]
    labels = np.unique(examples.labels[rows], return_inverse=True)[1]
    offered, recipe = [features[name] for name in settings.features], settings.recipe
    if (len(offered) == 1 and not settings.open) or (np.bincount(labels) > 1).sum() < 2:
        return offered[0], recipe

    def winner[Option](
        incumbent: tuple[Option, Verdict], rivals: Iterable[tuple[Option, Verdict]]
    ) -> tuple[Option, Verdict]:
        better = [pair for pair in rivals if pair[1].loss < incumbent[1].loss - EVIDENCE / len(rows)]
        return min(better, key=lambda pair: pair[1].loss, default=incumbent)

    first, *rest = zip(offered, run_all(crew, [Trial(each, recipe, rows, labels) for each in offered]), strict=True)
    feature, best = winner(first, rest)

    def tried(name: str, values: Sequence[float]) -> list[tuple[Recipe, Verdict]]:
        others = [replace(recipe, **{name: each}) for each in values if each != getattr(recipe, name)]  # type: ignore[arg-type]
        others = others if name in settings.open else []
        verdicts = run_all(crew, [Trial(feature, each, rows, labels) for each in others])
        guessing = np.log(labels.max() + 1)
        return [pair for pair in zip(others, verdicts, strict=True) if pair[1].loss < guessing - EVIDENCE / len(rows)]

    for name, values in (("width", WIDTHS), ("ridge", RIDGES)):
        recipe, best = winner((recipe, best), tried(name, values))
    # The threshold falls until recognition is as good as with a rule at every image.
    lean = (pair for pair in tried("threshold", THRESHOLDS) if pair[1].rules < best.rules / 2)
    recipe, best = next((pair for pair in lean if pair[1].loss <= best.loss + AS_GOOD), (recipe, best))
    return feature, replace(recipe, gain=recipe.gain * best.scale) if recipe.solver == "batch" else recipe
