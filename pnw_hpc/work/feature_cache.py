"""The values of features, kept in files that all ranks write and map, so that none is computed twice.

A file has one record for each image. A record's seal binds its values to the image and to the feature's parameters,
so values that are stale, damaged or missing are simply computed again.
"""

import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from pnw_hpc.backend import Device, to_host
from pnw_hpc.data import digests
from pnw_hpc.features import Feature
from pnw_hpc.network.stack import Indices

# A block is 256 records of a multiple of 256 bytes, so it is whole pages. On NFS two writers must not share a page.
BLOCK = 256


class FeatureCache:
    def __init__(self, folder: Path, feature: Feature, images: NDArray[Any]) -> None:
        self.path, self.feature, self.images = folder / f"{feature.name}.values", feature, images
        shape = feature.shape(images.shape[1:])
        packed = np.dtype([("seal", "<u8"), ("from_cpu", "?"), ("values", "u1", shape)])
        fields = {"names": packed.names, "formats": [packed[place] for place in range(3)]}
        self.record = np.dtype({**fields, "itemsize": -(-packed.itemsize // BLOCK) * BLOCK})  # type: ignore[call-overload]
        digest = xxh3_64(feature.name.encode())
        for key in sorted(feature.parameters):
            digest.update(np.asarray(feature.parameters[key]).tobytes())
        self._parameters_digest = np.uint64(digest.intdigest())

    def fill(self, rows: Indices, device: Device, pulse: Callable[[], None]) -> None:
        """Store the values of ascending rows. No other rank may be filling their blocks."""
        xp = device.activate()
        feature = self.feature.on(xp)
        # Rounding may depend on the batch, so a CPU's batch is a block's rows, however the blocks are shared out.
        batch_of = rows // (BLOCK if device.kind == "cpu" else 16 * BLOCK)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
            for batch in np.split(rows, np.flatnonzero(np.diff(batch_of)) + 1):
                pulse()
                first = int(batch[0])
                images, records = self.images[batch], self._read(first, int(batch[-1]) + 1)
                if self._sealed(records[batch - first], images).all():
                    continue
                values = to_host(feature.apply(xp.asarray(images)))
                records["values"][batch - first] = values
                records["seal"][batch - first] = self._seals(values, images)
                records["from_cpu"][batch - first] = device.kind == "cpu"
                for run in np.split(batch, np.flatnonzero(np.diff(batch) > 1) + 1):
                    file.seek(int(run[0]) * self.record.itemsize)
                    file.write(records[run[0] - first : run[-1] - first + 1].view(np.uint8).data)

    def mapped(self) -> NDArray[np.uint8]:
        """(N, ...), of which only the filled rows mean anything."""
        count = min(len(self.images), self.path.stat().st_size // self.record.itemsize)
        return np.asarray(np.memmap(self.path, self.record, "r", shape=count)["values"])

    def from_cpu(self, start: int, stop: int) -> NDArray[np.uint8] | None:
        """The values of these rows, if a CPU computed them from these very images and parameters."""
        records = self._read(start, stop)
        good = records["from_cpu"].all() and self._sealed(records, self.images[start:stop]).all()
        return records["values"] if good else None

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        records = np.zeros(stop - start, self.record)
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(start * self.record.itemsize)
                file.readinto(records.view(np.uint8).data)
        return records

    def _sealed(self, records: NDArray[Any], images: NDArray[Any]) -> NDArray[np.bool]:
        sealed: NDArray[np.bool] = records["seal"] == self._seals(records["values"], images)
        return sealed

    def _seals(self, values: NDArray[Any], images: NDArray[Any]) -> NDArray[np.uint64]:
        return digests(values) + np.uint64(3) * digests(images) + self._parameters_digest


def drop_unused(folder: Path, names: Collection[str]) -> None:
    """Keep only what `learn` can use: the training images' values of these features."""
    shutil.rmtree(folder / "validation", ignore_errors=True)
    for file in folder.glob("*.values"):
        if file.stem not in names:
            file.unlink()
