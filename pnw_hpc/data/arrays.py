"""Prepare images that come as arrays, in a file or in memory."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pnw_hpc.data import stored
from pnw_hpc.data.images import Destination, Prepared, noting_masks, prepare_block
from pnw_hpc.data.limits import check_count, check_size, check_space
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.scaling import check_finite, choose_range
from pnw_hpc.data.shapes import Shape, check_fits, choose_space, is_colour, space_of
from pnw_hpc.data.stored import StoredArray, in_memory
from pnw_hpc.errors import InputError


def prepare_arrays(
    images: ArrayLike, like: Preparation | None = None, *, size: int | None = None
) -> tuple[NDArray[np.uint8], Preparation]:
    """Images or flat rows (N, ...) of any numeric type, as bytes. Without `like`, they choose the preparation."""
    check_size(size)
    try:
        values = np.asarray(images)
    except ValueError as error:
        raise InputError(f"The images do not make one array ({error}). Give them all one shape.") from error
    if values.shape[:1] == (0,):
        raise InputError(f"The array has the shape {values.shape}, and so no images. Give at least one.")
    prepared = prepare_stored([in_memory(values, "The array")], like, size, None)
    return prepared.images, prepared.preparation


def prepare_stored(
    parts: Sequence[StoredArray], like: Preparation | None, size: int | None, unpack_to: Path | None
) -> Prepared:
    shapes = [image_shape(part, like) for part in parts]
    target = like.shape if like else _choose_shape(parts, shapes, size)
    for part, shape in zip(parts, shapes, strict=True):
        check_fits(shape, target, part.where)
    destination = Destination((sum(part.shape[0] for part in parts), *target), unpack_to, parts[0].where)

    def blocks() -> Iterator[NDArray[Any]]:
        for part, shape in zip(parts, shapes, strict=True):
            yield from _blocks(part, shape, target)

    preparation = like or Preparation(target)
    if like is None and any(part.dtype != np.uint8 for part in parts):
        scaled = (block for block in blocks() if block.dtype != np.uint8 or len(target) == 1)
        preparation = Preparation(target, *choose_range(scaled))
    prepared = destination.fill((prepare_block(block, preparation) for block in blocks()), preparation)
    return prepared if like else noting_masks(prepared)


def image_shape(images: StoredArray, like: Preparation | None) -> Shape:
    """The shape of one image, with its colours last and no axis for a single channel. It checks the header."""
    if images.dtype.kind not in "buif":
        raise InputError(f"{images.where} holds {images.dtype} values, not pixels. Save the images as real numbers.")
    shape = images.shape[1:]
    if like is None or shape != like.shape:
        if len(shape) > 1 and shape[-1] == 1:
            shape = shape[:-1]
        elif len(shape) > 2 and shape[0] == 1 and not is_colour(shape):
            shape = shape[1:]
        elif len(shape) == 3 and shape[0] == 3 and not is_colour(shape):
            shape = (*shape[1:], 3)
    if not 1 <= len(shape) <= 3 or 0 in shape:
        raise InputError(
            f"{images.where} has the shape {images.shape}. Save N images as N×H×W, N×H×W×3, N×3×H×W, N×D×H×W or N×D."
        )
    check_count(images.shape[0], images.where)
    check_space(space_of(shape), images.where)
    return shape


def _choose_shape(parts: Sequence[StoredArray], shapes: Sequence[Shape], size: int | None) -> Shape:
    shape = shapes[0]
    for part, other in zip(parts, shapes, strict=True):
        if other != shape and (size is None or len(space_of(other)) != len(space_of(shape))):
            raise InputError(
                f"The images of {parts[0].where} have the shape {shape}, and those of {part.where} {other}. "
                "Save them in one shape, or give --size."
            )
    if len(shape) == 1 and size is not None:
        raise InputError(f"{parts[0].where} holds flat rows, which cannot be resized. Leave --size out.")
    if len(shape) == 1 or (size is None and all(part.dtype == np.uint8 for part in parts)):
        return shape
    return choose_space([space_of(shape)], size) + ((3,) if any(map(is_colour, shapes)) else ())


def _blocks(part: StoredArray, shape: Shape, target: Shape) -> Iterator[NDArray[Any]]:
    channels_first = len(part.shape) == 4 and is_colour(shape) and part.shape[-1] != 3
    step = max(1, stored.BLOCK_BYTES // math.prod(target))  # enlarging must not swell a block
    row = 0
    for block in part.blocks():
        check_finite(block, part.where, row)
        row += len(block)
        block = np.moveaxis(block, 1, -1) if channels_first else block.reshape(-1, *shape)
        yield from (block[start : start + step] for start in range(0, len(block), step))
