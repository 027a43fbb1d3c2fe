"""Patch dictionaries for a handful of images are learnt from random doodles, because they would copy the images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.shapes import Shape, is_colour, space_of
from pnw_hpc.features import Feature, fit_feature
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.feature_jobs import Fit

FEWEST_REAL = 32  # distinct images, from which on a dictionary is learnt from the data
COUNT, BLOBS = 48, 12


@dataclass(frozen=True)
class FitOnDoodles(Fit):
    def run(self, bench: Workbench) -> Feature:
        return fit_feature(self.name, doodles(bench.images.shape[1:], bench.seed), bench.seed, bench.device)


def doodles(shape: Shape, seed: int) -> NDArray[np.uint8]:
    """(n, *shape): overlapping ellipses of any size and shade, with soft or sharp edges."""
    random, space = np.random.default_rng(seed), space_of(shape)
    places = np.stack(np.meshgrid(*(np.linspace(0, 1, side, dtype=np.float32) for side in space), indexing="ij"), -1)
    images = np.empty((COUNT, *space, 3 if is_colour(shape) else 1), np.uint8)
    for image in images:
        canvas = np.full(image.shape, random.uniform(0, 255), np.float32)
        for radius in np.geomspace(0.5, 0.08, BLOBS):
            stretch = random.normal(0, 1 / radius / math.sqrt(len(space)), (len(space),) * 2).astype(np.float32)
            reach = np.linalg.norm((places - random.random(len(space), np.float32)) @ stretch, axis=-1, keepdims=True)
            cover = ((1 - reach) * random.uniform(1, 6)).clip(0, 1)
            canvas += cover * (random.uniform(0, 255) + random.normal(0, 30, image.shape[-1]) - canvas)
        image[...] = (canvas + random.normal(0, 3, image.shape)).clip(0, 255)
    return images.reshape(COUNT, *shape)
