"""Features: the transforms of an image that networks take as input."""

from collections.abc import Callable
from dataclasses import dataclass

from pnw_hpc.backend import Array
from pnw_hpc.errors import InputError

PIXELS = "pixels"  # loses nothing, so it can stand in for any feature that makes two images look the same


@dataclass(frozen=True)
class Feature:
    apply: Callable[[Array], Array]  # images (n, *shape) -> (n, ...), on either back end
    needs_colour: bool = False


FEATURES = {
    PIXELS: Feature(lambda images: images),
    "red": Feature(lambda images: images[..., 0], needs_colour=True),
    "green": Feature(lambda images: images[..., 1], needs_colour=True),
    "blue": Feature(lambda images: images[..., 2], needs_colour=True),
}


def is_colour(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[-1] == 3


def check_feature(name: str, shape: tuple[int, ...]) -> None:
    if name not in FEATURES:
        raise InputError(f"No feature is named {name!r}. Choose from {', '.join(FEATURES)}.")
    if FEATURES[name].needs_colour and not is_colour(shape):
        raise InputError(f"The feature {name} needs colour images, and these are {describe(shape)}. Use {PIXELS}.")


def describe(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
