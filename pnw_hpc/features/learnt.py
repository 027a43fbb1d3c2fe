"""Learnt features: the values of a few branches, joined, and each scaled to fill a byte."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of
from pnw_hpc.data.shapes import Shape, space_of
from pnw_hpc.features.branch import Branch
from pnw_hpc.features.grids import as_grid, in_blocks, shrink, to_bytes
from pnw_hpc.features.patches import Dictionary

SAMPLE_IMAGES = {2: 384, 3: 128}  # by the axes of space
LEVELS_PER_DEVIATION = 32  # a byte then spans four standard deviations either side of the mean
DEVIATION_FLOOR = 0.3  # added to each value's deviation, as a share of their mean: rare responses stay small
BATCH_VALUES = 1 << 12  # counted for each image, which makes a CPU's batch 64 small images


@dataclass(frozen=True)
class Learnt:
    design: Callable[[Shape], tuple[Branch, ...]]  # from the image's axes of space

    def apply(self, images: Array, parameters: Mapping[str, Array]) -> Array:
        """uint8 (n, *shape) -> uint8 (n, values)"""
        branches = self.design(space_of(images.shape[1:]))
        dictionaries = [
            [_dictionary(parameters, number, depth) for depth in range(len(branch.stages))]
            for number, branch in enumerate(branches)
        ]

        def quantised(batch: Array) -> Array:
            grid = _shrunk(batch, branches)
            parts = [branch.describe(grid, own) for branch, own in zip(branches, dictionaries, strict=True)]
            return to_bytes(module_of(grid).concatenate(parts, axis=1) * parameters["gain"] + parameters["level"])

        return in_blocks(quantised, images, max(BATCH_VALUES, math.prod(images.shape[1:]) // 8))

    def fit(self, images: NDArray[Any], random: np.random.Generator) -> dict[str, Array]:
        space = space_of(images.shape[1:])
        branches = self.design(space)
        rows = np.sort(random.choice(len(images), min(len(images), SAMPLE_IMAGES[len(space)]), replace=False))
        sample = np.concatenate([_shrunk(np.asarray(images[row : row + 1]), branches) for row in rows])
        parameters: dict[str, Array] = {}
        gains, means = [], []
        for number, branch in enumerate(branches):
            dictionaries = branch.fit(sample, random)
            for depth, dictionary in enumerate(dictionaries):
                parameters |= dict(zip(_keys(number, depth), dictionary, strict=True))
            values = branch.describe(sample, dictionaries)
            deviation = values.std(axis=0)
            gains.append(LEVELS_PER_DEVIATION / (deviation + DEVIATION_FLOOR * deviation.mean() + 2e-3))
            means.append(values.mean(axis=0))
        gain = np.concatenate(gains)
        return parameters | {"gain": gain, "level": 128 - gain * np.concatenate(means)}


def _shrunk(images: Array, branches: tuple[Branch, ...]) -> Array:
    """Large images are read once, not once for each branch."""
    side = max(branch.side for branch in branches)
    return in_blocks(lambda block: shrink(block, side), as_grid(images))


def _keys(branch: int, stage: int) -> list[str]:
    return [f"branch{branch}.stage{stage}.{field}" for field in Dictionary._fields]


def _dictionary(parameters: Mapping[str, Array], branch: int, stage: int) -> Dictionary:
    return Dictionary(*(parameters[key] for key in _keys(branch, stage)))
