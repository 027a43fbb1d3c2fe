"""What decides a fuzzy system besides the data, and what is left to cross-validation."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from pnw_hpc.backend import CPU
from pnw_hpc.data import Split
from pnw_hpc.errors import InputError
from pnw_hpc.features import PIXELS, check_feature, fit_feature
from pnw_hpc.features.defaults import FEWEST_FOR_A_TRIAL, candidates
from pnw_hpc.fuzzy.partition import PARTITIONS, check_grid
from pnw_hpc.fuzzy.recipe import SOLVERS, Recipe
from pnw_hpc.fuzzy.rules import MEMBERSHIPS

MOST_RULES = 8192
ONLINE_WIDTH = 0.7  # the online update is slow where all rules fire alike
NAMED = {"partitioning": PARTITIONS, "membership": tuple(MEMBERSHIPS), "solver": SOLVERS}
RANGES = {
    "width": (0.01, 30),
    "threshold": (0, 100),
    "ridge": (1e-4, 1e4),
    "forgetting": (0, 1),
    "blur": (0, 10),
    "rules": (2, MOST_RULES),
    "passes": (1, 10_000),
    "seed": (0, 2**63 - 1),
}
WHOLE = ("rules", "passes", "seed")


@dataclass(frozen=True)
class FuzzySettings:
    features: tuple[str, ...]  # of which cross-validation picks one
    recipe: Recipe
    open: tuple[str, ...]  # the fields of the recipe that cross-validation may change
    seed: int
    tasks: int = 1

    @property
    def networks(self) -> int:
        return self.tasks

    def as_json(self) -> dict[str, Any]:
        """Under the names of the flags."""
        flags = {name: None if name in self.open else value for name, value in vars(self.recipe).items()}
        del flags["gain"]
        return {"method": "fuzzy", "features": [*self.features], **flags, "seed": self.seed, "findings": self.tasks}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "FuzzySettings":
        flags = {each.name: saved[each.name] for each in fields(Recipe) if each.name in saved}
        given = {name: value for name, value in flags.items() if value is not None}
        recipe = replace(Recipe(width=ONLINE_WIDTH) if saved["solver"] == "online" else Recipe(), **given)
        left = tuple(name for name in flags if name not in given)
        return cls((*saved["features"],), recipe, left, int(saved["seed"]), int(saved["findings"]))


@dataclass(frozen=True)
class FuzzyChoices:
    """What the user asked for. None leaves a setting to its default, or to cross-validation."""

    features: tuple[str, ...] | None = None
    partitioning: str | None = None
    membership: str | None = None
    solver: str | None = None
    rules: int | None = None
    width: float | None = None
    threshold: float | None = None
    ridge: float | None = None
    forgetting: float | None = None
    passes: int | None = None
    blur: float | None = None
    effort: str | None = None
    seed: int = 0
    findings: str | None = None

    def __post_init__(self) -> None:
        for name, known in NAMED.items():
            if (value := getattr(self, name)) not in (None, *known):
                raise InputError(f"{value!r} is not a {name}. Give --{name} one of {', '.join(known)}.")
        for name, (low, high) in RANGES.items():
            kind, noun = (numbers.Integral, "whole number") if name in WHOLE else (numbers.Real, "number")
            value = getattr(self, name)
            if value is not None and not (issubclass(type(value), kind) and low <= value <= high):
                raise InputError(f"--{name} cannot be {value!r}. Give a {noun} from {low:,} to {high:,}.")
        if self.threshold and self.partitioning not in (None, "scatter"):
            raise InputError(
                f"A {self.partitioning} has no threshold. Leave --threshold out, or use --partitioning scatter."
            )

    @classmethod
    def parse(cls, features: str | Sequence[str] | None, **others: Any) -> "FuzzyChoices":
        """From what a user typed."""
        names = features.split(",") if isinstance(features, str) else features
        return cls(tuple(dict.fromkeys(name.strip().lower() for name in names)) if names else None, **others)

    def as_json(self) -> dict[str, Any]:
        return {"method": "fuzzy", **vars(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "FuzzyChoices":
        return cls.parse(**{name: value for name, value in saved.items() if name != "method"})

    def settle(self, split: Split) -> FuzzySettings:
        shape, scatter = split.images.shape[1:], self.partitioning in (None, "scatter")
        # Doodles stand in for too few images, and even a few tell the candidates apart.
        offered = candidates(shape, max(len(split.images), FEWEST_FOR_A_TRIAL), self.effort or "normal")
        features = self.features or (
            (*dict.fromkeys(name for each in offered for name in each),) if scatter else (PIXELS,)
        )
        flags = {name: value for name, value in vars(Recipe()).items() if name != "gain"}
        flags |= {"width": None, "threshold": None if scatter else 0.0}
        if self.width is None and self.solver != "online":  # a fixed width means a fixed fit, and so a quick one
            flags["ridge"] = None
        for name in flags:
            if (value := getattr(self, name)) is not None:
                flags[name] = value if name in NAMED else int(value) if name in WHOLE else float(value)
        for name in features:
            check_feature(name, shape)
            if self.partitioning == "grid":
                check_grid(math.prod(fit_feature(name, split.images[:2], 0, CPU).shape(shape)), flags["rules"])
        tasks = len(split.finding_names) if self.findings != "first" and split.findings is not None else 1
        return FuzzySettings.from_json(flags | {"features": features, "seed": self.seed, "findings": tasks})
