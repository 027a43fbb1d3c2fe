"""The 18 MedMNIST sets. scripts/make_catalogue.py writes the JSON file behind this module."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pnw_hpc.errors import InputError

DEFAULT_SIZE = 28


@dataclass(frozen=True)
class OfficialFile:
    """One set at one image size."""

    name: str
    url: str
    md5: str


@dataclass(frozen=True)
class MedMNISTSet:
    flag: str
    files: Mapping[int, OfficialFile]  # by image size
    labels: tuple[str, ...]  # in a multi-label set, one finding a column
    multi_label: bool
    samples: Mapping[str, int]  # by split
    channels: int
    licence: str

    @property
    def label_names(self) -> dict[int, str]:
        """The names of the labels as they are read: of a multi-label set, only the first finding."""
        return dict(enumerate((f"no {self.labels[0]}", self.labels[0]) if self.multi_label else self.labels))

    def file(self, size: int | None) -> OfficialFile:
        size = DEFAULT_SIZE if size is None else size
        if size not in self.files:
            raise InputError(f"{self.flag} has no size {size}. Give --size one of {', '.join(map(str, self.files))}.")
        return self.files[size]


@cache
def catalogue() -> Mapping[str, MedMNISTSet]:
    """Every set, by its flag."""
    entries = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return {
        flag: MedMNISTSet(
            flag=flag,
            files={int(size): OfficialFile(**file) for size, file in entry["files"].items()},
            labels=tuple(entry["labels"]),
            multi_label=entry["multi_label"],
            samples=entry["samples"],
            channels=entry["channels"],
            licence=entry["licence"],
        )
        for flag, entry in entries.items()
    }


def set_of_file(name: str) -> MedMNISTSet | None:
    """The set that has an official file of this name."""
    return next((entry for entry in catalogue().values() if name in (file.name for file in entry.files.values())), None)
