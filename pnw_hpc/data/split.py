"""Read one split of any source, or all its splits as one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.arrays import image_shape, prepare_stored
from pnw_hpc.data.labels import Labels, array_labels, check_label_count, named_labels
from pnw_hpc.data.pictures import prepare_pictures
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.sources import Source, open_source
from pnw_hpc.data.stored import SPLITS, UNSPLIT, PictureSplit, StoredSplit
from pnw_hpc.errors import InputError

type Parts = Sequence[StoredSplit | PictureSplit]  # all of one kind


@dataclass(frozen=True)
class Split:
    name: str  # the MedMNIST flag, "digits", or the stem of the file or folder
    images: NDArray[np.uint8]  # C-contiguous: (N, H, W), (N, H, W, 3), (N, D, H, W) or (N, D)
    labels: NDArray[np.int64] | None  # (N,) numbers stay as in the file, so they may skip some or be negative
    label_names: Mapping[int, str]  # empty when unknown
    preparation: Preparation  # with `like`, that one and any new labels
    files: tuple[str, ...] | None = None  # each row's path, from the data folder or as the list spells it
    # (N,) a digest of each row before resizing and scaling. A row that lost nothing has its value in digests(images).
    originals: NDArray[np.uint64] | None = None  # None when no row lost anything
    findings: NDArray[np.int64] | None = None  # (N, M) zeros and ones of multi-label data; `labels` is the first
    finding_names: tuple[str, ...] = ()


def read_split(
    source: str,
    split: str,
    *,
    size: int | None = None,
    need_labels: bool = True,
    unpack_to: Path | None = None,
    like: Preparation | None = None,
) -> Split:
    """Read "train", "val", "test", or "all" that exist in that order.

    With `like`, images and label names are made to fit it. Without, these images choose their own preparation.
    With unpack_to, the images pass into that .npy file a block at a time and come back as a read-only map of it.
    A failure to write it raises OSError. Every fault of the data raises InputError.
    """
    if split not in (*SPLITS, "all"):
        raise InputError(f"No split is named {split!r}. Choose train, val, test or all.")
    found = open_source(source, size, like)
    parts = _choose(found, split)
    arrays = [part.images for part in parts if isinstance(part, StoredSplit)]
    pictures = [picture for part in parts if isinstance(part, PictureSplit) for picture in part.pictures]
    for array in arrays:
        image_shape(array, like)
    # Labels first, so that a fault in them shows before gigabytes are read.
    labels = _labels(found, split, parts, like) if _are_labelled(parts, need_labels) else None
    known = like.label_names if like else {}
    names = dict(labels.names if labels else found.medmnist.label_names if found.medmnist else {}) | dict(known)
    every_name = {value: str(value) for value in (np.unique(labels.values).tolist() if labels else ())} | names
    check_label_count(len(every_name), found.address)
    findings = labels.findings if labels else None
    finding_names = () if findings is None else _finding_names(found, findings.shape[1], like)

    if arrays:
        prepared = prepare_stored(arrays, like, size, unpack_to)
    else:
        prepared = prepare_pictures(pictures, like, size, unpack_to)
    return Split(
        found.name,
        prepared.images,
        labels.values if labels else None,
        names,
        replace(
            prepared.preparation, label_names=every_name, finding_names=like.finding_names if like else finding_names
        ),
        tuple(picture.name for picture in pictures) or None,
        prepared.originals,
        findings,
        finding_names,
    )


def splits_of(source: str, size: int | None = None) -> list[str]:
    """Those of "train", "val" and "test" that hold any image, in that order. Data with no splits has "train"."""
    splits = open_source(source, size).splits
    return ["train" if split == UNSPLIT else split for split in splits if not _is_empty(splits[split]())]


def _is_empty(part: StoredSplit | PictureSplit) -> bool:
    return not part.pictures if isinstance(part, PictureSplit) else part.images.shape[:1] == (0,)


def _choose(source: Source, split: str) -> Parts:
    names = list(source.splits) if split == "all" or source.serves_any_split or UNSPLIT in source.splits else [split]
    if names[0] not in source.splits:
        raise InputError(
            f"{source.address} has no {split} split, only {' and '.join(source.splits)}. "
            f"Choose a split that it has, or add {split} images to it."
        )
    parts = [part for name in names if not _is_empty(part := source.splits[name]())]
    if not parts:
        place = "" if names == [UNSPLIT] else f" in {' or '.join(names)}"
        raise InputError(f"{source.address} has no images{place}. Add some, or choose other data.")
    return parts


def _are_labelled(parts: Parts, needed: bool) -> bool:
    for part in parts:
        if part.labels is None if isinstance(part, StoredSplit) else any(one.label is None for one in part.pictures):
            if needed:
                raise InputError(part.no_labels)
            return False
    return True


def _labels(source: Source, split: str, parts: Parts, like: Preparation | None) -> Labels:
    medmnist, known = source.medmnist, like.label_names if like else {}
    findings = len(medmnist.labels) if medmnist and medmnist.multi_label else len(like.finding_names) if like else None
    labels = _read_labels(parts, known, findings)
    if labels.names and like is None and split in ("val", "test") and "train" in source.splits:
        with suppress(InputError):  # a name has the value that it has in training, even if this split lacks some
            if _are_labelled(training := _choose(source, "train"), needed=False):
                labels = _read_labels(parts, _read_labels(training, {}, findings).names, findings)
    # Any file can be given an official name.
    if labels.names or not medmnist or labels.values.min() < 0 or labels.values.max() >= len(medmnist.label_names):
        return labels
    if all(name == str(value) for value, name in known.items()):
        return replace(labels, names=medmnist.label_names)
    official = named_labels(list(medmnist.label_names.values()), known)
    return Labels(official.values[labels.values], official.names, labels.findings)


def _read_labels(parts: Parts, known: Mapping[int, str], findings: int | None) -> Labels:
    arrays = [(part.labels, part.images.shape[0]) for part in parts if isinstance(part, StoredSplit) and part.labels]
    if arrays:
        return array_labels(arrays, known, findings)
    return named_labels(
        [one.label or "" for part in parts if isinstance(part, PictureSplit) for one in part.pictures], known
    )


def _finding_names(source: Source, count: int, like: Preparation | None) -> tuple[str, ...]:
    official = source.medmnist.labels if source.medmnist and source.medmnist.multi_label else ()
    candidates = official, like.finding_names if like else (), tuple(f"finding {column}" for column in range(count))
    return next(names for names in candidates if len(names) == count)
