"""Read .npz files in the MedMNIST layout: the keys {train,val,test}_{images,labels}."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from zipfile import ZipFile

from numpy.lib import format as npy

from pnw_hpc.data.stored import StoredArray, StoredSplit, StoredSplits, Stream, reading
from pnw_hpc.errors import InputError


def npz_splits(path: Path) -> StoredSplits:
    with reading(path), ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

    def open_split(split: str) -> StoredSplit:
        labels = _array(path, f"{split}_labels") if f"{split}_labels" in keys else None
        return StoredSplit(_array(path, f"{split}_images"), labels, f"{path} under the key {split}_labels")

    splits = [split for split in ("train", "val", "test") if f"{split}_images" in keys]
    if not splits:
        raise InputError(
            f"{path} has no train_images, val_images or test_images (its keys: {', '.join(keys) or 'none'}). "
            "Save it as np.savez(path, train_images=images, train_labels=labels)."
        )
    return {split: partial(open_split, split) for split in splits}


def _array(path: Path, key: str) -> StoredArray:
    # np.load would hold the whole array in memory, so read the header here and leave the values to a stream.
    where = f"{key} in {path}"
    with reading(where), ZipFile(path) as archive, archive.open(f"{key}.npy") as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        try:
            shape, fortran_order, dtype = read_header(stream)
        except (TokenError, SyntaxError, TypeError) as error:
            raise ValueError("its header cannot be parsed") from error
        if dtype.hasobject:
            raise InputError(
                f"{where} holds pickled Python objects, which are unsafe to load. "
                "Save it as one array of numbers, with all images of one shape."
            )
        start = stream.tell()
        value_bytes = archive.getinfo(f"{key}.npy").file_size - start
        if min(shape, default=0) < 0 or value_bytes != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{value_bytes} bytes do not make the shape {shape}")

    @contextmanager
    def open_values() -> Iterator[Stream]:
        with ZipFile(path) as archive, archive.open(f"{key}.npy") as stream:
            stream.read(start)  # not seek, which turns the CRC check off in an uncompressed file
            yield stream

    return StoredArray(where, shape, dtype, open_values, fortran_order)
