"""A trained web, and what it says about images."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import CPU, Array, Device, module_of, to_host
from pnw_hpc.errors import InputError
from pnw_hpc.features import Feature, describe
from pnw_hpc.network.plain import Network, softmax
from pnw_hpc.network.stack import Indices
from pnw_hpc.web.architecture import Architecture, LabelSet, Member
from pnw_hpc.web.vote import Ballot, nearest_one_hot, seeded_draw, vote

type Logits = dict[Member, Array]  # (n, K) each
type Known = Callable[[Feature, slice], Array]  # a feature's values for some of the images, or None


@dataclass(frozen=True)
class Voter:
    feature: Feature
    network: Network


@dataclass(frozen=True)
class Prediction:
    label: Indices  # (n,) a place in `Web.labels`, or EXPAT
    votes: Indices  # (n,)
    loss: NDArray[np.float64]  # (n,)
    scores: NDArray[np.float64]  # (n, labels); each row sums to 1, and is largest at the label


@dataclass(frozen=True)
class Web:
    architecture: Architecture
    seed: int
    image_shape: tuple[int, ...]
    labels: Indices  # the data's label values, ascending
    label_names: tuple[str, ...]
    voters: Mapping[Member, Voter]

    @property
    def features(self) -> dict[str, Feature]:
        return {voter.feature.name: voter.feature for voter in self.voters.values()}

    def label_set(self, klass: int) -> LabelSet:
        return self.architecture.label_set(klass, len(self.labels))

    def places_of(self, values: Indices) -> Indices:
        """Each label value's place in `labels`. A value that the web never saw gets a place past the end."""
        places = np.searchsorted(self.labels, values)
        return np.where(self.labels.take(places, mode="clip") == values, places, len(self.labels))

    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        for member in self.architecture.members():
            for layer in self.voters[member].network:
                digest.update(np.ascontiguousarray(layer).data)
        for _, feature in sorted(self.features.items()):
            for key in sorted(feature.parameters):
                digest.update(np.asarray(feature.parameters[key]).tobytes())
        return digest.hexdigest()

    def predict(self, images: NDArray[Any], device: Device = CPU) -> Prediction:
        parts = []
        for part, logits in self.logits(images, device):
            ballot, scores = self.decide(images[part], logits)
            parts.append([to_host(each) for each in (ballot.label, ballot.votes, ballot.loss, scores)])
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def logits(
        self, images: NDArray[Any], device: Device = CPU, known: Known = lambda feature, part: None
    ) -> Iterator[tuple[slice, Logits]]:
        """Every network's logits, a batch of images at a time."""
        if images.shape[1:] != self.image_shape:
            raise InputError(
                f"The model takes {describe(self.image_shape)} images, and these are {describe(images.shape[1:])}. "
                "Use the data, and the --size, that it was trained on."
            )
        xp = device.activate()
        networks = {member: voter.network.on(xp) for member, voter in self.voters.items()}
        features = [(feature, feature.on(xp)) for feature in self.features.values()]
        outputs = sum(len(network.b2) for network in networks.values())
        step = max(2 * device.chunk // max(math.prod(self.image_shape), outputs), 256)
        for start in range(0, len(images), step):
            part = slice(start, min(start + step, len(images)))
            batch = xp.asarray(images[part])
            logits: Logits = {}
            for feature, on_device in features:
                values = known(feature, part)
                flat = (on_device.apply(batch) if values is None else values).astype(np.float32).reshape(len(batch), -1)
                readers = (member for member, voter in self.voters.items() if voter.feature.name == feature.name)
                logits |= {member: networks[member].logits(flat) for member in readers}
            yield part, logits

    def decide(self, images: NDArray[Any], logits: Logits) -> tuple[Ballot, Array]:
        """The vote on a batch, and scores (n, labels): the mean softmax output, made to agree with the vote."""
        xp = module_of(logits[Member(0, 0, 0)])
        shape = self.architecture
        labels, losses, scores = [], [], []
        for klass in range(shape.classes):
            own, label_set = [logits[each] for each in shape.members() if each.klass == klass], self.label_set(klass)
            # Images on the last axis make the reductions over outputs quick.
            probabilities = softmax(xp.stack([each.T for each in own]).astype(np.float64))  # (G·F, K, n)
            output, loss = nearest_one_hot(probabilities)
            labels.append(label_set.labels(output))
            losses.append(loss)
            scores.append(probabilities.sum(axis=0)[: label_set.count])
        grid = (len(images), shape.classes, shape.groups, shape.features)
        ballot = vote(
            xp.concatenate(labels).T.reshape(grid),
            xp.concatenate(losses).T.reshape(grid),
            seeded_draw(self.seed, images),
        )
        mean = xp.concatenate(scores).T + 1e-300
        chosen = ballot.label[:, None] == xp.arange(len(self.labels))
        mean = xp.where(chosen, mean.max(axis=1, keepdims=True) * (1 + 1e-5), mean)
        return ballot, mean / mean.sum(axis=1, keepdims=True)
