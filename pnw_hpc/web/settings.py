"""What decides a web's weights besides the data, and the defaults for what a user leaves open."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pnw_hpc.data import Split
from pnw_hpc.errors import InputError
from pnw_hpc.features import PIXELS, check_feature
from pnw_hpc.web.architecture import Architecture
from pnw_hpc.web.presets import PAPER

LARGEST_DEFAULT_LOAD = 60_000  # groups cost held-out accuracy, so by default they split only what is larger
MOST_HIDDEN = 65_536


@dataclass(frozen=True)
class Settings:
    architecture: Architecture
    hidden: int
    features: tuple[str, ...]  # one for each member of a group
    seed: int

    def as_json(self) -> dict[str, Any]:
        return {"arch": str(self.architecture), "hidden": self.hidden, "features": [*self.features], "seed": self.seed}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Settings":
        return cls(Architecture.parse(saved["arch"]), int(saved["hidden"]), (*saved["features"],), int(saved["seed"]))


@dataclass(frozen=True)
class Choices:
    """What the user asked for. None leaves a setting open."""

    architecture: Architecture | None = None
    hidden: int | None = None
    features: tuple[str, ...] | None = None
    preset: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.hidden is not None and not 1 <= self.hidden <= MOST_HIDDEN:
            raise InputError(f"A network cannot have {self.hidden} hidden units. Give --hidden 1 to {MOST_HIDDEN}.")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"{self.seed} cannot be a seed. Give --seed a whole number from 0 to 2**63 - 1.")

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "architecture": self.architecture and str(self.architecture)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Choices":
        architecture, features = saved["architecture"], saved["features"]
        parsed: dict[str, Any] = {
            "architecture": architecture and Architecture.parse(architecture),
            "features": features and (*features,),
        }
        return cls(**saved | parsed)

    def settle(self, split: Split) -> Settings:
        """The settings for a data set. An explicit choice overrules the preset, and only the preset reads its name."""
        assert split.labels is not None
        name, images, shape = split.name, len(split.images), split.images.shape[1:]
        label_count = len(np.unique(split.labels))
        if self.preset:
            if name not in PAPER:
                raise InputError(
                    f"--preset paper is for the 18 MedMNIST sets, and {name} is not one of them. "
                    "Leave it out, or give --arch and --hidden."
                )
            preset = PAPER[name]
            default, hidden, features = Architecture.parse(preset.architecture), preset.hidden, preset.features
        else:
            hidden, features = 125, (PIXELS,)
            members = len(self.features) if self.features and len(self.features) > 1 else 3
            default = Architecture(1, math.ceil(images / LARGEST_DEFAULT_LOAD), members)
        architecture = self.architecture or default
        for feature in self.features or features:
            check_feature(feature, shape)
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
        cycled = itertools.islice(itertools.cycle(self.features or features), architecture.features)
        return Settings(architecture, self.hidden or hidden, tuple(cycled), self.seed)
