"""What decides a web's weights besides the data, and the defaults for what a user leaves open."""

import itertools
import math
import os
import resource
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pnw_hpc.data import Split
from pnw_hpc.errors import InputError
from pnw_hpc.features import Feature, check_feature, is_view
from pnw_hpc.features.defaults import candidates
from pnw_hpc.network.training import Progress
from pnw_hpc.web.architecture import Architecture
from pnw_hpc.web.presets import paper_preset

LARGEST_DEFAULT_LOAD = 100_000  # groups cost held-out accuracy, so by default they split only what is larger
MOST_HIDDEN = 65_536
MODEL_COPIES = 3  # on rank 0: as trained, as read back from the file, and side by side for the vote


class Effort(NamedTuple):
    members: int
    hidden: int
    epochs: int


EFFORTS = {"quick": Effort(2, 128, 10), "normal": Effort(4, 256, 20), "best": Effort(8, 512, 40)}
PLAIN = Effort(3, 125, 0)  # no regularised SGD: straight for zero errors, as in the paper


@dataclass(frozen=True)
class Settings:
    architecture: Architecture
    hidden: int
    features: tuple[str, ...]  # one for each member of a group
    seed: int
    tasks: int = 1  # the findings that get a web each
    epochs: int = 0  # of regularised SGD
    rivals: tuple[tuple[str, ...], ...] = ()  # other features, one of which a trial may prefer

    def check_memory(self, shape: tuple[int, ...], labels: int) -> None:
        """Refuse at once a web that this machine could not hold, rather than be killed hours later."""
        inputs = [math.prod(Feature(name).shape(shape)) if is_view(name) else 512 for name in self.features]
        size = 4 * self.hidden * (sum(inputs) // len(inputs) + labels // self.architecture.classes) * self.networks
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        memory = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), limit if limit > 0 else math.inf)
        if MODEL_COPIES * size > memory:
            raise InputError(
                f"This web's weights take {size / 1e9:,.1f} GB or more, training needs {MODEL_COPIES} times that, and "
                f"there is {memory / 1e9:,.1f} GB of memory. Lower --hidden, --arch or --size."
            )

    def untrained(self) -> Progress:
        return Progress(self.hidden, epochs=self.epochs)

    @property
    def networks(self) -> int:
        return self.tasks * self.architecture.networks

    def as_json(self) -> dict[str, Any]:
        """Under the names of the flags."""
        shape = {"arch": str(self.architecture), "hidden": self.hidden, "features": [*self.features]}
        return shape | {
            "seed": self.seed,
            "findings": self.tasks,
            "epochs": self.epochs,
            "rivals": [*map(list, self.rivals)],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Settings":
        shape = Architecture.parse(saved["arch"]), int(saved["hidden"]), (*saved["features"],)
        return cls(
            *shape, int(saved["seed"]), int(saved["findings"]), int(saved["epochs"]), (*map(tuple, saved["rivals"]),)
        )


@dataclass(frozen=True)
class Choices:
    """What the user asked for. None leaves a setting open."""

    architecture: Architecture | None = None
    hidden: int | None = None
    features: tuple[str, ...] | None = None
    preset: str | None = None
    seed: int = 0
    findings: str | None = None  # "first" or "all"
    effort: str | None = None

    def __post_init__(self) -> None:
        if self.hidden is not None and not 1 <= self.hidden <= MOST_HIDDEN:
            raise InputError(f"A network cannot have {self.hidden} hidden units. Give --hidden 1 to {MOST_HIDDEN}.")
        if self.effort is not None and self.effort not in EFFORTS:
            raise InputError(f"{self.effort!r} is not an effort. Choose from {', '.join(EFFORTS)}.")
        if self.features == ():
            raise InputError("The list of features is empty. Name one, or leave it out.")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"{self.seed} cannot be a seed. Give --seed a whole number from 0 to 2**63 - 1.")

    @classmethod
    def parse(cls, architecture: str | None, features: str | Sequence[str] | None, **others: Any) -> "Choices":
        """From what a user typed."""
        names = features.split(",") if isinstance(features, str) else features
        return cls(
            architecture=None if architecture is None else Architecture.parse(str(architecture)),
            features=None if names is None else tuple(name.strip().lower() for name in names),
            **others,
        )

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "architecture": self.architecture and str(self.architecture)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Choices":
        return cls.parse(**saved)

    def settle(self, split: Split) -> Settings:
        """The settings for a data set. An explicit choice overrules the preset, and only the preset reads its name."""
        assert split.labels is not None
        name, images, shape = split.name, len(split.images), split.images.shape[1:]
        every_finding = (self.findings or ("first" if self.preset else "all")) == "all" and split.findings is not None
        tasks = len(split.finding_names) if every_finding else 1
        label_count = 2 if tasks > 1 else len(np.unique(split.labels))
        for feature in self.features or ():
            check_feature(feature, shape)
        # Whoever asks for the paper's preset, or for plain pixels, gets the paper's training unless they say otherwise.
        plain = not self.effort and bool(self.preset or (self.features and all(map(is_view, self.features))))
        effort = PLAIN if plain else EFFORTS[self.effort or "normal"]
        if self.preset:
            preset = paper_preset(name, shape)
            default, hidden, rivals = Architecture.parse(preset.architecture), preset.hidden, [preset.features]
        else:
            members = len(self.features) if self.features and len(self.features) > 1 else effort.members
            default = Architecture(1, math.ceil(images / LARGEST_DEFAULT_LOAD), members)
            hidden = effort.hidden if plain else max(effort.hidden, min(2 * label_count, 2048))
            rivals = candidates(shape, images, self.effort or "normal")
        architecture = self.architecture or default
        if self.features and len(self.features) > architecture.features:
            raise InputError(
                f"{len(self.features)} features are listed, but a group of {architecture} has only "
                f"{architecture.features}. List fewer, or raise F in --arch C-G-F."
            )
        if architecture.classes > label_count:
            raise InputError(
                f"{architecture} has {architecture.classes} classes, but the data has only {label_count} "
                f"label{'s' * (label_count > 1)} to share among them. Lower C in --arch C-G-F."
            )
        lists = [self.features] if self.features else rivals
        first, *others = (tuple(itertools.islice(itertools.cycle(names), architecture.features)) for names in lists)
        for feature in first:
            check_feature(feature, shape)
        settings = Settings(architecture, self.hidden or hidden, first, self.seed, tasks, effort.epochs, tuple(others))
        settings.check_memory(shape, label_count)
        return settings
