"""Flips and quarter turns of a square or a cube, and how they permute the values of a grid."""

import functools
import itertools
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Symmetry(Enum):
    NONE = auto()
    MIRROR = auto()  # left and right
    FULL = auto()  # all 8 moves of a square, or 48 of a cube


class Move(NamedTuple):
    order: tuple[int, ...]  # of the axes of space
    flipped: tuple[int, ...]

    def of(self, grid: NDArray[Any]) -> NDArray[Any]:
        """(*space, ...)"""
        return np.flip(grid.transpose(*self.order, *range(len(self.order), grid.ndim)), self.flipped)


@functools.cache
def moves(symmetry: Symmetry, axes: int) -> tuple[Move, ...]:
    """A group, with the identity first."""
    same = tuple(range(axes))
    if symmetry is Symmetry.MIRROR:
        return Move(same, ()), Move(same, same[-1:])
    flips = [flipped for count in range(axes + 1) for flipped in itertools.combinations(same, count)]
    group = tuple(Move(order, flipped) for order in itertools.permutations(same) for flipped in flips)
    return group if symmetry is Symmetry.FULL else group[:1]


def permutations(symmetry: Symmetry, space: tuple[int, ...], channels: int, of_atoms: bool) -> NDArray[np.int64]:
    """(moves, values): where each value of a flat grid comes from, once the image has been moved.

    With `of_atoms`, the channels are responses to (moves, atoms), and so they trade places too.
    """
    group = moves(symmetry, len(space))
    places = np.arange(np.prod(space) * channels).reshape(*space, len(group) if of_atoms else 1, -1)
    moved = [move.of(places) for move in group]
    if of_atoms:
        moved = [grid[..., order, :] for grid, order in zip(moved, _sources(symmetry, len(space)), strict=True)]
    return np.stack(moved).reshape(len(group), -1)


@functools.cache
def orbits(symmetry: Symmetry, space: tuple[int, ...], atoms: int) -> NDArray[np.int64]:
    """(moves, values / moves): each column lists the places in a flat grid of responses that moves swap."""
    count = len(moves(symmetry, len(space)))
    places = permutations(symmetry, space, atoms, of_atoms=True).reshape(count, -1, count, atoms // count)
    return places[:, :, 0].reshape(count, -1)


@functools.cache
def _sources(symmetry: Symmetry, axes: int) -> NDArray[np.int64]:
    """[a, b] is the move that, followed by move a, makes move b."""
    group, corners = moves(symmetry, axes), np.arange(2**axes).reshape((2,) * axes)
    number = {move.of(corners).tobytes(): place for place, move in enumerate(group)}
    return np.argsort([[number[then.of(first.of(corners)).tobytes()] for first in group] for then in group], axis=1)
