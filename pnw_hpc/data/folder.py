"""List the images of a folder: one subfolder a label, with or without train, val and test above them."""

import os
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from pnw_hpc.data.dicom import group_series
from pnw_hpc.data.formats import format_of
from pnw_hpc.data.limits import check_count
from pnw_hpc.data.names import natural_order
from pnw_hpc.data.stored import SPLIT_WORDS, SPLITS, UNSPLIT, Picture, PictureSplit, StoredSplits, reading
from pnw_hpc.errors import InputError

SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def folder_splits(root: Path, volumes: bool | None) -> StoredSplits:
    """`volumes` says whether DICOM series are joined. If None, those are that have a folder below their label's."""
    loose, folders = _entries(root)
    folders = [folder for folder in folders if next(_walk(folder, (root,)), None)]
    splits = {folder: SPLIT_WORDS.get(folder.name.lower()) for folder in folders}
    others = [*(folder for folder in folders if not splits[folder]), *loose]
    # "valid" and "invalid", or "test" and "control", are labels.
    if not folders or (others and "train" not in splits.values()):
        return {UNSPLIT: partial(_open_split, root, [root], volumes)}
    if others:
        raise InputError(
            f"{others[0]} lies beside the train folder, so it belongs to no split. Move it into one, or away."
        )
    return {
        split: partial(_open_split, root, [folder for folder in folders if splits[folder] == split], volumes)
        for split in SPLITS
        if split in splits.values()
    }


def file_splits(path: Path) -> StoredSplits:
    no_labels = (
        f"{path} has no label, and this needs one. Put it in a folder named for its label, and give the folder above."
    )
    return {UNSPLIT: lambda: PictureSplit([Picture(_as_text(path.name), (path,), None)], no_labels)}


def images_under(folder: Path, volumes: bool) -> list[tuple[Path, ...]]:
    """The files of each image in a folder and below it."""
    return [paths for files in _walk(folder, ()) for paths in _images(files, volumes)]


def _open_split(root: Path, tops: Sequence[Path], volumes: bool | None) -> PictureSplit:
    pictures: list[Picture] = []
    for top in tops:
        for files in _walk(top, ()):
            below, inside = files[0].parent.relative_to(top).parts, files[0].parent.relative_to(root).parts
            label = _as_text(below[0]) if below else None
            images = _images(files, len(below) > 1 if volumes is None else volumes)
            for paths in images:
                # A series that fills its folder goes by the folder's name.
                name = "/".join(inside if len(images) == 1 < len(paths) else (*inside, paths[0].name)) or root.name
                pictures.append(Picture(_as_text(name), paths, label))
            check_count(len(pictures), root)
    unlabelled = next((picture.paths[0] for picture in pictures if picture.label is None), root)
    return PictureSplit(
        pictures,
        f"{unlabelled} has no label, and this needs one. Put each image in a subfolder named for its label, "
        "or give a CSV list of paths and labels.",
    )


def _images(files: Sequence[Path], volumes: bool) -> list[tuple[Path, ...]]:
    slices = {path: None for path in files if volumes and format_of(path) == "dicom"}
    with warnings.catch_warnings(action="ignore"):  # pydicom remarks on every odd tag
        series = group_series(list(slices)) if slices else []
    return series + [(path,) for path in files if path not in slices]


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[list[Path]]:
    """The image files of each folder that has some. Links are followed, except back to a folder above."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):
        return
    files, folders = _entries(folder)
    if files:
        yield files
    for inner in folders:
        yield from _walk(inner, (*above, real))


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The image files and the subfolders, each sorted."""
    files, folders = [], []
    with reading(folder), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
            if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
                continue
            path = folder / entry.name
            if entry.is_dir():
                folders.append(path)
            elif entry.is_symlink() and not path.exists():
                raise InputError(f"{path} is a link to nothing. Mend it, or remove it.")
            elif entry.is_file() and format_of(path):
                files.append(path)
    return files, folders


def _as_text(name: str) -> str:
    """A name on disk may hold bytes that are not UTF-8, which no report could print."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
