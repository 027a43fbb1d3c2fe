"""The fixed transforms that Deng names in Error-free Training for MedMNIST Datasets. Each maps bytes to bytes.

SciPy's and scikit-image's versions take one image at a time on the CPU, so these are written as batched products.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from pnw_hpc.backend import Array, module_of
from pnw_hpc.features.grids import (
    Matrix,
    along_axes,
    area_matrix,
    as_grid,
    in_blocks,
    shrink,
    to_bytes,
)

REDUCED_SIDE = 32
LARGEST_SIDE = 64  # of what the SVD and Fourier transforms see
HOUGH_ANGLES = 32
LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


def of_grids(transform: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """From a transform of grids, with values from 0 to 255, to one of images."""

    @functools.wraps(transform)
    def apply(images: Array) -> Array:
        values = in_blocks(lambda block: to_bytes(transform(block)), as_grid(images))
        return values[..., 0] if values.shape[-1] == 1 else values

    return apply


@of_grids
def reduced(grid: Array) -> Array:
    """The paper's 64 → 32 → 30. An axis that is shorter than 32 stays whole."""
    return along_axes(grid, [_reduction(length) for length in grid.shape[1:-1]])


def mix(images: Array, weights: tuple[float, ...]) -> Array:
    """A weighted sum of the colour channels, moved up so that it cannot be negative."""
    vector, offset = module_of(images).asarray(weights, np.float32), -255 * sum(min(each, 0) for each in weights)
    return in_blocks(lambda block: to_bytes(block @ vector + offset), images)


@of_grids
def binary(grid: Array) -> Array:
    """White where a channel is above its mean over the image. Whole numbers make the test exact."""
    space = tuple(range(1, grid.ndim - 1))
    total = grid.sum(axis=space, keepdims=True, dtype=np.int64)
    return (grid > total // math.prod(grid.shape[1:-1])) * np.float32(255)


@of_grids
def edges(grid: Array) -> Array:
    return _sobel(grid)


@of_grids
def svd(grid: Array) -> Array:
    """Each channel, or slice of a volume, rebuilt from the first quarter of its singular values.

    Each loses the largest one left out. A plain cut would be arbitrary where two are equal.
    """
    xp = module_of(grid)
    planes = xp.moveaxis(shrink(grid, LARGEST_SIDE), -1, 1).astype(np.float64)
    left, values, right = xp.linalg.svd(planes.reshape(-1, *planes.shape[-2:]), full_matrices=False)
    kept = max(1, values.shape[1] // 4)
    if kept < values.shape[1]:
        values = xp.maximum(values - values[:, kept, None], 0)
    return xp.moveaxis(((left * values[:, None]) @ right).reshape(planes.shape), 1, -1)


@of_grids
def fourier(grid: Array) -> Array:
    """The logarithm of the spectrum's magnitude, which a circular shift of the image leaves alone."""
    xp = module_of(grid)
    grid = shrink(grid, LARGEST_SIDE)
    magnitude = xp.abs(xp.fft.rfftn(grid, axes=tuple(range(1, grid.ndim - 1)), norm="ortho"))
    return xp.log1p(magnitude) * (255 / math.log1p(255 * math.prod(grid.shape[1:-1]) ** 0.5))


def hough(images: Array) -> Array:
    """The edge strength along each straight line: (n, views, angles, distances).

    A view is a channel of a plane image, or the mean of a volume along one of its axes.
    """
    xp = module_of(images)
    votes = xp.asarray(_hough_votes())

    def accumulate(grid: Array) -> Array:
        strength = _sobel(shrink(grid, REDUCED_SIDE))
        if grid.ndim == 5:
            views = [strength.mean(axis=axis) for axis in (1, 2, 3)]
        else:
            views = [strength[..., channel, None] for channel in range(grid.shape[-1])]
        squares = [along_axes(view, [area_matrix(old, REDUCED_SIDE) for old in view.shape[1:3]]) for view in views]
        lines = xp.stack(squares, axis=1).reshape(-1, REDUCED_SIDE**2) @ votes
        # The square root spreads the faint lines, which are the most, over more levels.
        return to_bytes(xp.sqrt(255 * lines)).reshape(len(grid), len(views), HOUGH_ANGLES, REDUCED_SIDE)

    return in_blocks(accumulate, as_grid(images), max(math.prod(images.shape[1:]), 3 * REDUCED_SIDE**2))


def _reduction(length: int) -> Matrix:
    return area_matrix(length, REDUCED_SIDE)[1:-1] if length >= REDUCED_SIDE else area_matrix(length, length)


def _sobel(grid: Array) -> Array:
    """The gradient's length, scaled so that a step from black to white gives 255."""
    xp = module_of(grid)
    axes = range(1, grid.ndim - 1)
    padded = xp.pad(grid.astype(np.float32), [(0, 0), *[(1, 1)] * len(axes), (0, 0)], mode="edge")
    squares = 0
    for across in axes:
        slope = padded
        for axis in axes:
            before, here, after = (slope[(slice(None),) * axis + (slice(at, at - 2 or None),)] for at in range(3))
            slope = after - before if axis == across else (before + after + 2 * here) / 4
        squares += slope * slope
    return xp.sqrt(squares)


@functools.cache
def _hough_votes() -> Matrix:
    """(pixels, angles · distances). A pixel shares its vote between the two nearest distances from the centre."""
    places = np.arange(REDUCED_SIDE) - (REDUCED_SIDE - 1) / 2
    angles = np.arange(HOUGH_ANGLES) * np.pi / HOUGH_ANGLES
    distance = places[:, None, None] * np.sin(angles) + places[None, :, None] * np.cos(angles)  # (row, column, angle)
    share = np.maximum(1 - np.abs(distance[..., None] / math.sqrt(2) - places), 0)
    return np.asarray(share.reshape(REDUCED_SIDE**2, -1) / (2 * REDUCED_SIDE), np.float32)
