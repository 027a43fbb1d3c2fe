"""A trained neuro-fuzzy classifier, and what it says about images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.system import System
from pnw_hpc.network.plain import margins, one_hot, softmax
from pnw_hpc.network.stack import Indices
from pnw_hpc.work.classifier import Batch, Classifier, Prediction, Tally

RULES_SHOWN = 3

type Digests = NDArray[np.uint64]


@dataclass(frozen=True)
class Explained(Prediction):
    """Its scores are the membership levels."""

    rule_rows: Indices  # (n, 3) the training rows of the rules that fired most; -1 for a rule that has none
    rule_firing: NDArray[np.float64]  # (n, 3)


@dataclass(frozen=True)
class Ledger:
    """What later lessons need to know of the training data. No prediction reads it."""

    samples: int  # the rows so far
    rule_digests: Digests  # (h,) of each rule's image, by which its row is found again if the rows move
    missed: Digests  # (m, 2): the digest of each image that the system gets wrong, and its label


@dataclass(frozen=True)
class FuzzyClassifier(Classifier):
    feature: Feature
    system: System
    ledger: Ledger

    @property
    def features(self) -> dict[str, Feature]:
        return {self.feature.name: self.feature}

    @property
    def width(self) -> int:
        return int(max(self.system.rules.centres.shape))

    def weights(self) -> Iterator[NDArray[Any]]:
        rules = self.system.rules
        return iter((rules.centres, rules.offsets, np.array([rules.sigma]), self.system.weights))

    def answer(self, batch: Batch) -> Explained:
        """There is one vote, and its loss is the squared distance of the levels to the label's one-hot vector."""
        rules = self.system.rules
        distances, logits = self._outputs(batch)
        label, levels = to_host(logits.argmax(axis=1)), to_host(softmax(logits / self.temperature))
        loss = np.square(levels - one_hot(label, len(self.labels))).sum(axis=1)
        xp, nearest, firing = module_of(logits), [], []
        images = xp.arange(len(label))
        for _ in range(min(RULES_SHOWN, len(rules.rows))):
            nearest.append(distances.argmin(axis=1))
            firing.append(rules.levels(distances[images, nearest[-1]]))
            distances[images, nearest[-1]] = np.inf
        shown = rules.rows[to_host(xp.stack(nearest, axis=1))], to_host(xp.stack(firing, axis=1))
        return Explained(label, np.ones_like(label), loss, levels, *shown)

    def tally(self, batch: Batch, labels: Indices) -> Tally:
        logits = to_host(self._outputs(batch)[1])
        margin = margins(logits, labels).clip(0) if len(self.labels) > 1 else np.where(labels == 0, np.inf, 0)
        return Tally(logits.argmax(axis=1), margin)

    def summary(self) -> dict[str, Any]:
        """What training settled on."""
        return {**vars(self.system.recipe), "rules": len(self.system.rules.rows), "feature": self.feature.name}

    def _outputs(self, batch: Batch) -> tuple[Array, Array]:
        """Squared distances (n, h), and logits (n, K)."""
        distances = self.system.rules.squared_distances(batch.values[self.feature.name])
        weights = module_of(distances).asarray(self.system.weights)
        return distances, self.system.rules.levels(distances) @ weights[1:] + weights[0]
