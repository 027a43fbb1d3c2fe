"""Find the headings and rows of a list of images, among the titles and blanks that spreadsheets save."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pnw_hpc.data.formats import SUFFIXES, suffix_of
from pnw_hpc.data.limits import check_count
from pnw_hpc.data.stored import reading
from pnw_hpc.errors import InputError

PATH_HEADINGS = (
    "path", "filepath", "imagepath", "imgpath", "filename", "file", "imagefile", "imagename", "image", "img",
)  # fmt: skip
TOP_ROWS = 50  # titles and notes may come before the headings

type Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Start:
    headings: list[str]  # empty if there are none
    path_column: int
    first_line: int  # of the data
    has_columns: bool  # more than one


def read_sheet(path: Path) -> tuple[list[str], int, list[Row]]:
    """The headings if there are any, the column of paths, and the rows below."""
    with reading(path):
        content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig").rstrip("\x1a")  # DOS ended files with this
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} of {path} is not UTF-8 text. Save the list as CSV UTF-8.") from error
    starts = {mark: start for mark in "\t;,|" if (start := _find_start(_top_rows(text, mark)))}
    if not starts:
        raise InputError(f"{path} has no column of image paths. Save it as CSV UTF-8, headed path and label.")
    mark = max(starts, key=lambda mark: (starts[mark].has_columns, bool(starts[mark].headings)))
    start, rows, line = starts[mark], [], 0
    try:
        for line, cells in _rows(text, mark):
            if any("\n" in cell and mark in cell and _names_image(re.split(f"[\n{mark}]", cell)) for cell in cells):
                raise InputError(f"Line {line} of {path} opens a quote that takes in other rows. Close it.")
            if line >= start.first_line and cells != start.headings:  # lists that were joined repeat their headings
                rows.append((line, cells))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read from line {line} on ({error}). Close any open quote there.") from error
    if not rows:
        raise InputError(f"{path} lists no images. Add a row for each.")
    check_count(len(rows), path)
    return start.headings, start.path_column, rows


def headed(headings: Sequence[str], names: Sequence[str]) -> int | None:
    """The column with the earliest of these names, whatever its case, spaces and punctuation."""
    plain = [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]
    return next((plain.index(name) for name in names if name in plain), None)


def _rows(text: str, mark: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text + "\n\n\n", newline=None), delimiter=mark, skipinitialspace=True)
    line = 1
    for cells in reader:
        cells = [cell.strip().strip("\ufeff\u200b\0") for cell in cells]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:]) and not _names_image(cells)):
            yield line, cells
        line = reader.line_num + 1
    if cells:  # the blank lines that were added went into a cell
        raise csv.Error("a quote is not closed")


def _top_rows(text: str, mark: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # read_sheet reports it, if this is the separator
        rows.extend(itertools.islice(_rows(text, mark), TOP_ROWS))
    return rows


def _names_image(cells: Sequence[str]) -> bool:
    return any(suffix_of(cell.strip()) in SUFFIXES for cell in cells)


def _find_start(rows: Sequence[Row]) -> Start | None:
    for index, (line, cells) in enumerate(rows):
        filled = _filled(cells)
        column = next((column for column, cell in enumerate(cells) if _names_image([cell])), None)
        if column is not None:
            # Unknown headings are the row above, unless that is a title or could be a mistyped path.
            line_above, above = rows[index - 1] if index else (line, [])
            if _filled(above) < min(filled, 2):
                return Start([], column, line, filled > 1)
            if column < len(above) and re.search(r"[./\\]\S", above[column]):
                return Start([], column, line_above, filled > 1)
            return Start(above, column, line, filled > 1)
        column = headed(cells, PATH_HEADINGS)
        below = rows[index + 1][1] if index + 1 < len(rows) else []
        if column is not None and (_names_image(below) or headed(below, PATH_HEADINGS) is None):  # or it is a title
            return Start(cells, column, line + 1, filled > 1)
    return None


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
