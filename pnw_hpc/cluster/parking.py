"""Weights that stay in their piece while only their address travels.

With many ranks, passing every network through the coordinator would make it the slowest part of the run.
"""

import dataclasses
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from pnw_hpc.errors import PNWError

FEWEST_RANKS = 4  # with fewer, a message is quicker than a file
SMALLEST_BYTES = 1 << 14


@dataclass(frozen=True)
class Parked:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]
    digest: int

    def fetch(self) -> Any:
        array = np.empty(self.shape, self.dtype)
        with self.path.open("rb") as file:
            file.seek(self.offset)
            file.readinto(array.reshape(-1).view(np.uint8).data)
        if xxh3_64_intdigest(array.data) != self.digest:
            raise PNWError(f"{self.path} was damaged during the run. Give the command again, and it is trained again.")
        return array


def fetched(thing: Any) -> Any:
    """The same job or result, with every parked array in its place."""
    if isinstance(thing, Parked):
        return thing.fetch()
    if type(thing) is tuple:
        parts = tuple(map(fetched, thing))
        return thing if all(map(operator.is_, parts, thing)) else parts
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        old = {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
        changed = {name: new for name, value in old.items() if (new := fetched(value)) is not value}
        return dataclasses.replace(thing, **changed) if changed else thing
    return thing
