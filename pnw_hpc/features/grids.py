"""Images as grids (n, *space, channels), and the linear maps along their axes that resize, blur and pool them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of
from pnw_hpc.data.shapes import is_colour

type Matrix = NDArray[np.float32]

CPU_BLOCK, GPU_BLOCK = 1 << 18, 1 << 25  # values in one working array: what stays in cache, or keeps a GPU busy


def as_grid(images: Array) -> Array:
    return images if is_colour(images.shape[1:]) else images[..., None]


def along_axes(grid: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each axis of space by its matrix (new length, old length), on the grid's back end."""
    xp = module_of(grid)
    grid = grid.astype(np.float32, copy=False)
    for axis, matrix in enumerate(map(xp.asarray, matrices), start=1):
        before, length, after = grid.shape[:axis], grid.shape[axis], grid.shape[axis + 1 :]
        if math.prod(after) == 1:  # one large product, in place of a tiny one for each row
            grid = grid.reshape(-1, length) @ matrix.T
        else:
            grid = matrix @ grid.reshape(-1, length, math.prod(after))
        grid = grid.reshape(*before, len(matrix), *after)
    return grid


@functools.cache
def area_matrix(old: int, new: int) -> Matrix:
    """Each new cell is the mean of the stretch that it covers."""
    edges = np.linspace(0, old, new + 1)
    covered = np.diff(np.clip(edges[:, None] - np.arange(old), 0, 1), axis=0)
    return _averaging(covered)


@functools.cache
def bell_matrix(old: int, new: int, width: float) -> Matrix:
    """Each new cell is a Gaussian mean around its centre, whose deviation is `width` new cells."""
    distance = (np.arange(old) + 0.5) * new / old - (np.arange(new)[:, None] + 0.5)
    return _averaging(np.exp(-0.5 * (distance / width) ** 2))


def _averaging(weights: NDArray[Any]) -> Matrix:
    """Rows that sum to 1. Tiny weights become 0, because products that underflow are very slow."""
    weights = weights * (weights > 1e-4 * weights.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def shrink(grid: Array, side: int) -> Array:
    """Float32, with no axis of space longer than `side`."""
    space = grid.shape[1:-1]
    if max(space) <= side:
        return grid.astype(np.float32)
    return along_axes(grid, [area_matrix(length, min(length, side)) for length in space])


def resize(grid: Array, side: int) -> Array:
    """Float32, with every axis of space `side` long."""
    space = grid.shape[1:-1]
    if set(space) == {side}:
        return grid.astype(np.float32, copy=False)
    matrices = [area_matrix(old, side) if old >= side else bell_matrix(old, side, side / old / 2) for old in space]
    return along_axes(grid, matrices)


def to_bytes(values: Array) -> Array:
    return (values + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def in_blocks(function: Callable[[Array], Array], images: Array, values_each: int = 0) -> Array:
    """Map a few images at a time. `values_each` is the largest working array for one image, if that is not itself."""
    xp = module_of(images)
    step = max(1, (CPU_BLOCK if xp is np else GPU_BLOCK) // (values_each or math.prod(images.shape[1:])))
    first = function(images[:step] if len(images) else xp.zeros((1, *images.shape[1:]), images.dtype))
    results = xp.empty((len(images), *first.shape[1:]), first.dtype)
    results[:step] = first
    for start in range(step, len(images), step):
        results[start : start + step] = function(images[start : start + step])
    return results
