"""Choose one shape for all images, and bring 8-bit images to it."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.errors import InputError

type Shape = tuple[int, ...]

# By the number of axes of space.
LARGEST_KEPT = {2: 128, 3: 64}
DEFAULT_SIDE = {2: 64, 3: 32}
KINDS = {1: "flat rows", 2: "2D images", 3: "volumes"}


def is_colour(shape: Shape) -> bool:
    return len(shape) == 3 and shape[-1] == 3


def space_of(shape: Shape) -> Shape:
    return shape[:-1] if is_colour(shape) else shape


def choose_space(spaces: Collection[Shape], size: int | None) -> Shape:
    """The lengths of the axes for images that come with these, all 2D or all volumes."""
    first, longest = next(iter(spaces)), max(map(max, spaces))
    if size is None and len(spaces) == 1 and longest <= LARGEST_KEPT[len(first)]:
        return first
    return (size or min(max(longest, 4), DEFAULT_SIDE[len(first)]),) * len(first)


def check_fits(shape: Shape, target: Shape, where: object) -> None:
    """Resizing mends any difference, except in the number of axes or in the width of flat rows."""
    axes, wanted = len(space_of(shape)), len(space_of(target))
    if axes != wanted or (axes == 1 and shape != target):
        raise InputError(
            f"{where} holds {KINDS[axes]} of the shape {shape}, but the model takes {KINDS[wanted]} of the shape "
            f"{target}. Give it the kind of data that it was trained on."
        )


def reshaped(images: NDArray[np.uint8], target: Shape) -> NDArray[np.uint8]:
    """Images (n, ...) as (n, *target). The arithmetic is in integers, so no image depends on its neighbours."""
    if is_colour(images.shape[1:]) and not is_colour(target):
        images = as_grey(images)
    colour = is_colour(images.shape[1:])
    for axis, length in reversed(list(enumerate(space_of(target), start=1))):
        if images.shape[axis] != length:
            images = np.moveaxis(_resize_last_axis(np.moveaxis(images, axis, -1), length), -1, axis)
    if is_colour(target) and not colour:
        images = np.repeat(images[..., None], 3, axis=-1)
    return np.ascontiguousarray(images)


def as_grey(colours: NDArray[Any]) -> NDArray[Any]:
    """(..., 3) to (...), by the luma of ITU-R 601."""
    from PIL import Image

    if colours.dtype != np.uint8:
        return np.asarray((colours * np.array([0.299, 0.587, 0.114], np.float32)).sum(axis=-1))
    return np.asarray(Image.fromarray(colours.reshape(-1, *colours.shape[-2:])).convert("L")).reshape(
        colours.shape[:-1]
    )


def _resize_last_axis(values: NDArray[np.uint8], length: int) -> NDArray[np.uint8]:
    from PIL import Image

    rows = Image.fromarray(np.ascontiguousarray(values).reshape(-1, values.shape[-1]))
    resized = rows.resize((length, rows.height), Image.Resampling.BILINEAR)  # it averages when it shrinks
    return np.asarray(resized).reshape(*values.shape[:-1], length)
