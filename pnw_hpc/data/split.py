"""Read one split of any source, or all its splits as one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.images import joined_shape, load_images, unpack_images
from pnw_hpc.data.labels import load_labels
from pnw_hpc.data.sources import Source, open_source
from pnw_hpc.data.stored import StoredSplit
from pnw_hpc.errors import InputError


@dataclass(frozen=True)
class Split:
    name: str  # the MedMNIST flag, "digits", or the file's stem
    images: NDArray[np.uint8]  # C-contiguous: (N, H, W), (N, H, W, 3), (N, D, H, W) or (N, D)
    labels: NDArray[np.int64] | None  # (N,) as in the file, so they may skip numbers or be negative
    label_names: Mapping[int, str]  # empty when unknown


def read_split(
    source: str, split: str, *, size: int | None = None, need_labels: bool = True, unpack_to: Path | None = None
) -> Split:
    """Read "train", "val", "test", or "all" that exist in that order.

    With unpack_to, the images pass into that .npy file a block at a time and come back as a read-only map of it.
    A failure to write it raises OSError. Every fault of the data raises InputError.
    """
    if split not in ("train", "val", "test", "all"):
        raise InputError(f"No split is named {split!r}. Choose train, val, test or all.")
    found = open_source(source, size)
    parts = _choose(found, split)
    stored_images = [part.images for part in parts]
    shape = joined_shape(stored_images)
    labels = _labels(found, parts, need_labels)  # first, so that a fault in them shows before gigabytes are read
    images = load_images(stored_images, shape) if unpack_to is None else unpack_images(stored_images, shape, unpack_to)
    return Split(found.name, images, labels, _label_names(found, labels))


def splits_of(source: str, size: int | None = None) -> list[str]:
    """Those of "train", "val" and "test" that hold any image, in that order."""
    return [split for split, open_split in open_source(source, size).splits.items() if not _is_empty(open_split())]


def _is_empty(part: StoredSplit) -> bool:
    return part.images.shape[:1] == (0,)


def _choose(source: Source, split: str) -> list[StoredSplit]:
    names = list(source.splits) if split == "all" or source.serves_any_split else [split]
    if names[0] not in source.splits:
        raise InputError(
            f"{source.address} has no {split} split, only {' and '.join(source.splits)}. "
            f"Choose a split that it has, or add {split} images to it."
        )
    parts = [part for name in names if not _is_empty(part := source.splits[name]())]
    if not parts:
        raise InputError(f"{source.address} has no images in {' or '.join(names)}. Add some, or choose other data.")
    return parts


def _labels(source: Source, parts: list[StoredSplit], need_labels: bool) -> NDArray[np.int64] | None:
    multi_label = source.medmnist is not None and source.medmnist.multi_label
    labels = []
    for part in parts:
        if part.labels is not None:
            labels.append(load_labels(part.labels, part.images.shape[0], multi_label=multi_label))
        elif need_labels:
            raise InputError(
                f"{part.images.where} has no labels, and this needs them. Save them in {part.labels_belong}."
            )
    return np.concatenate(labels) if len(labels) == len(parts) else None


def _label_names(source: Source, labels: NDArray[np.int64] | None) -> dict[int, str]:
    names = source.medmnist.label_names if source.medmnist else {}
    # Any file can be given an official name.
    return names if labels is None or (labels.min() >= 0 and labels.max() < len(names)) else {}
