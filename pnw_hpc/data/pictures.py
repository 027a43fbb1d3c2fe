"""Prepare images that come one a file, in any mix of formats, sizes and depths."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.batches import for_each
from pnw_hpc.data.dicom import read_dicom
from pnw_hpc.data.formats import decoding, format_of
from pnw_hpc.data.images import Block, Destination, Prepared, noting_masks, prepare_block
from pnw_hpc.data.limits import check_count
from pnw_hpc.data.nifti import read_nifti
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.raster import plain_shape, read_raster
from pnw_hpc.data.scaling import UNSCALED, Range, check_finite, choose_range
from pnw_hpc.data.shapes import KINDS, Shape, check_fits, choose_space, is_colour, space_of
from pnw_hpc.data.stored import Picture
from pnw_hpc.errors import InputError

UNRELATED_SPANS = 32  # an image whose values span this many times less than another's would keep under 8 shades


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
        # A 16-bit PNG or TIFF has a white of its own, and a scanner's values have none.
        stretch = values.dtype != np.uint16 or format_of(picture.paths[0]) != "raster"
        if (preparation.low, preparation.high) == UNSCALED and (values.min() < 0 or values.max() > 255):
            return prepare_block(values[None], Preparation(preparation.shape), stretch=stretch)
        return prepare_block(values[None], preparation, stretch=stretch)

    with warnings.catch_warnings(action="ignore"):  # decoders remark on every odd tag
        preparation = like or _choose_preparation(pictures, size)
        destination = Destination((len(pictures), *preparation.shape), unpack_to, where)
        prepared = destination.fill(for_each(prepare, pictures), preparation)
    return prepared if like else noting_masks(prepared)


def _choose_preparation(pictures: Sequence[Picture], size: int | None) -> Preparation:
    glances = list(for_each(_glance, pictures))
    spaces = {space_of(glance.shape): picture for glance, picture in zip(glances, pictures, strict=True)}
    if len(kinds := {len(space): picture for space, picture in spaces.items()}) > 1:
        raise InputError(
            f"The data mixes {KINDS[2]}, such as {kinds[2].paths[0]}, with {KINDS[3]}, such as {kinds[3].paths[0]}. "
            "Keep one kind."
        )
    coloured = [picture for glance, picture in zip(glances, pictures, strict=True) if is_colour(glance.shape)]
    # Among grey scans, some are often saved as RGB.
    colour = len(coloured) == len(pictures) or any(for_each(_has_colour, coloured))
    extremes = [glance.extremes for glance in glances if glance.extremes is not None]
    return Preparation(choose_space(spaces, size) + ((3,) if colour else ()), *_shared_range(extremes))


def _shared_range(extremes: Sequence[NDArray[Any]]) -> Range:
    """One range keeps units such as Hounsfield's. Scans on unrelated scales, as in MRI, each need their own."""
    spans = [span for one in extremes if (span := float(one.max()) - float(one.min()))]
    if not extremes or (spans and np.quantile(spans, 0.1, method="lower") * UNRELATED_SPANS < max(spans)):
        return (), ()
    return choose_range(extremes)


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
