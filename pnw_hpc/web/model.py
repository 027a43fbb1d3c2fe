"""A trained web, and what it says about images."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.features import Feature
from pnw_hpc.network.plain import Network, softmax
from pnw_hpc.network.stack import Indices
from pnw_hpc.web.architecture import Architecture, LabelSet, Member
from pnw_hpc.web.repair import trailing
from pnw_hpc.web.vote import Ballot, nearest_one_hot, seeded_draw, vote
from pnw_hpc.work.classifier import Batch, Classifier, Prediction, Tally, tempered

BANK_UNITS = 2048


@dataclass(frozen=True)
class Voter:
    feature: Feature
    network: Network


@dataclass(frozen=True)
class Bank:
    """Networks of one shape on one feature, side by side, because one wide product beats many narrow ones."""

    feature: str
    members: list[Member]
    w1: Array  # (S·H, D)
    b1: Array  # (S·H, 1)
    w2: Array  # (S, K, H)
    b2: Array  # (S, K, 1)

    def logits(self, inputs: Array) -> Array:
        """(n, D) -> (S, K, n)"""
        hidden = self.w1 @ inputs.T
        hidden += self.b1
        module_of(hidden).maximum(hidden, 0, out=hidden)
        return self.w2 @ hidden.reshape(len(self.members), -1, len(inputs)) + self.b2


@dataclass(frozen=True)
class Web(Classifier):
    architecture: Architecture
    label_sets: tuple[LabelSet, ...]  # one for each class
    seed: int
    voters: Mapping[Member, Voter]
    records: Mapping[Member, Mapping[str, float]]  # how each network's training went

    @property
    def features(self) -> dict[str, Feature]:
        return {voter.feature.name: voter.feature for voter in self.voters.values()}

    @property
    def width(self) -> int:
        return sum(len(voter.network.b2) for voter in self.voters.values())

    def weights(self) -> Iterator[NDArray[Any]]:
        return (layer for member in self.architecture.members() for layer in self.voters[member].network)

    def answer(self, batch: Batch) -> Prediction:
        """The vote, and scores: the mean softmax output, made to agree with the vote."""
        ballot, mean = self._decide(batch, self._logits(batch))
        xp = module_of(mean)
        mean += 1e-300
        chosen = ballot.label[:, None] == xp.arange(len(self.labels))
        mean = xp.where(chosen, mean.max(axis=1, keepdims=True) * (1 + 1e-5), mean)
        return Prediction(*map(to_host, (ballot.label, ballot.votes, ballot.loss, tempered(mean, self.temperature))))

    def tally(self, batch: Batch, labels: Indices) -> Tally:
        """An image stays right until some gap between two logits changes by its margin.

        For that long, one group of its class stays unanimous and right, and no group can be unanimous and wrong.
        """
        logits = self._logits(batch)
        right, never_wrong = np.zeros(len(labels)), np.full(len(labels), np.inf)
        for label_set, own in zip(self.label_sets, logits, strict=True):
            behind = trailing(own, label_set.targets(labels)[None])
            behind = behind.reshape(self.architecture.groups, -1, *own.shape[1:])  # (G, F, K, n)
            right = np.maximum(right, np.where(label_set.holds(labels), behind.min(axis=(1, 2)).max(axis=0), 0))
            never_wrong = np.minimum(never_wrong, behind.max(axis=1).min(axis=(0, 1)))
        return Tally(self._decide(batch, logits)[0].label, np.minimum(right, never_wrong))

    def member_labels(self, batch: Batch) -> Indices:
        """(n, C, G, F): each network's own vote."""
        own = [
            each.labels(logits.argmax(axis=1))
            for each, logits in zip(self.label_sets, self._logits(batch), strict=True)
        ]
        return to_host(self._by_member(own))

    def _logits(self, batch: Batch) -> list[Array]:
        """(G·F, K, n) for each class. Images on the last axis make the reductions over outputs quick."""
        xp = module_of(next(iter(batch.values.values())))
        found: dict[Member, Array] = {}
        if xp not in self._banks:
            self._banks[xp] = list(self._make_banks(xp))
        for bank in self._banks[xp]:
            found.update(zip(bank.members, bank.logits(batch.values[bank.feature]), strict=True))
        classes = itertools.groupby(self.architecture.members(), lambda member: member.klass)
        return [xp.stack([found[member] for member in members]) for _, members in classes]

    def _decide(self, batch: Batch, logits: list[Array]) -> tuple[Ballot, Array]:
        labels, losses, scores = [], [], []
        for label_set, own in zip(self.label_sets, logits, strict=True):
            probabilities = softmax(own.astype(np.float64))
            output, loss = nearest_one_hot(probabilities)
            labels.append(label_set.labels(output))
            losses.append(loss)
            scores.append(probabilities.sum(axis=0)[: label_set.count])
        ballot = vote(self._by_member(labels), self._by_member(losses), seeded_draw(self.seed, batch.images))
        return ballot, module_of(logits[0]).concatenate(scores).T

    def _by_member(self, classes: list[Array]) -> Array:
        """(G·F, n) for each class -> (n, C, G, F)"""
        shape = self.architecture
        return module_of(classes[0]).concatenate(classes).T.reshape(-1, shape.classes, shape.groups, shape.features)

    @functools.cached_property
    def _banks(self) -> dict[ModuleType, list[Bank]]:
        return {}

    def _make_banks(self, xp: ModuleType) -> Iterator[Bank]:
        def kind(member: Member) -> tuple[Any, ...]:
            voter = self.voters[member]
            return voter.feature.name, *voter.network.w2.shape, voter.network.w1.dtype.name

        for (feature, hidden, *_), alike in itertools.groupby(sorted(self.voters, key=kind), kind):
            for members in itertools.batched(alike, max(BANK_UNITS // hidden, 1)):
                w1, b1, w2, b2 = zip(*(self.voters[member].network for member in members), strict=True)
                layers = (
                    np.concatenate(w1, axis=1).T,
                    np.concatenate(b1)[:, None],
                    np.stack(w2).mT,
                    np.stack(b2)[..., None],
                )
                yield Bank(feature, list(members), *map(xp.asarray, layers))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_banks"}
