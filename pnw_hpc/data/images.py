"""Prepare blocks of raw images, and gather them in memory or in one .npy file."""

import errno
import math
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from pnw_hpc.data.audit import digests
from pnw_hpc.data.limits import allocate
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.scaling import UNSCALED, as_bytes
from pnw_hpc.data.shapes import Shape, reshaped


@dataclass(frozen=True)
class Block:
    images: NDArray[np.uint8]  # (n, *shape)
    originals: NDArray[np.uint64]  # (n,) the digests of the raw images; 0 for one that lost nothing


@dataclass(frozen=True)
class Prepared:
    images: NDArray[np.uint8]
    originals: NDArray[np.uint64] | None
    preparation: Preparation


def prepare_block(raw: NDArray[Any], preparation: Preparation, *, stretch: bool = False) -> Block:
    """Scale and resize images (n, ...) whose colours, if any, come last. Every reader's images pass through here."""
    pixels = as_bytes(raw, preparation, stretch=stretch)
    originals = np.zeros(len(raw), np.uint64)
    lost = np.full(len(raw), preparation.shape not in (raw.shape[1:], (*raw.shape[1:], 3)))
    if pixels is not raw and not lost.all():
        lost = (pixels != raw).reshape(len(raw), -1).any(axis=1)
    if lost.any():  # the same bytes in another shape are another image
        originals[lost] = digests(raw)[lost] ^ np.uint64(xxh3_64_intdigest(repr(raw.shape[1:]).encode()))
    return Block(reshaped(pixels, preparation.shape), originals)


def noting_masks(training: Prepared) -> Prepared:
    """If the training bytes are all 0 or 1, a later 1.0 must stay 1, and not be taken for white."""
    images, preparation = training.images, training.preparation
    if preparation.low or any(images[start : start + 256].max() > 1 for start in range(0, len(images), 256)):
        return training
    return replace(training, preparation=Preparation(preparation.shape, *UNSCALED))


class Destination:
    """Room for the images. Make it before reading any, so that too many are refused at once."""

    def __init__(self, shape: Shape, unpack_to: Path | None, where: object) -> None:
        self.shape = shape
        self.place: Path | NDArray[np.uint8] = unpack_to or allocate(shape, np.uint8, where)
        if unpack_to and math.prod(shape) > shutil.disk_usage(unpack_to.parent).free:
            raise OSError(errno.ENOSPC, f"the images need {math.prod(shape) / 1e9:,.1f} GB", str(unpack_to))

    def fill(self, blocks: Iterable[Block], preparation: Preparation) -> Prepared:
        originals = np.zeros(self.shape[0], np.uint64)

        def placed() -> Iterator[tuple[slice, NDArray[np.uint8]]]:
            start = 0
            for block in blocks:
                rows = slice(start, start := start + len(block.images))
                originals[rows] = block.originals
                yield rows, block.images

        if isinstance(self.place, Path):
            images = _unpack((block for _, block in placed()), self.shape, self.place)
        else:
            images = self.place
            for rows, block in placed():
                images[rows] = block
        if not originals.any():
            return Prepared(images, None, preparation)
        return Prepared(
            images, originals if originals.all() else np.where(originals, originals, digests(images)), preparation
        )


def _unpack(blocks: Iterable[NDArray[np.uint8]], shape: Shape, path: Path) -> NDArray[np.uint8]:
    """Stream the images into an .npy file and map it. The file appears whole or not at all."""
    unfinished = path.with_name(f"{path.name}.part")
    try:
        # Plain writes: on a full disk they raise OSError, where a write through a map would die of SIGBUS.
        with unfinished.open("wb") as stream:
            npy.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": shape})
            stream.writelines(block.data for block in blocks)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    images: NDArray[np.uint8] = np.load(path, mmap_mode="r")
    return images
