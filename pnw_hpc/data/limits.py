"""The largest data that is read. Each limit is checked on a header, before anything is decoded."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pnw_hpc.errors import InputError

MOST_IMAGES = 20_000_000
MOST_LABELS = 50_000
MOST_PIXELS = 80_000_000  # in a 2D image or a flat row; below the point where Pillow starts to warn
MOST_VOXELS = 512 * 512 * 2048
SIZES = range(4, 1025)  # a volume with a side of 3 would look like a colour image


def check_count(count: int, where: object) -> None:
    if count > MOST_IMAGES:
        raise InputError(f"{where} holds over {MOST_IMAGES:,} images, which is the limit. Use a part of them.")


def check_space(space: tuple[int, ...], where: object) -> None:
    """`space` is an image's shape without its colours."""
    most = MOST_VOXELS if len(space) > 2 else MOST_PIXELS
    if math.prod(space) > most:
        raise InputError(
            f"{where} has {'×'.join(map(str, space))} pixels an image, and the limit is {most:,}. "
            "Save smaller images, or cut them into tiles."
        )


def check_size(size: int | None) -> None:
    if size is not None and size not in SIZES:
        raise InputError(f"Images cannot be given the size {size}. Give --size from {SIZES[0]} to {SIZES[-1]}.")


def allocate(shape: tuple[int, ...], dtype: DTypeLike, where: object) -> NDArray[Any]:
    """An empty array. Linux grants more memory than it has, and kills the process later, so ask first."""
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        if needed > 1 << 28:
            import psutil

            if needed > psutil.virtual_memory().available:
                raise MemoryError
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise InputError(
            f"{where} needs {needed / 1e9:,.1f} GB, more than this process can have. "
            "Ask for more memory, or use fewer or smaller images."
        ) from error
