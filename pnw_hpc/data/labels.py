"""Check stored labels, and bring them to one whole number an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.limits import MOST_LABELS, allocate
from pnw_hpc.data.names import number_names
from pnw_hpc.data.stored import StoredArray, reading
from pnw_hpc.errors import InputError

CHEST_FINDINGS = 14


@dataclass(frozen=True)
class Labels:
    values: NDArray[np.int64]  # (N,)
    names: Mapping[int, str] = field(default_factory=dict)
    findings: NDArray[np.int64] | None = None  # (N, M)


def named_labels(names: Sequence[str], known: Mapping[int, str]) -> Labels:
    values = number_names(dict.fromkeys(names), known)
    as_typed = {value: name for name, value in reversed(values.items())}  # the first spelling wins
    return Labels(np.array([values[name] for name in names], np.int64), as_typed)


def array_labels(parts: Sequence[tuple[StoredArray, int]], known: Mapping[int, str], findings: int | None) -> Labels:
    """The labels of parts, each with its count of images. `findings` is their number, where that is known."""
    tables = [_load(stored, count) for stored, count in parts]
    where = parts[0][0].where
    if len({(table.shape[1], table.dtype.kind == "U") for table in tables}) > 1:
        raise InputError(f"The labels of {where} have another form than those of a later split. Save all alike.")
    table = np.concatenate(tables)
    if table.dtype.kind == "U":
        return named_labels(table[:, 0].tolist(), known)
    return Labels(table[:, 0]) if table.shape[1] == 1 else _from_columns(table, where, findings)


def check_label_count(count: int, where: object) -> None:
    if count > MOST_LABELS:
        raise InputError(
            f"{where} has {count:,} different labels, and the limit is {MOST_LABELS:,}. "
            "Check that they are labels, and not the images' own names or numbers."
        )


def _load(stored: StoredArray, count: int) -> NDArray[Any]:
    """(count, columns) of int64, or (count, 1) of text."""
    is_text = stored.dtype.kind in "USO"
    if not is_text and stored.dtype.kind not in "buif":
        raise InputError(f"{stored.where} holds {stored.dtype} values. Save labels as whole numbers or as text.")
    columns = stored.shape[1] if len(stored.shape) == 2 else 1
    if len(stored.shape) not in (1, 2) or stored.shape[0] != count or columns == 0 or (is_text and columns > 1):
        raise InputError(
            f"{stored.where} has the shape {stored.shape}, but there are {count} images. "
            f"Save one label an image, with the shape ({count},) or ({count}, 1)."
        )
    check_label_count(columns, stored.where)
    table = allocate((count, columns), stored.dtype if is_text else np.int64, stored.where)
    start = 0
    for block in stored.blocks():
        rows = block.reshape(-1, columns)
        table[start : start + len(rows)] = rows if is_text else _whole_numbers(rows, stored.where, start)
        start += len(rows)
    return _text(table, stored.where) if is_text else table


def _text(table: NDArray[Any], where: str) -> NDArray[np.str_]:
    with reading(where):
        if table.dtype.kind == "U":  # through UTF-32, which refuses what is not a character
            table.astype(table.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
        names = table if table.dtype.kind == "U" else np.strings.decode(table.astype(np.bytes_), "utf-8")
    if (blank := np.strings.strip(names) == "").any():
        raise InputError(f"{where} has an empty label in row {blank.argmax()}. Label that image, or remove it.")
    return names


def _whole_numbers(values: NDArray[Any], where: str, first_row: int) -> NDArray[np.int64]:
    with np.errstate(invalid="ignore"):  # NaN and the like are caught by the comparison
        numbers = values.astype(np.int64)
    if (changed := numbers != values).any():
        row, column = np.argwhere(changed)[0]
        raise InputError(
            f"{where} holds {values[row, column]!s} in row {first_row + row}, but labels are whole numbers or text. "
            "Label that image, or remove it."
        )
    return numbers


def _from_columns(columns: NDArray[np.int64], where: str, findings: int | None) -> Labels:
    width = columns.shape[1]
    yes_or_no = columns.min() >= 0 and columns.max() <= 1
    one_hot = yes_or_no and (columns.sum(axis=1) == 1).all()
    if yes_or_no and (width == findings or not one_hot):
        return Labels(columns[:, 0].copy(), findings=columns)  # the first finding, as the paper takes
    if one_hot and (width != CHEST_FINDINGS or findings is not None):
        return Labels(columns.argmax(axis=1))
    doubt = (
        "could be one-hot labels or ChestMNIST's findings"
        if one_hot
        else "are not one-hot labels or findings of 0 and 1"
    )
    raise InputError(
        f"{where} has {width} columns, which {doubt}. "
        "Save one label an image: labels.argmax(axis=1) for the largest column, or labels[:, k] for finding k."
    )
