"""Check stored images, and bring them into memory or into one .npy file as bytes."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pnw_hpc.data.stored import StoredArray
from pnw_hpc.errors import InputError


def joined_shape(parts: Sequence[StoredArray]) -> tuple[int, ...]:
    """The shape of the parts one after another, from their headers alone."""
    image_shape = _image_shape(parts[0])
    for part in parts[1:]:
        if _image_shape(part) != image_shape:
            raise InputError(
                f"The images of {parts[0].where} have the shape {image_shape}, and those of {part.where} "
                f"{_image_shape(part)}. Resize them to one shape."
            )
    return (sum(part.shape[0] for part in parts), *image_shape)


def load_images(parts: Sequence[StoredArray], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    try:
        images = np.empty(shape, dtype=np.uint8)
    except MemoryError as error:
        raise InputError(
            f"{parts[0].where} needs {math.prod(shape) / 1e9:.1f} GB, more than this process can have. "
            "Ask for more memory, or use smaller images."
        ) from error
    start = 0
    for block in _byte_blocks(parts):
        images[start : start + len(block)] = block.reshape(-1, *shape[1:])
        start += len(block)
    return images


def unpack_images(parts: Sequence[StoredArray], shape: tuple[int, ...], path: Path) -> NDArray[np.uint8]:
    """Stream the images into an .npy file and map it. The file appears whole or not at all."""
    unfinished = path.with_name(f"{path.name}.part")
    try:
        # Plain writes: on a full disk they raise OSError, where a write through a map would die of SIGBUS.
        with unfinished.open("wb") as stream:
            npy.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": shape})
            stream.writelines(block.data for block in _byte_blocks(parts))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    images: NDArray[np.uint8] = np.load(path, mmap_mode="r")
    return images


def _image_shape(images: StoredArray) -> tuple[int, ...]:
    if images.dtype.kind not in "buif":
        raise InputError(f"{images.where} holds {images.dtype} values, not pixels. Save the images as uint8.")
    shape = images.shape[1:]
    if len(shape) > 1 and shape[-1] == 1:
        shape = shape[:-1]
    if not 1 <= len(shape) <= 3 or 0 in shape:
        raise InputError(
            f"{images.where} has the shape {images.shape}. Save N images as N×H×W, N×H×W×3, N×D×H×W or N×D."
        )
    return shape


def _byte_blocks(parts: Sequence[StoredArray]) -> Iterator[NDArray[np.uint8]]:
    for part in parts:
        for block in part.blocks():
            if block.dtype == np.uint8:
                yield block
                continue
            with np.errstate(invalid="ignore"):  # NaN and the like are caught by the comparison
                pixels = block.astype(np.uint8)
            if (changed := pixels != block).any():
                raise InputError(
                    f"{part.where} holds the value {block[changed][0]!s}, but pixels are whole numbers from 0 to 255. "
                    "Scale them to that range and save them as uint8: from 0..1, np.round(255 * x).astype(np.uint8)."
                )
            yield pixels
