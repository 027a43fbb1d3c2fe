"""Read IDX files, the format of MNIST: two zero bytes, a type, a count of axes, their lengths, then the values."""

import gzip
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from pnw_hpc.data.stored import (
    SPLIT_WORDS,
    SPLITS,
    StoredArray,
    StoredSplit,
    StoredSplits,
    Stream,
    array_split,
    reading,
    streamed,
)
from pnw_hpc.errors import InputError

IMAGES_NAME = re.compile(r"(?P<prefix>.*)images[-._]idx\d[-._]ubyte(\.gz)?")
DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
GREATEST_GZIP_RATIO = 1032


def idx_folder_splits(folder: Path) -> StoredSplits:
    """Empty if the folder holds no IDX file with a split in its name."""
    found: dict[str, Path] = {}
    for path in _files(folder):
        if split := _split_of(path):
            first = found.setdefault(split, path)
            if _prefix(first) != _prefix(path):
                raise InputError(
                    f"{folder} holds two sets of {split} images, {first.name} and {path.name}. "
                    "Give the path of one of these files, or keep each set in a folder of its own."
                )
    return {split: partial(_open_split, found[split]) for split in SPLITS if split in found}


def idx_file_splits(path: Path) -> StoredSplits:
    return {_split_of(path) or "train": partial(_open_split, path)}


def _files(folder: Path) -> list[Path]:
    with reading(folder):
        return sorted(
            path for path in folder.iterdir() if "ubyte" in path.name and path.name[0] != "." and path.is_file()
        )


def _prefix(path: Path) -> str | None:
    match = IMAGES_NAME.fullmatch(path.name)
    return match["prefix"] if match else None


def _split_of(path: Path) -> str | None:
    words = re.findall(r"[a-z0-9]+", (_prefix(path) or "").lower())
    return SPLIT_WORDS.get(words[-1]) if words else None


def _open_split(images: Path) -> StoredSplit:
    prefix = _prefix(images) or ""
    labels_name = re.compile(re.escape(prefix) + r"labels[-._]idx\d[-._]ubyte(\.gz)?")
    labels = next((_array(path) for path in _files(images.parent) if labels_name.fullmatch(path.name)), None)
    return array_split(_array(images), labels, str(images.with_name(f"{prefix}labels-idx1-ubyte")))


def _array(path: Path) -> StoredArray:
    packed = path.suffix == ".gz"

    @contextmanager
    def open_at(start: int) -> Iterator[Stream]:
        with gzip.open(path) if packed else path.open("rb") as stream:
            stream.seek(start)
            yield stream

    with reading(path), open_at(0) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in DTYPES:
            raise ValueError("it does not start as an IDX file does")
        dtype, axes = np.dtype(DTYPES[magic[2]]), magic[3]
        shape = tuple(np.frombuffer(stream.read(4 * axes), ">u4", count=axes).tolist())
        # A damaged header must not get as far as asking for terabytes of memory.
        if math.prod(shape) * dtype.itemsize > path.stat().st_size * (GREATEST_GZIP_RATIO if packed else 1):
            raise EOFError(f"it is too small for the shape {shape}")
    return streamed(str(path), shape, dtype, partial(open_at, 4 + 4 * axes))
