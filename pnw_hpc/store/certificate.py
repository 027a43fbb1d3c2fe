"""The certificate: the training errors, recounted on a CPU by the vote of a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data import Audit
from pnw_hpc.network.stack import Indices
from pnw_hpc.web.model import Known, Logits, Web
from pnw_hpc.web.repair import trailing


@dataclass(frozen=True)
class Tally:
    """The recount of some rows."""

    label: Indices  # what the model says
    margin: NDArray[np.float64]


@dataclass(frozen=True)
class Certificate:
    fingerprint: str  # of the training data
    samples: int
    errors: int  # the unavoidable ones included
    unavoidable_rows: Indices
    smallest_margin: float

    @property
    def avoidable_errors(self) -> int:
        return self.errors - len(self.unavoidable_rows)

    def as_json(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "errors": self.errors,
            "unavoidable_errors": len(self.unavoidable_rows),
            "avoidable_errors": self.avoidable_errors,
            "unavoidable_rows": self.unavoidable_rows.tolist(),
            "smallest_margin": self.smallest_margin if np.isfinite(self.smallest_margin) else None,
            "fingerprint": self.fingerprint,
        }


def recount(
    web: Web, images: NDArray[Any], ceiling_labels: Indices, known: Known = lambda feature, part: None
) -> Tally:
    labels, margins = [], []
    for part, logits in web.logits(images, known=known):
        labels.append(web.decide(images[part], logits)[0].label)
        margins.append(_margin(web, logits, web.places_of(ceiling_labels[part])))
    return Tally(np.concatenate(labels), np.concatenate(margins))


def certify(web: Web, tallies: Sequence[Tally], labels: Indices, found: Audit, fingerprint: str) -> Certificate:
    """From the tallies of all the rows, in order."""
    said = np.concatenate([tally.label for tally in tallies])
    errors = int((said != web.places_of(labels)).sum())
    smallest = min(float(tally.margin.min()) for tally in tallies)
    return Certificate(fingerprint, len(labels), errors, found.unavoidable, smallest)


def _margin(web: Web, logits: Logits, labels: Indices) -> NDArray[np.float64]:
    """(n,): an image stays right until some gap between two logits changes by this much.

    For that long, one group of its class stays unanimous and right, and no group can be unanimous and wrong.
    """
    right, never_wrong = np.zeros(len(labels)), np.full(len(labels), np.inf)
    for group in web.architecture.all_groups():
        label_set = web.label_set(group.klass)
        targets = label_set.targets(labels)
        behind = np.stack([trailing(logits[member], targets).T for member in web.architecture.members(group)])
        right = np.maximum(right, np.where(label_set.holds(labels), behind.min(axis=(0, 1)), 0))  # behind: (F, K, n)
        never_wrong = np.minimum(never_wrong, behind.max(axis=0).min(axis=0))
    return np.minimum(right, never_wrong)
