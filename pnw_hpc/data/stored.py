"""What every reader returns: arrays or lists of image files, whose pixels are not yet read."""

import lzma
import math
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.errors import InputError

BLOCK_BYTES = 1 << 22
SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}

type Stream = IO[bytes] | BufferedIOBase


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Blame a failure on the input. Keep writes outside: a full disk is no fault of the data."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"You may not read {where}. Change its permissions, or use a copy.") from error
    # zipfile raises RuntimeError when a header names a password or an unknown compression.
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{where} is damaged or cut short ({error}). Copy or save the file again.") from error


@dataclass(frozen=True)
class StoredArray:
    where: str  # for messages
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int], Iterator[NDArray[Any]]]  # the rows in order, so many at a time

    def blocks(self) -> Iterator[NDArray[Any]]:
        """The rows in order, a few megabytes at a time."""
        return self.read(max(1, BLOCK_BYTES // (math.prod(self.shape[1:]) * self.dtype.itemsize)))


@dataclass(frozen=True)
class Picture:
    """One image file, or the files of one DICOM series."""

    name: str  # as the user would recognise it
    paths: tuple[Path, ...]
    label: str | None


@dataclass(frozen=True)
class StoredSplit:
    images: StoredArray
    labels: StoredArray | None
    no_labels: str  # the message for when they are needed and missing


@dataclass(frozen=True)
class PictureSplit:
    pictures: Sequence[Picture]
    no_labels: str


# By split name. Nothing is opened until it is asked for, so a fault in one split does not block another.
# Data with no splits has the one key UNSPLIT.
type StoredSplits = dict[str, Callable[[], StoredSplit | PictureSplit]]
UNSPLIT = "any"


def array_split(images: StoredArray, labels: StoredArray | None, labels_belong: str) -> StoredSplit:
    return StoredSplit(
        images, labels, f"{images.where} has no labels, and this needs them. Save them in {labels_belong}."
    )


def in_memory(values: NDArray[Any], where: str) -> StoredArray:
    def read(step: int) -> Iterator[NDArray[Any]]:
        return (values[start : start + step] for start in range(0, len(values), step))

    return StoredArray(where, values.shape, values.dtype, read)


def streamed(
    where: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    open_values: Callable[[], AbstractContextManager[Stream]],
    fortran_order: bool = False,
) -> StoredArray:
    """An array whose values are all that is left in a stream."""
    total = math.prod(shape) * dtype.itemsize

    def chunks(chunk_bytes: int) -> Iterator[bytes]:
        # What the consumer raises never enters a generator, so a failed write stays an OSError.
        with reading(where), open_values() as stream:
            for start in range(0, total, chunk_bytes):
                wanted = min(chunk_bytes, total - start)
                chunk = stream.read(wanted)
                if len(chunk) < wanted:
                    raise EOFError(f"it ends after {start + len(chunk)} of {total} bytes")
                yield chunk
            if stream.read(1):  # reaching the end also makes gzip check its CRC
                raise ValueError("it holds more than its header says")

    def read(step: int) -> Iterator[NDArray[Any]]:
        if not fortran_order:
            for chunk in chunks(step * (total // shape[0])):
                yield np.frombuffer(chunk, dtype).reshape(-1, *shape[1:])
            return
        with tempfile.TemporaryFile() as spool:  # each row is spread over the whole stream
            spool.writelines(chunks(BLOCK_BYTES))
            spool.flush()
            array = np.memmap(spool, dtype, mode="r", shape=shape, order="F")
            for start in range(0, shape[0], step):
                yield np.array(array[start : start + step], order="C")

    return StoredArray(where, shape, dtype, read)
