"""Read NIfTI files with nibabel."""

import gzip
import logging
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.limits import check_space
from pnw_hpc.errors import InputError


def read_nifti(path: Path) -> NDArray[Any]:
    """(D, H, W) as in an axial DICOM series: foot to head, front to back, right to left. One slice is (H, W)."""
    nibabel: Any = import_module("nibabel")  # most of it has no type annotations
    orientations = nibabel.orientations

    # nibabel logs each oddity of a header to the terminal.
    nibabel.imageglobals.logger.setLevel(logging.CRITICAL)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        is_version_2 = nibabel.Nifti2Header.may_contain_header(stream.read(540))
        stream.seek(0)
        image = (nibabel.Nifti2Image if is_version_2 else nibabel.Nifti1Image).from_stream(stream)
        if len(image.shape) < 2 or any(length != 1 for length in image.shape[3:]):
            raise InputError(f"{path} has the shape {image.shape}. Save one volume a file.")
        if image.get_data_dtype().kind not in "uif":
            raise InputError(f"{path} holds {image.get_data_dtype()} values. Save it with one real number a voxel.")
        space = (*image.shape, 1)[:3]
        check_space(space, path)
        is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
        values: NDArray[Any] = np.array(image.dataobj, np.float32 if is_scaled else None).reshape(space)
        stream.read(1 << 16)  # reaching the end makes gzip check its CRC
    if values.dtype.kind == "f":
        values[np.isnan(values)] = 0  # imaging tools write NaN outside the region that was measured
    turn = orientations.ornt_transform(orientations.io_orientation(image.affine), orientations.axcodes2ornt("SPL"))
    turned = np.asarray(orientations.apply_orientation(values, turn))
    return turned.squeeze(turned.shape.index(1)) if 1 in turned.shape else turned
