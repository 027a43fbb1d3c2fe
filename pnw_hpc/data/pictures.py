"""Prepare images that come one a file, in any mix of formats, sizes and depths."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.dicom import read_dicom
from pnw_hpc.data.formats import decoding, format_of
from pnw_hpc.data.images import Block, Destination, Prepared, prepare_block
from pnw_hpc.data.limits import check_count
from pnw_hpc.data.nifti import read_nifti
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.raster import plain_shape, read_raster
from pnw_hpc.data.scaling import Range, check_finite, choose_range
from pnw_hpc.data.shapes import KINDS, Shape, check_fits, choose_space, is_colour, space_of
from pnw_hpc.data.stored import Picture
from pnw_hpc.errors import InputError

THREADED_BYTES = range(16_000, 30_000_000)  # smaller files spend their time in Python, and larger ones fill memory
MOST_THREADS = 8
MOST_FAULTS, FAULT_SECONDS = 10, 2  # after one unreadable image, look this far for others


@dataclass(frozen=True)
class Glance:
    shape: Shape
    extremes: NDArray[Any] | None  # (1, 1, n) values that call for the same scaling as the image; None if 8-bit


def prepare_pictures(
    pictures: Sequence[Picture], like: Preparation | None, size: int | None, unpack_to: Path | None
) -> Prepared:
    where = pictures[0].paths[0].parent
    check_count(len(pictures), where)

    def prepare(picture: Picture) -> Block:
        values = _decode(picture)
        check_fits(values.shape, preparation.shape, picture.paths[0])
        return prepare_block(values[None], preparation, stretch=True)

    with warnings.catch_warnings(action="ignore"):  # decoders remark on every odd tag
        preparation = like or _choose_preparation(pictures, size)
        destination = Destination((len(pictures), *preparation.shape), unpack_to, where)
        return destination.fill(_for_each(prepare, pictures), preparation)


def _choose_preparation(pictures: Sequence[Picture], size: int | None) -> Preparation:
    glances = list(_for_each(_glance, pictures))
    spaces = {space_of(glance.shape): picture for glance, picture in zip(glances, pictures, strict=True)}
    if len(kinds := {len(space): picture for space, picture in spaces.items()}) > 1:
        raise InputError(
            f"The data mixes {KINDS[2]}, such as {kinds[2].paths[0]}, with {KINDS[3]}, such as {kinds[3].paths[0]}. "
            "Keep one kind."
        )
    coloured = [picture for glance, picture in zip(glances, pictures, strict=True) if is_colour(glance.shape)]
    # Among grey scans, some are often saved as RGB.
    colour = len(coloured) == len(pictures) or any(_for_each(_has_colour, coloured))
    extremes = [glance.extremes for glance in glances if glance.extremes is not None]
    value_range: Range = choose_range(extremes) if extremes else ((), ())
    return Preparation(choose_space(spaces, size) + ((3,) if colour else ()), *value_range)


def _glance(picture: Picture) -> Glance:
    path = picture.paths[0]
    with decoding(path):
        if format_of(path) == "raster" and (shape := plain_shape(path)):
            return Glance(shape, None)
    values = _decode(picture)
    if values.dtype == np.uint8:
        return Glance(values.shape, None)
    fraction = values.flat[(values != np.rint(values)).argmax()] if values.dtype.kind == "f" else values.flat[0]
    return Glance(values.shape, np.array([[[values.min(), values.max(), fraction]]]))


def _has_colour(picture: Picture) -> bool:
    values = _decode(picture)
    return bool((values != values[..., :1]).any())


def _decode(picture: Picture) -> NDArray[Any]:
    path = picture.paths[0]
    with decoding(path):
        match format_of(path):
            case "raster":
                values = read_raster(path)
            case "dicom":
                values = read_dicom(picture.paths)
            case "nifti":
                values = read_nifti(path)
            case _:
                raise InputError(f"{path} is not in a format that pnw reads. Save it as PNG, TIFF, DICOM or NIfTI.")
        if values.ndim not in (2, 3) or not values.size:
            raise ValueError(f"it has the shape {values.shape}")
    check_finite(values, path)
    return values


def _for_each[T](work: Callable[[Picture], T], pictures: Sequence[Picture]) -> Iterator[T]:
    """The results in order. A failure names the first few unreadable images together."""

    def attempt(picture: Picture) -> T | InputError:
        try:
            return work(picture)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the pixels

    faults: list[InputError] = []
    deadline, threads = math.inf, _threads(pictures)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(pictures), 4 * threads):
            for result in (pool.map if threads > 1 else map)(attempt, pictures[start : start + 4 * threads]):
                if isinstance(result, InputError):
                    faults.append(result)
                    deadline = min(deadline, time.monotonic() + FAULT_SECONDS)
                elif not faults:
                    yield result
            if len(faults) >= MOST_FAULTS or time.monotonic() > deadline:
                break
    if faults:
        raise InputError("\n".join(map(str, faults[:MOST_FAULTS])))


def _threads(pictures: Sequence[Picture]) -> int:
    sample = pictures[:: len(pictures) // 8 + 1]
    with suppress(OSError):  # the reader will name the file
        if (
            len(pictures) > 1
            and sum(path.stat().st_size for one in sample for path in one.paths) // len(sample) in THREADED_BYTES
        ):
            return min(
                MOST_THREADS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            )
    return 1
