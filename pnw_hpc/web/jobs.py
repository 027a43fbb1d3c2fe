"""The two jobs that make a web: a leg of one network's training, and a check of one group."""

import math
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from pnw_hpc.backend import Device
from pnw_hpc.data import first_copies
from pnw_hpc.features import PIXELS, Feature, is_view
from pnw_hpc.network.capacity import stack_size
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress, Trainee, train_leg
from pnw_hpc.web.architecture import Group, Member
from pnw_hpc.web.model import Voter
from pnw_hpc.web.repair import Findings, check_group
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.job import Job, Trace

MOST_NOTES = 24  # in a trace


@dataclass(frozen=True)
class Trained:
    progress: Progress
    needs_pixels: bool = False  # the feature cannot tell the load's images apart, so the member starts again
    trace: Trace = ()


@dataclass(frozen=True)
class Leg(Job[Trained]):
    member: Member
    round: int  # of repair; 0 is the first training
    feature: Feature
    inputs_shape: tuple[int, ...]  # of the feature of all the images
    trainee: Trainee
    task: int = 0
    is_awaited: bool = False  # a check, and perhaps more training, wait for it
    saved_as = Trained
    may_park = True

    @property
    def title(self) -> tuple[str, str]:
        return "repair" if self.round else "networks", f"{self.task}/{self.member}"

    @property
    def priority(self) -> float:
        """Longest first, counting the training that has to follow."""
        own = len(self.trainee.rows) * self.trainee.progress.hidden * (4 if self.trainee.progress.wide else 1)
        return own * (3 if self.is_awaited else 1)

    def trace(self, result: Trained) -> Trace:
        return result.trace

    @property
    def inputs_key(self) -> Hashable:
        return self.feature.name

    @property
    def table_key(self) -> Hashable:
        return self.feature.name, self.task, *self.member[:2]

    @property
    def stack_key(self) -> Hashable:
        return self.feature.name, self.trainee.kind

    @classmethod
    def stack_size(cls, jobs: Sequence["Leg"], device: Device) -> int:
        images, *shape = jobs[0].inputs_shape
        return stack_size([leg.trainee for leg in jobs], device, images, tuple(shape))

    def run(self, bench: Workbench) -> Trained:
        return self.run_stack([self], bench)[0]

    @classmethod
    def run_stack(cls, jobs: Sequence["Leg"], bench: Workbench) -> list[Trained]:
        feature = jobs[0].feature
        able = [leg for leg in jobs if _tells_apart(bench, feature, leg.trainee)]
        began, notes = time.perf_counter(), []

        def note(phase: str, unlearnt: Indices) -> None:
            notes.append((phase, time.perf_counter() - began, unlearnt.tolist()))

        done = train_leg(bench.inputs(feature), [leg.trainee for leg in able], note) if able else []
        seconds, notes = time.perf_counter() - began, notes[: -1 : len(notes) // MOST_NOTES + 1] + notes[-1:]
        results = {
            id(leg): Trained(progress, trace=[(phase, round(at / seconds, 3), left[n]) for phase, at, left in notes])
            for n, (leg, progress) in enumerate(zip(able, done, strict=True))
            if is_view(feature.name) or not progress.isolated  # isolating units need inputs that no rounding moves
        }
        return [results.get(id(leg)) or Trained(Progress(leg.trainee.progress.hidden), True) for leg in jobs]


@dataclass(frozen=True)
class Check(Job[Findings]):
    """Look for unanimous wrong votes of one group, on some rows."""

    group: Group
    round: int
    rows: Indices
    targets: Indices
    voters: tuple[Voter, ...]
    task: int = 0
    saved_as = Findings

    @property
    def title(self) -> tuple[str, str]:
        return "checks", f"{self.task}/{self.group.klass}-{self.group.group}"

    @property
    def priority(self) -> float:
        return math.inf  # it is short, and training waits for it

    def trace(self, result: Findings) -> Trace:
        return [("vote", 1.0, len(result.suspects))]

    def run(self, bench: Workbench) -> Findings:
        members = [(bench.inputs(voter.feature), voter.network) for voter in self.voters]
        return check_group(members, self.rows, self.targets)


def _tells_apart(bench: Workbench, feature: Feature, trainee: Trainee) -> bool:
    if feature.name == PIXELS:  # loads hold distinct images
        return True
    copies = bench.keep(("copies", feature.name), lambda: first_copies(bench.inputs(feature).host))[trainee.rows]
    if np.array_equal(copies, trainee.rows):
        return True
    return len(np.unique(copies)) == len(np.unique(copies * trainee.outputs + trainee.targets))
