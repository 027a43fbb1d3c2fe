"""What every reader returns: arrays whose headers are read, and whose values wait in their files."""

import math
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.errors import InputError

BLOCK_BYTES = 1 << 22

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
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{where} is damaged or cut short ({error}). Copy or save the file again.") from error


@dataclass(frozen=True)
class StoredArray:
    where: str  # for messages
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open_values: Callable[[], AbstractContextManager[Stream]]  # the stream starts at the first value
    fortran_order: bool = False

    def blocks(self) -> Iterator[NDArray[Any]]:
        """The rows in order, a few megabytes at a time."""
        count, row_shape = self.shape[0], self.shape[1:]
        row_bytes = math.prod(row_shape) * self.dtype.itemsize
        step = max(1, BLOCK_BYTES // row_bytes)
        if not self.fortran_order:
            for chunk in self._chunks(step * row_bytes):
                yield np.frombuffer(chunk, self.dtype).reshape(-1, *row_shape)
            return
        with tempfile.TemporaryFile() as spool:  # each row is spread over the whole stream
            spool.writelines(self._chunks(BLOCK_BYTES))
            spool.flush()
            array = np.memmap(spool, self.dtype, mode="r", shape=self.shape, order="F")
            for start in range(0, count, step):
                yield np.array(array[start : start + step], order="C")

    def _chunks(self, chunk_bytes: int) -> Iterator[bytes]:
        total = math.prod(self.shape) * self.dtype.itemsize
        # What the consumer raises never enters a generator, so a failed write stays an OSError.
        with reading(self.where), self.open_values() as stream:
            for start in range(0, total, chunk_bytes):
                wanted = min(chunk_bytes, total - start)
                chunk = stream.read(wanted)
                if len(chunk) < wanted:
                    raise EOFError(f"it ends after {start + len(chunk)} of {total} bytes")
                yield chunk
            if stream.read(1):  # reaching the end also makes gzip check its CRC
                raise ValueError("it holds more than its header says")


@dataclass(frozen=True)
class StoredSplit:
    images: StoredArray
    labels: StoredArray | None
    labels_belong: str  # where the labels would be, for the message when there are none


# By split name. Nothing is opened until it is asked for, so a fault in one split does not block another.
type StoredSplits = dict[str, Callable[[], StoredSplit]]
