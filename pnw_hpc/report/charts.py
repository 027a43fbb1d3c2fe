"""Geometry for the page's SVG. Marks lie in a square that is stretched to fit, and text is placed by percentages."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SIDE = 1000


class Tick(NamedTuple):
    percent: float
    text: str


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low or 1)

    def time_ticks(self) -> list[Tick]:
        """At most six, at round numbers of seconds, minutes or hours."""
        span = max(self.high - self.low, 1e-3)
        unit, name = (3600, "h") if span > 18_000 else (60, "min") if span > 300 else (1, "s")
        power = 10 ** math.floor(math.log10(span / unit / 5))
        step = next(power * each for each in (1, 2, 5, 10) if span / unit / (power * each) <= 5)
        numbers = range(math.ceil(self.low / unit / step), math.floor(self.high / unit / step) + 1)
        return [Tick(round(100 * self.share(n * step * unit), 2), f"{n * step:.12g} {name}") for n in numbers]


def line_path(points: Iterable[tuple[float, float]]) -> str:
    """Points that round to their predecessor are left out."""
    return "M" + " ".join(text for text, _ in itertools.groupby(f"{round(x)} {round(y)}" for x, y in points))


def thinned[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, with both ends."""
    if len(items) <= most:
        return list(items)
    return [items[number * (len(items) - 1) // (most - 1)] for number in range(most)]
