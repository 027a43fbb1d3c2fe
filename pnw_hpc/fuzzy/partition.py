"""Where the rules' centres go: at data points (scatter), or on the paper's grid or diagonal."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import module_of, to_host
from pnw_hpc.errors import InputError
from pnw_hpc.fuzzy.rules import Points, Rules
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.stack import Indices

PARTITIONS = ("scatter", "grid", "diagonal")
LEVELS = 256  # of an input, so more functions than this on one would repeat
BLOCK = 512


def scatter(inputs: Inputs, rows: Indices, rules: Rules, threshold: float, most: int) -> Indices:
    """The places in `rows` of new centres, each farther than the threshold from all before it, `rules` included."""
    if not threshold:
        return np.arange(min(len(rows), max(most, 0)))
    chosen: list[int] = []
    found: list[Points | Rules] = [rules]
    for start in range(0, len(rows), BLOCK):
        if len(chosen) >= most:
            break
        values = inputs.on_device(rows[start : start + BLOCK], lambda values: values)
        free = np.ones(len(values), bool)
        for earlier in found:
            free &= to_host((earlier.squared_distances(values) > threshold**2).all(axis=1))
        apart = to_host(Points(values).squared_distances(values) > threshold**2)
        taken: list[int] = []
        for place in range(len(values)):
            if free[place] and len(chosen) + len(taken) < most:
                taken.append(place)
                free &= apart[place]
        if taken:
            found.append(Points(values[module_of(values).asarray(taken)]))
            chosen += [start + place for place in taken]
    return np.array(chosen, np.int64)


def grid(size: int, most: int) -> NDArray[np.float64]:
    """(m ** size, size): every combination of m evenly spaced functions an input, with m as large as `most` allows."""
    check_grid(size, most)
    functions = max(count for count in range(2, LEVELS + 1) if count**size <= most)
    return np.array(list(itertools.product(_spaced(functions), repeat=size)))


def check_grid(size: int, most: int) -> None:
    if size > math.log2(most):
        count = f"{2**size:,}" if size < 40 else f"about 10^{size * math.log10(2):.0f}"
        raise InputError(
            f"The smallest grid on {size:,} inputs has 2^{size} rules, which is {count}, and --rules allows {most:,}. "
            "Use --partitioning scatter, or data with fewer inputs."
        )


def diagonal(size: int, most: int) -> NDArray[np.float64]:
    """(h, size): rule l joins the l-th function of every input."""
    return np.repeat(_spaced(min(most, LEVELS))[:, None], size, axis=1)


def in_turns(labels: Indices, random: np.random.Generator) -> Indices:
    """A shuffled order in which the labels take turns, so that any first part of it is balanced."""
    order = random.permutation(len(labels))
    order = order[labels[order].argsort(kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    turns: Indices = order[turn.argsort(kind="stable")]
    return turns


def _spaced(count: int) -> NDArray[np.float64]:
    spaced: NDArray[np.float64] = np.linspace(0, LEVELS - 1, count).round()
    return spaced
