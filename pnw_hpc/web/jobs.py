"""The pieces of work that make a web, and the bench on which one rank does them.

A job holds all that its result depends on, besides the images, so it can run on any rank and in any order.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, Device
from pnw_hpc.data import first_copies
from pnw_hpc.features import FEATURES, PIXELS
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress, Trainee, train_leg
from pnw_hpc.web.architecture import Group, Member
from pnw_hpc.web.model import Voter
from pnw_hpc.web.repair import Findings, check_group

IMAGES_SHARE = 1 / 3  # of a GPU's memory. Larger data streams through it, and the rest is for stacks.


@dataclass(frozen=True)
class Leg:
    """Train one member for one leg."""

    member: Member
    round: int  # of repair; 0 is the first training
    feature: str
    trainee: Trainee


@dataclass(frozen=True)
class Trained:
    feature: str
    progress: Progress


@dataclass(frozen=True)
class Check:
    """Look for unanimous wrong votes of one group, on some rows."""

    group: Group
    round: int
    rows: Indices
    targets: Indices
    voters: tuple[Voter, ...]


class Workbench:
    def __init__(self, images: NDArray[Any], seed: int, device: Device, pulse: Callable[[], None]) -> None:
        self.images, self.seed, self.device, self.pulse = images, seed, device, pulse
        self._inputs: dict[str, Inputs] = {}
        self._copies: dict[str, Indices] = {}

    def train(self, legs: Sequence[Leg]) -> list[Trained]:
        """Legs with one feature and one kind of trainee, as a stack."""
        feature = legs[0].feature
        able = [leg for leg in legs if self._tells_apart(feature, leg.trainee)]
        done = train_leg(self.inputs(feature), [leg.trainee for leg in able]) if able else []
        results = {leg.member: Trained(feature, progress) for leg, progress in zip(able, done, strict=True)}
        # A member whose feature makes two differently labelled images equal starts again, on whole images.
        return [results.get(leg.member) or Trained(PIXELS, Progress(leg.trainee.progress.hidden)) for leg in legs]

    def check(self, job: Check) -> Findings:
        members = [(self.inputs(voter.feature), voter.network) for voter in job.voters]
        return check_group(members, job.rows, job.targets)

    def inputs(self, feature: str) -> Inputs:
        if feature not in self._inputs:
            apply = FEATURES[feature].apply
            resident = None if self._resident is None else apply(self._resident)
            self._inputs[feature] = Inputs(apply(self.images), self.seed, self.device, resident, self.pulse)
        return self._inputs[feature]

    @functools.cached_property
    def _resident(self) -> Array:
        fits = self.images.nbytes <= IMAGES_SHARE * self.device.memory
        return self.device.activate().asarray(self.images) if fits else None

    def _tells_apart(self, feature: str, trainee: Trainee) -> bool:
        if feature == PIXELS:  # loads hold distinct images
            return True
        if feature not in self._copies:
            self._copies[feature] = first_copies(self.inputs(feature).host)
        copies = self._copies[feature][trainee.rows]
        if np.array_equal(copies, trainee.rows):
            return True
        return len(np.unique(copies)) == len(np.unique(copies * trainee.outputs + trainee.targets))


def stack_size(legs: Sequence[Leg], device: Device, images: int, shape: tuple[int, ...]) -> int:
    """How many of these legs, which are of one kind, to train as one stack.

    On a CPU one network fills the cache already, and training alone keeps its weights independent of the schedule.
    """
    if device.kind == "cpu":
        return 1
    trainee = legs[0].trainee
    longest, width = max(len(leg.trainee.rows) for leg in legs), 1024 if trainee.progress.wide else 256
    hidden, outputs = trainee.progress.hidden, trainee.outputs
    room = (1 - IMAGES_SHARE) * device.memory / 4 - 4 * device.chunk  # in 4-byte values
    weights = 10 * width * hidden + 4 * math.prod(shape) * hidden  # with Adam's, trial and folded copies
    corrector = 4 * 512**2 + 8 * 512 * (width + hidden + outputs)
    each = weights + corrector + (24 + 2 * outputs) * longest
    # The table of reduced images, which tunneling may copy, has a row for each image that any load uses.
    by_loads, by_images = room / (each + 2 * width * longest), (room - 2 * width * images) / each
    return max(1, min(len(legs), int(max(by_loads, by_images))))
