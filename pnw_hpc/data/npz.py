"""Read NumPy's .npz and .npy files."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from zipfile import ZipFile

from numpy.lib import format as npy

from pnw_hpc.data.keys import keyed_splits
from pnw_hpc.data.stored import UNSPLIT, StoredArray, StoredSplit, StoredSplits, Stream, array_split, reading, streamed
from pnw_hpc.errors import InputError


def npz_splits(path: Path) -> StoredSplits:
    with reading(path), ZipFile(path) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}

    @contextmanager
    def open_member(name: str) -> Iterator[Stream]:
        with ZipFile(path) as archive, archive.open(name) as stream:
            yield stream

    def open_array(key: str) -> StoredArray:
        return _array(f"{key} in {path}", partial(open_member, f"{key}.npy"), sizes[f"{key}.npy"])

    return keyed_splits(path, [name.removesuffix(".npy") for name in sizes if name.endswith(".npy")], open_array)


def npy_splits(path: Path) -> StoredSplits:
    """The labels of train_images.npy are in train_labels.npy, and those of scans.npy in scans_labels.npy."""
    before, word, after = path.name.rpartition("images")
    labels = path.with_name(f"{before}labels{after}" if word else f"{path.stem}_labels.npy")

    def open_array(file: Path) -> StoredArray:
        with reading(file):
            return _array(str(file), lambda: file.open("rb"), file.stat().st_size)

    def open_split() -> StoredSplit:
        return array_split(open_array(path), open_array(labels) if labels.is_file() else None, str(labels))

    return {UNSPLIT: open_split}


def _array(where: str, open_file: Callable[[], AbstractContextManager[Stream]], file_size: int) -> StoredArray:
    # np.load would hold the whole array in memory, so read the header here and leave the values to a stream.
    with reading(where), open_file() as stream, warnings.catch_warnings(action="ignore"):
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        try:
            shape, fortran_order, dtype = read_header(stream)
        except (TokenError, SyntaxError, TypeError) as error:
            raise ValueError("its header cannot be parsed") from error
        if dtype.hasobject:
            raise InputError(
                f"{where} holds pickled Python objects, which are unsafe to load. "
                "Save images as one array of numbers, and label names as np.array(names, dtype=str)."
            )
        start = stream.tell()
        if min(shape, default=0) < 0 or not dtype.itemsize or file_size - start != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{file_size - start} bytes do not make the shape {shape}")

    @contextmanager
    def open_values() -> Iterator[Stream]:
        with open_file() as stream:
            stream.read(start)  # not seek, which turns the CRC check off in an uncompressed archive
            yield stream

    return streamed(where, shape, dtype, open_values, fortran_order)
