"""The saved results of jobs. A piece is named by a digest of its job, so a resumed run finds it by asking again.

A piece is a line of JSON, the bytes of its arrays, and a checksum. One that is cut short or damaged counts as
missing, so nothing has to be flushed to the disk.
"""

import dataclasses
import json
import secrets
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

from pnw_hpc.cluster.parking import SMALLEST_BYTES, Parked
from pnw_hpc.work.job import Job

CHECKSUM_BYTES = 16


class Pieces:
    def __init__(self, folder: Path, context: str, parks: bool = False) -> None:
        """`context` names all that results depend on besides their jobs."""
        self.folder, self.context, self.parks = folder, context, parks

    def path(self, job: Job[Any]) -> Path:
        digest = xxh3_128(self.context.encode())
        for part in _encode(job):
            digest.update(part)
        return self.folder / f"{job.title[0]}-{digest.hexdigest()}"

    def save(self, path: Path, result: object) -> None:
        unfinished, checksum = path.with_suffix(f".{secrets.token_hex(4)}.part"), xxh3_128(path.name.encode())
        try:
            with unfinished.open("wb") as file:
                for part in _encode(result):
                    file.write(part)
                    checksum.update(part)
                file.write(checksum.digest())
            unfinished.replace(path)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise

    def load(self, path: Path, kind: type, parked: bool = False) -> Any:
        """None if it is missing or damaged. If `parked`, its large arrays stay in the file."""

        def array(dtype: str, shape: list[int], offset: int, size: int) -> Any:
            values = np.frombuffer(content, dtype, size, start + offset).reshape(shape)
            if parked and values.nbytes >= SMALLEST_BYTES:
                return Parked(path, start + offset, dtype, tuple(shape), xxh3_64_intdigest(values.data))
            return values.copy()

        try:
            content = path.read_bytes()
            checksum = xxh3_128(path.name.encode())
            checksum.update(memoryview(content)[:-CHECKSUM_BYTES])
            if checksum.digest() != content[-CHECKSUM_BYTES:]:
                return None
            start = content.index(b"\n") + 1
            return _rebuild(json.loads(content[:start]), kind, array)
        except (OSError, ValueError, TypeError, KeyError):
            return None


def _encode(value: object) -> list[Any]:
    arrays: list[NDArray[np.uint8]] = []

    def describe(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            start = sum(map(len, arrays))
            arrays.append(np.ascontiguousarray(item).reshape(-1).view(np.uint8))
            return {"$array": [item.dtype.str, item.shape, start, item.size]}
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return dict(item) if isinstance(item, Mapping) else item.item()  # a NumPy scalar

    return [json.dumps(value, default=describe).encode() + b"\n", *arrays]


def _rebuild(saved: Any, kind: Any, array: Callable[..., Any]) -> Any:
    if isinstance(saved, list):
        return tuple(_rebuild(each, None, array) for each in saved)
    if not isinstance(saved, dict):
        return saved
    if "$array" in saved:
        return array(*saved["$array"])
    record: Any = next((each for each in (kind, *typing.get_args(kind)) if dataclasses.is_dataclass(each)), dict)
    kinds = typing.get_type_hints(record)
    return record(**{name: _rebuild(each, kinds.get(name), array) for name, each in saved.items()})
