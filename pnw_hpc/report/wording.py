"""How the page writes numbers and names."""

import math
from collections.abc import Callable

LONGEST_NAME = 120


def number(count: float) -> str:
    return f"{count:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def figure(value: float | None) -> str:
    """Only a perfect score reads 1.000."""
    return "–" if value is None else ">0.999" if 0.9995 <= value < 1 else f"{value:.3f}"


def percent(share: float, decimals: int = 0) -> str:
    return f"{math.floor(100 * share * 10**decimals + 1e-6) / 10**decimals:g}%"  # down, for the same reason


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.{1 if seconds >= 10 else 2}f} s"


def shortened(name: str) -> str:
    """Both ends stay, since names often differ only in their last letters."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2]}…{name[-LONGEST_NAME // 2 :]}"


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each for each in (number, counted, figure, percent, duration, shortened)
}
