"""Read a list of paths and labels, as a spreadsheet saves it."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pnw_hpc.data.folder import images_under
from pnw_hpc.data.formats import SUFFIXES, suffix_of
from pnw_hpc.data.limits import check_count
from pnw_hpc.data.stored import SPLIT_WORDS, SPLITS, UNSPLIT, Picture, PictureSplit, StoredSplits, reading
from pnw_hpc.errors import InputError

# Headings without case, spaces or punctuation. Where a list has several of a kind, the earlier one wins.
PATH_HEADINGS = (
    "path",
    "filepath",
    "imagepath",
    "imgpath",
    "filename",
    "file",
    "imagefile",
    "imagename",
    "image",
    "img",
)
LABEL_HEADINGS = ("label", "labels", "labelname", "class", "classname", "diagnosis", "category", "target")
SPLIT_HEADINGS = ("split", "subset", "partition")
TOP_ROWS = 50  # titles and notes may come before the headings

type Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Columns:
    path: int
    label: int | None
    split: int | None
    count: int


def table_splits(path: Path, volumes: bool | None) -> StoredSplits:
    headings, path_column, rows = _read_table(path)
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


def _read_table(path: Path) -> tuple[list[str], int, list[Row]]:
    """The headings if there are any, the column of paths, and the rows below."""
    with reading(path):
        content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} of {path} is not UTF-8 text. Save the list as CSV UTF-8.") from error
    starts = {
        mark: start
        for mark in "\t;,|"
        if (start := _find_start(list(itertools.islice(_rows(text, mark, path, strict=False), TOP_ROWS))))
    }
    if not starts:
        raise InputError(
            f"{path} has no column of image paths. Save it as CSV UTF-8, with the headings path and label."
        )
    # The separator is the one that finds headings, and then the one that finds more than one column.
    mark = max(starts, key=lambda mark: (bool(starts[mark][0]), starts[mark][3] > 1))
    headings, column, first, _ = starts[mark]
    # Lists that were joined repeat their headings.
    rows = [
        (line, cells) for line, cells in _rows(text, mark, path, strict=True) if line >= first and cells != headings
    ]
    if not rows:
        raise InputError(f"{path} lists no images. Add a row for each.")
    check_count(len(rows), path)
    return headings, column, rows


def _rows(text: str, mark: str, path: Path, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text.rstrip("\x1a"), newline=""), delimiter=mark, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip().strip("\ufeff\u200b") for cell in cells]
            if strict and any(
                mark in cell and re.search("[\r\n]", cell) and _names_image(cell.split(mark)) for cell in cells
            ):
                raise csv.Error("a quote is not closed")
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:]) and not _names_image(cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"Line {line} of {path} cannot be read ({error}). Mend it, or save the list again."
            ) from error


def _names_image(cells: Sequence[str]) -> bool:
    return any(suffix_of(part.strip()) in SUFFIXES for cell in cells for part in cell.splitlines())


def _find_start(rows: Sequence[Row]) -> tuple[list[str], int, int, int] | None:
    """The headings, the column of paths, the first line of data, and how many cells it fills."""
    for index, (line, cells) in enumerate(rows):
        filled = sum(map(bool, cells))
        column = _headed(cells, PATH_HEADINGS)
        below = rows[index + 1][1] if index + 1 < len(rows) else []
        if column is not None and not _names_image(cells) and _headed(below, PATH_HEADINGS[:5]) is None:
            return cells, column, line + 1, filled
        column = next((column for column, cell in enumerate(cells) if _names_image([cell])), None)
        if column is not None:
            # Unknown headings are the row above, unless that is a title or could be a mistyped path.
            line_above, above = rows[index - 1] if index else (line, [])
            if column < len(above) and re.search(r"[./\\]\S", above[column]) and sum(map(bool, above)) >= filled:
                return [], column, line_above, filled
            return above if sum(map(bool, above)) >= min(filled, 2) else [], column, line, filled
    return None


def _headed(headings: Sequence[str], names: Sequence[str]) -> int | None:
    plain = [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]
    return next((plain.index(name) for name in names if name in plain), None)


def _columns(path: Path, headings: list[str], path_column: int, rows: Sequence[Row]) -> Columns:
    count = len(headings or rows[0][1])
    values = [{cells[column].lower() for _, cells in rows if column < len(cells)} - {""} for column in range(count)]
    label, split = _headed(headings, LABEL_HEADINGS), _headed(headings, SPLIT_HEADINGS)
    for column in (path_column, label, split):
        if (
            column is not None
            and [heading.lower() for heading in headings].count(headings[column].lower() if headings else "") > 1
            and headings[column]
        ):
            raise InputError(f"{path} has two columns headed {headings[column]}. Rename or remove one.")
    others = [column for column in range(count) if values[column] and column not in (path_column, label, split)]
    if split is None:
        split = next((column for column in others if "train" in map(SPLIT_WORDS.get, values[column])), None)
        others = [column for column in others if column != split]
    if label is None and len(others) == 1 and (not headings or headings[others[0]].lower() not in ("", "id", "index")):
        label = others[0]
    return Columns(path_column, label, split, count)


def _open_split(table: Path, rows: Sequence[Row], columns: Columns, volumes: bool | None) -> PictureSplit:
    pictures = []
    for line, cells in rows:
        label = None if columns.label is None else cells[columns.label] or None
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
