"""Turn what the user typed as DATA into the reader for it."""

import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from pnw_hpc.data.catalogue import MedMNISTSet, catalogue, set_of_file
from pnw_hpc.data.digits import digits_splits
from pnw_hpc.data.download import fetch
from pnw_hpc.data.folder import file_splits, folder_splits
from pnw_hpc.data.formats import format_of
from pnw_hpc.data.hdf5 import hdf5_splits
from pnw_hpc.data.idx import IMAGES_NAME, idx_file_splits, idx_folder_splits
from pnw_hpc.data.limits import check_size
from pnw_hpc.data.npz import npy_splits, npz_splits
from pnw_hpc.data.preparation import Preparation
from pnw_hpc.data.shapes import space_of
from pnw_hpc.data.stored import StoredSplits, reading
from pnw_hpc.data.table import table_splits
from pnw_hpc.errors import InputError

KINDS = "a MedMNIST name, digits, an image, a folder of images, a CSV list of them, or an .npz, .npy, HDF5 or IDX file"


@dataclass(frozen=True)
class Source:
    name: str
    address: str  # means the same data from any working directory
    splits: StoredSplits
    medmnist: MedMNISTSet | None = None
    serves_any_split: bool = False  # a lone IDX file: whoever names it wants that file


def locate(source: str, size: int | None = None) -> str:
    """Check that the data exists, downloading it if need be, and return its lower-case name or absolute path."""
    return open_source(source, size).address


def open_source(source: str, size: int | None, like: Preparation | None = None) -> Source:
    name = source.lower()
    if medmnist := catalogue().get(name):
        if size is None and like and like.shape[0] in medmnist.files:
            size = like.shape[0]
        return Source(name, name, npz_splits(fetch(medmnist.file(size))), medmnist)
    check_size(size)
    if name == "digits":
        return Source(name, name, digits_splits())
    return _open_path(_existing_path(source), len(space_of(like.shape)) == 3 if like else None)


def _open_path(path: Path, volumes: bool | None) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir():
        return Source(path.name, str(path), idx_folder_splits(path) or folder_splits(path, volumes))
    if suffix == ".npz":
        medmnist = set_of_file(path.name)
        return Source(medmnist.flag if medmnist else path.stem, str(path), npz_splits(path), medmnist)
    if IMAGES_NAME.fullmatch(path.name):
        return Source(path.name.removesuffix(".gz"), str(path), idx_file_splits(path), serves_any_split=True)
    if suffix == ".npy":
        splits = npy_splits(path)
    elif suffix in (".h5", ".hdf5", ".hdf"):
        splits = hdf5_splits(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        splits = table_splits(path, volumes)
    elif format_of(path):
        splits = file_splits(path)
    else:
        raise InputError(f"{path} is not a kind of data that pnw reads. Give {KINDS}.")
    return Source(path.stem, str(path), splits)


def _existing_path(source: str) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    with reading(path):
        if source and path.is_dir():
            return path.resolve()
        if path.is_file():
            return path.parent.resolve() / path.name  # a link keeps its own name, which says what the file is
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no file or folder {path.absolute()}. Check the path.")
    names = [*catalogue(), "digits"]
    typed = source.lower()
    nearest = [name for name in names if name.replace("mnist", "") == typed] or get_close_matches(typed, names, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    raise InputError(f"No data set or file is named {source!r}. {hint}Give a path, or one of: {', '.join(names)}.")
