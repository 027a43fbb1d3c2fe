"""Read a list of paths and labels, as a spreadsheet saves it."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pnw_hpc.data.folder import images_under
from pnw_hpc.data.sheet import PATH_HEADINGS, Row, headed, read_sheet
from pnw_hpc.data.stored import SPLIT_WORDS, SPLITS, UNSPLIT, Picture, PictureSplit, StoredSplits
from pnw_hpc.errors import InputError

LABEL_HEADINGS = (
    "label", "labels", "labelname", "class", "classname", "diagnosis", "dx", "category", "target", "labelid", "classid",
)  # fmt: skip
SPLIT_HEADINGS = ("split", "subset", "partition")
GROUPED_DIGITS = re.compile(r"-?[1-9][0-9]{0,2}([,.'\s][0-9]{3})+")


@dataclass(frozen=True)
class Columns:
    path: int
    label: int | None
    split: int | None
    count: int


def table_splits(path: Path, volumes: bool | None) -> StoredSplits:
    headings, path_column, rows = read_sheet(path)
    columns = _columns(path, headings, path_column, rows)
    by_split: dict[str, list[Row]] = {}
    for line, cells in rows:
        if any(cells[columns.count :]):
            raise InputError(
                f"Line {line} of {path} has more cells than there are columns. "
                "Put quotes around a cell that holds the separator."
            )
        cells += [""] * (columns.count - len(cells))
        split = UNSPLIT if columns.split is None else SPLIT_WORDS.get(word := cells[columns.split].lower())
        if split is None:
            raise InputError(f"Line {line} of {path} has the split {word!r}. Write train, val or test.")
        by_split.setdefault(split, []).append((line, cells))
    return {
        split: partial(_open_split, path, by_split[split], columns, volumes)
        for split in (*SPLITS, UNSPLIT)
        if split in by_split
    }


def _columns(path: Path, headings: list[str], path_column: int, rows: Sequence[Row]) -> Columns:
    count = len(headings or rows[0][1])
    values = [{cells[column].lower() for _, cells in rows if column < len(cells)} - {""} for column in range(count)]
    label, split = headed(headings, LABEL_HEADINGS), headed(headings, SPLIT_HEADINGS)
    plain = [heading.lower() for heading in headings]
    for column in (path_column, label, split):
        if headings and column is not None and plain[column] and plain.count(plain[column]) > 1:
            raise InputError(f"{path} has two columns headed {headings[column]}. Rename or remove one.")
    others = [column for column in range(count) if values[column] and column not in (path_column, label, split)]
    if split is None:
        split = next((column for column in others if "train" in map(SPLIT_WORDS.get, values[column])), None)
        others = [column for column in others if column != split]
    # Without headings, or with those of another language, the one column that is left holds the labels.
    if label is None and len(others) == 1 and headed(headings, PATH_HEADINGS) is None:
        label = others[0]
    return Columns(path_column, label, split, count)


def _open_split(table: Path, rows: Sequence[Row], columns: Columns, volumes: bool | None) -> PictureSplit:
    pictures = []
    for line, cells in rows:
        label = None if columns.label is None else cells[columns.label] or None
        if label and (GROUPED_DIGITS.fullmatch(label) or len(label.splitlines()) > 1):
            raise InputError(
                f"Line {line} of {table} has the label {label[:80]!r}, which is unclear. "
                "Write a name on one line, or a whole number with no separator for thousands."
            )
        name = cells[columns.path]
        pictures.append(Picture(name, _files(table, line, name, volumes), label))
    if columns.label is None:
        return PictureSplit(pictures, f"{table} does not say which column holds the labels. Head it label.")
    line = next((line for line, cells in rows if not cells[columns.label]), 0)
    return PictureSplit(pictures, f"Line {line} of {table} has no label. Label that image, or remove the line.")


def _files(table: Path, line: int, name: str, volumes: bool | None) -> tuple[Path, ...]:
    if not name:
        raise InputError(f"Line {line} of {table} has no path. Add it, or remove the line.")
    with_slashes = os.path.expanduser(name.replace("\\", "/").replace("\0", "?"))  # noqa: PTH111 (Path's may raise)
    for spelling in (name, *(unicodedata.normalize(form, with_slashes) for form in ("NFC", "NFD"))):
        path = table.parent / spelling
        if os.path.isfile(path):  # noqa: PTH113 (before Python 3.14, Path's raises on a name that is too long)
            return (path,)
        if os.path.isdir(path):  # noqa: PTH112
            images = images_under(path, volumes is not False)
            if len(images) != 1:
                raise InputError(
                    f"Line {line} of {table} names the folder {path}, which holds {len(images)} images. "
                    "Name one file, or a folder with one DICOM series."
                )
            return images[0]
    raise InputError(
        f"Line {line} of {table} names {name!r}, and there is no {table.parent / with_slashes}. "
        "Write paths from the list's own folder, or in full."
    )
