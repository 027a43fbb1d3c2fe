"""C classes of G groups of F networks. Each class has its own labels, and with C > 1 also the expat label."""

import itertools
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pnw_hpc.errors import InputError

if TYPE_CHECKING:
    from pnw_hpc.backend import Array

EXPAT = -1  # among labels, which count from 0 inside the web
MOST_NETWORKS = 100_000


class Group(NamedTuple):
    klass: int
    group: int


class Member(NamedTuple):
    """One network's place in the web."""

    klass: int
    group: int
    feature: int

    def __str__(self) -> str:
        return f"{self.klass}-{self.group}-{self.feature}"


@dataclass(frozen=True)
class Architecture:
    classes: int
    groups: int
    features: int

    @classmethod
    def parse(cls, text: str) -> "Architecture":
        found = re.fullmatch(r"\s*(\d{1,9})[-–](\d{1,9})[-–](\d{1,9})\s*", text)
        architecture = cls(*map(int, found.groups())) if found else None
        if not architecture or not architecture.networks:
            raise InputError(f"{text!r} is not an architecture. Give C-G-F, three numbers from 1 up, such as 2-3-6.")
        if architecture.networks > MOST_NETWORKS:
            raise InputError(f"{text} has {architecture.networks:,} networks. Keep C·G·F to {MOST_NETWORKS:,} or less.")
        return architecture

    def __str__(self) -> str:
        return f"{self.classes}-{self.groups}-{self.features}"

    @property
    def networks(self) -> int:
        return self.classes * self.groups * self.features

    def all_groups(self) -> list[Group]:
        return [Group(*place) for place in itertools.product(range(self.classes), range(self.groups))]

    def members(self, group: Group | None = None) -> list[Member]:
        groups = self.all_groups() if group is None else [group]
        return [Member(*each, feature) for each in groups for feature in range(self.features)]

    def label_set(self, klass: int, label_count: int) -> "LabelSet":
        """Classes take the labels in order, as evenly as they divide: 11 labels make classes of 5 and 6."""
        first, stop = (edge * label_count // self.classes for edge in (klass, klass + 1))
        return LabelSet(first, stop - first, has_expat=self.classes > 1)


@dataclass(frozen=True)
class LabelSet:
    """A class's labels, and how they map to its networks' outputs. The expat label is the last output."""

    first: int
    count: int
    has_expat: bool

    @property
    def outputs(self) -> int:
        return self.count + self.has_expat

    def holds(self, labels: "Array") -> "Array":
        return (labels >= self.first) & (labels < self.first + self.count)

    def targets(self, labels: "Array") -> "Array":
        """The output that is right for each label."""
        return self.count + self.holds(labels) * (labels - self.first - self.count)

    def labels(self, outputs: "Array") -> "Array":
        return EXPAT + (outputs < self.count) * (outputs + self.first - EXPAT)
