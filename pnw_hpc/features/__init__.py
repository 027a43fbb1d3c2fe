"""Features: the transforms of an image that networks take as input. Each one maps bytes to bytes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, Device
from pnw_hpc.errors import InputError

PIXELS = "pixels"  # loses nothing, so it can stand in for any feature that makes two images look the same

type Parameters = Mapping[str, Array]


@dataclass(frozen=True)
class Transform:
    apply: Callable[[Array, Parameters], Array]  # images (n, *shape) -> (n, ...), on either back end
    fit: Callable[[NDArray[Any], np.random.Generator, Device], Parameters] | None = None
    is_view: bool = False  # it costs nothing, so nobody stores its values
    needs_colour: bool = False


TRANSFORMS = {
    PIXELS: Transform(lambda images, _: images, is_view=True),
    "red": Transform(lambda images, _: images[..., 0], is_view=True, needs_colour=True),
    "green": Transform(lambda images, _: images[..., 1], is_view=True, needs_colour=True),
    "blue": Transform(lambda images, _: images[..., 2], is_view=True, needs_colour=True),
}


@dataclass(frozen=True)
class Feature:
    """A transform, with what it learnt from the training images."""

    name: str
    parameters: Parameters = field(default_factory=dict)

    def on(self, xp: ModuleType) -> "Feature":
        return Feature(self.name, {key: xp.asarray(value) for key, value in self.parameters.items()})

    def apply(self, images: Array) -> Array:
        """uint8 (n, *shape) -> uint8 (n, ...)"""
        return TRANSFORMS[self.name].apply(images, self.parameters)

    def shape(self, image_shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.apply(np.zeros((1, *image_shape), np.uint8)).shape[1:])


def fit_feature(name: str, images: NDArray[Any], seed: int, device: Device) -> Feature:
    """`images` may be larger than memory. The parameters come back on the host."""
    fit = TRANSFORMS[name].fit
    return Feature(name, fit(images, np.random.default_rng(seed), device) if fit else {})


def is_view(name: str) -> bool:
    return TRANSFORMS[name].is_view


def is_colour(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[-1] == 3


def check_feature(name: str, shape: tuple[int, ...]) -> None:
    if name not in TRANSFORMS:
        raise InputError(f"No feature is named {name!r}. Choose from {', '.join(TRANSFORMS)}.")
    if TRANSFORMS[name].needs_colour and not is_colour(shape):
        raise InputError(f"The feature {name} needs colour images, and these are {describe(shape)}. Use {PIXELS}.")


def describe(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
