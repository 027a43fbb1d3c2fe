"""Read DICOM files with pydicom, and join the slices of a series into a volume."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.formats import decoding
from pnw_hpc.data.limits import check_space
from pnw_hpc.data.shapes import as_grey
from pnw_hpc.errors import InputError

SLICED = ("CT", "MR", "PT")  # modalities whose series are volumes, even when the positions were removed
SERIES_TAGS = (
    "SeriesInstanceUID", "Modality", "InstanceNumber", "ImagePositionPatient", "ImageOrientationPatient",
    "NumberOfFrames", "Rows", "Columns",
)  # fmt: skip


def read_dicom(paths: Sequence[Path]) -> NDArray[Any]:
    """(H, W) or (H, W, 3), or (D, H, W) for the sorted files of a series or a file of several frames."""
    slices = []
    for path in paths:
        with decoding(path):
            values = _read_file(path)
            if len(paths) == 1:
                return values
            check_space((len(paths), *values.shape[:2]), path.parent)
            slices.append(as_grey(values) if values.ndim == 3 else values)
    return np.stack(slices)


def group_series(paths: Sequence[Path]) -> list[tuple[Path, ...]]:
    """The files of each volume in order along its axis. Any other image stays alone."""
    import pydicom

    series: defaultdict[object, list[tuple[float, Path]]] = defaultdict(list)
    for path in paths:
        with decoding(path):
            header = pydicom.dcmread(path, force=True, stop_before_pixels=True, specific_tags=list(SERIES_TAGS))
            if "Rows" not in header and _is_document(header):
                continue
            depth, identity = _depth(header), header.get("SeriesInstanceUID")
            if depth is None or not identity or _frames(header) > 1:
                series[path].append((0, path))
            else:
                series[str(identity), int(header.Rows), int(header.Columns)].append((depth, path))
    for slices in series.values():
        slices.sort()
        if len({depth for depth, _ in slices}) < len(slices):
            raise InputError(
                f"The DICOM series of {slices[0][1]} has several slices at one position. Keep one volume of it, or "
                "put the files directly in their label's folder to use them as 2D images."
            )
    return [tuple(path for _, path in slices) for slices in series.values()]


def _is_document(header: Any) -> bool:
    """Reports, contours and plans travel with a series. A damaged image still says that it is an image."""
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    return bool(kind and kind.keyword and "Image" not in kind.keyword)


def _depth(header: Any) -> float | None:
    if position := header.get("ImagePositionPatient"):
        across, down = np.array(header.get("ImageOrientationPatient") or (1, 0, 0, 0, 1, 0), float).reshape(2, 3)
        return float(np.cross(across, down) @ np.array(position, float))
    number = header.get("InstanceNumber")
    return float(number) if number is not None and header.get("Modality") in SLICED else None


def _frames(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def _read_file(path: Path) -> NDArray[Any]:
    import pydicom
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.processing import apply_color_lut
    from pydicom.pixels.utils import get_expected_length

    dataset = pydicom.dcmread(path, force=True)  # old files have no preamble
    if "Rows" not in dataset:
        raise InputError(f"{path} holds no DICOM image. Copy or export it again, or remove it.")
    frames = _frames(dataset)
    check_space(((frames,) if frames > 1 else ()) + (dataset.Rows, dataset.Columns), path)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    decoder = get_decoder(syntax := dataset.file_meta.TransferSyntaxUID)
    beyond_pillow = syntax == pydicom.uid.JPEGExtended12Bit and dataset.BitsStored > 8
    if not decoder.is_available or (beyond_pillow and decoder.available_plugins == ("pillow",)):
        raise InputError(f"{path} is compressed as {syntax.name}. Install its decoder: pip install 'pnw-hpc[jpeg]'.")
    if not syntax.is_encapsulated:  # pydicom takes any excess for padding, though it may be the mark of a wrong header
        excess = (dataset.get("PixelData") or b"")[get_expected_length(dataset) :]
        if len(excess) > 1 and any(excess):
            raise ValueError("it holds more pixels than its header says")
    if "pillow" in decoder.available_plugins and not beyond_pillow:  # JPEG decoders differ in their rounding
        dataset.pixel_array_options(decoding_plugin="pillow")
    values = dataset.pixel_array  # colours come as RGB
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, dataset)[..., :3]
        values = values if values.dtype == np.uint8 else (values >> 8).astype(np.uint8)
    elif dataset.SamplesPerPixel == 1:
        return _grey_values(values, dataset)
    return as_grey(values) if values.ndim == 4 else values


def _grey_values(values: NDArray[Any], dataset: Any) -> NDArray[Any]:
    """In the scanner's units, such as Hounsfield's, with the highest as white."""
    from pydicom.pixels.processing import apply_modality_lut

    bits = dataset.get("BitsStored")
    if dataset.get("ModalityLUTSequence"):
        values, bits = apply_modality_lut(values, dataset), dataset.ModalityLUTSequence[0].LUTDescriptor[2]
    if dataset.PhotometricInterpretation == "MONOCHROME1":  # mirror the range of the type, and not that of this image
        values = (2**bits - 1) - values if values.dtype.kind == "u" else -1 - values
    if dataset.get("ModalityLUTSequence"):
        return values
    slopes, intercepts = np.array(_rescalings(dataset), np.float32).T.reshape(2, -1, *[1] * (values.ndim - 1))
    if (slopes == 1).all() and not intercepts.any():
        return values
    rescaled: NDArray[Any] = values * slopes + intercepts
    return rescaled


def _rescalings(dataset: Any) -> list[tuple[float, float]]:
    """One slope and intercept, or one for each frame. Enhanced files keep them in functional groups."""
    groups = [*dataset.get("SharedFunctionalGroupsSequence", ()), *dataset.get("PerFrameFunctionalGroupsSequence", ())]
    holders = [item for group in groups for item in group.get("PixelValueTransformationSequence", ())] or [dataset]
    return [(float(one.get("RescaleSlope") or 1), float(one.get("RescaleIntercept") or 0)) for one in holders]
