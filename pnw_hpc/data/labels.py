"""Check stored labels, and bring them to one whole number an image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.stored import StoredArray
from pnw_hpc.errors import InputError

CHEST_FINDINGS = 14


def load_labels(stored: StoredArray, count: int, *, multi_label: bool) -> NDArray[np.int64]:
    """The labels of count images: (count,). multi_label says that the catalogue knows the columns as findings."""
    if stored.dtype.kind not in "buif":
        raise InputError(
            f"{stored.where} holds {stored.dtype} values, but labels are whole numbers. "
            "Number them: np.unique(labels, return_inverse=True)[1]."
        )
    if len(stored.shape) not in (1, 2) or stored.shape[0] != count or 0 in stored.shape:
        raise InputError(
            f"{stored.where} has the shape {stored.shape}, but there are {count} images. "
            f"Save one label an image, with the shape ({count},) or ({count}, 1)."
        )
    values = np.concatenate(list(stored.blocks())).reshape(count, -1)  # (count, columns)
    columns = _whole_numbers(values, stored.where)
    return columns[:, 0] if columns.shape[1] == 1 else _from_columns(columns, stored.where, multi_label)


def _whole_numbers(values: NDArray[Any], where: str) -> NDArray[np.int64]:
    with np.errstate(invalid="ignore"):  # NaN and the like are caught by the comparison
        numbers = values.astype(np.int64)
    if (changed := numbers != values).any():
        row, column = np.argwhere(changed)[0]
        raise InputError(
            f"{where} holds {values[row, column]!s} in row {row}, but labels are whole numbers. "
            "Label that image, or remove it."
        )
    return numbers


def _from_columns(columns: NDArray[np.int64], where: str, multi_label: bool) -> NDArray[np.int64]:
    width = columns.shape[1]
    yes_or_no = columns.min() >= 0 and columns.max() <= 1
    one_hot = yes_or_no and (columns.sum(axis=1) == 1).all()
    labels: NDArray[np.int64]
    if width == CHEST_FINDINGS and yes_or_no and (multi_label or not one_hot):
        labels = columns[:, 0].copy()  # the first finding, as the paper takes
    elif width != CHEST_FINDINGS and one_hot:
        labels = columns.argmax(axis=1)
    else:
        doubt = "could be one-hot labels or ChestMNIST's findings" if one_hot else "are not one-hot labels"
        raise InputError(
            f"{where} has {width} columns, which {doubt}. "
            "Save one label an image: labels.argmax(axis=1) for the largest column, or labels[:, k] for finding k."
        )
    return labels
