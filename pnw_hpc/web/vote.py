"""The model's output pathway: section 3 of Deng, Error-free Training for MedMNIST Datasets."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.network.plain import one_hot
from pnw_hpc.web.architecture import EXPAT

type Draw = Callable[[int, str], int]  # (image number, level) -> a large random number


@dataclass(frozen=True)
class Ballot:
    """Three arrays of one shape, whose first axis is the image."""

    label: Array
    votes: Array
    loss: Array


def nearest_one_hot(probabilities: Array) -> tuple[Array, Array]:
    """A network's answer for softmax outputs on axis 1: the nearest one-hot vector, and the squared distance to it."""
    output = probabilities.argmax(axis=1)
    # 1 − p is taken as the sum of the others, which does not round to zero when the network is sure.
    others = probabilities * ~one_hot(output, probabilities.shape[1])
    return output, others.sum(axis=1) ** 2 + (others * others).sum(axis=1)


def vote(labels: Array, losses: Array, draw: Draw) -> Ballot:
    """From every network's label and loss (n, C, G, F) to the model's ballot (n,)."""
    xp = module_of(labels)
    supporters = sum(labels == labels[..., member, None] for member in range(labels.shape[-1]))
    groups = _winner(Ballot(labels, supporters, losses), draw, "group")  # (n, C, G): the majority
    classes = _winner(groups, draw, "class")  # (n, C): the winner takes all
    contenders = Ballot(classes.label, xp.where(classes.label == EXPAT, 0, classes.votes), classes.loss)
    model = _winner(contenders, draw, "model")  # expat wins only when every class says so
    expat = model.label == EXPAT
    return Ballot(model.label, xp.where(expat, labels.shape[1], model.votes), xp.where(expat, 0.0, model.loss))


def seeded_draw(seed: int, images: NDArray[Any]) -> Draw:
    """A draw that depends on the image itself, so that an image gets one answer in any batch."""

    def draw(number: int, level: str) -> int:
        digest = hashlib.sha256(f"{seed} {level} ".encode() + images[number].tobytes()).digest()
        return int.from_bytes(digest[:8])

    return draw


def _winner(ballot: Ballot, draw: Draw, level: str) -> Ballot:
    """Over the last axis: the most votes, then the least loss, then a uniform draw among the labels still tied."""
    xp = module_of(ballot.label)
    votes = ballot.votes.max(axis=-1)
    loss = xp.where(ballot.votes == votes[..., None], ballot.loss, np.inf)
    least = loss.min(axis=-1)
    tied = loss == least[..., None]
    label = xp.where(tied, ballot.label, EXPAT).max(axis=-1)
    for place in map(tuple, np.argwhere(to_host((tied & (ballot.label != label[..., None])).any(axis=-1))).tolist()):
        finalists = np.unique(to_host(ballot.label[place])[to_host(tied[place])])
        label[place] = int(finalists[draw(place[0], level) % len(finalists)])
    return Ballot(label, votes, least)
