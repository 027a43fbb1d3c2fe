"""Bring values of any type and range to bytes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.preparation import Preparation
from pnw_hpc.errors import InputError

type Range = tuple[tuple[float, ...], tuple[float, ...]]  # as Preparation's low and high

UNSCALED: Range = ((0.0,), (255.0,))
NARROWEST = 1 / 32  # values from 0 to 1 that span less would keep under 8 shades, were they only multiplied by 255
CHUNK = 1 << 20  # values at a time, so that a large volume is never held as float64


def check_finite(values: NDArray[Any], where: object, first_row: int | None = None) -> None:
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        place = np.unravel_index(finite.argmin(), values.shape)
        row = "" if first_row is None else f" in row {first_row + place[0]}"
        raise InputError(
            f"{where} holds {'NaN' if np.isnan(values[place]) else 'infinity'}{row}. "
            "Replace such values with numbers, as np.nan_to_num does."
        )


def choose_range(blocks: Iterable[NDArray[Any]]) -> Range:
    """The range for training blocks (n, ...) that are not 8-bit. Each column of flat rows gets its own."""
    low, high, are_bytes, flat = np.array([np.inf]), np.array([-np.inf]), True, False
    for block in blocks:
        flat = block.ndim == 2
        low = np.minimum(low, block.min(axis=0 if flat else None))
        high = np.maximum(high, block.max(axis=0 if flat else None))
        are_bytes = are_bytes and low.min() >= 0 and high.max() <= 255 and _are_whole(block)
    if are_bytes:
        return UNSCALED
    if not flat and low[0] >= 0 and high[0] <= 1 and not 0 < high[0] - low[0] < NARROWEST:
        return (0.0,), (1.0,)  # so that x / 255 comes back as x
    return tuple(map(float, low)), tuple(map(float, high))


def as_bytes(block: NDArray[Any], preparation: Preparation, *, stretch: bool = False) -> NDArray[np.uint8]:
    """Scale finite images (n, ...), and clip what lies outside the range.

    A model of 8-bit images has no range. With `stretch`, an image on no known scale then spans 0 to 255.
    """
    flat = block.ndim == 2
    if block.dtype == np.uint8 and not (flat and preparation.low):
        return block
    rows = block.reshape(len(block), -1)
    if preparation.low or flat:
        low, high = map(np.array, (preparation.low, preparation.high) if preparation.low else UNSCALED)
    else:
        low, high = _own_ranges(rows, stretch)
    with np.errstate(over="ignore"):
        shrink = np.where(np.isfinite(high - low), 1.0, 0.5)  # the span of two floats may be too large for a float
    span = np.where(high > low, high * shrink - low * shrink, 1.0)
    pixels = np.empty(rows.shape, np.uint8)
    step = rows.shape[1] if flat else CHUNK
    for start in range(0, rows.shape[1], step):
        values = rows[:, start : start + step].astype(np.float64)
        values.clip(low, high, out=values)
        values *= shrink
        values -= low * shrink
        values /= span
        values *= 255
        pixels[:, start : start + step] = np.rint(values, out=values)
    return pixels.reshape(block.shape)


def _own_ranges(rows: NDArray[Any], stretch: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each of the rows (n, pixels), the scale that its type and values suggest: (n, 1) twice."""
    least, most = (end(axis=1, keepdims=True).astype(np.float64) for end in (rows.min, rows.max))
    high = np.full(most.shape, 255.0)
    if rows.dtype.kind in "fb":
        high[most <= 1] = 1
    elif rows.dtype.kind == "u" and rows.dtype.itemsize == 2 and not stretch:
        high[most >= 4096] = 65535  # below that it may be a 12-bit scan, which would come out black
        stretch = True
    unknown = stretch & ((least < 0) | (most > high))
    return np.where(unknown, least, 0.0), np.where(unknown, most, high)


def _are_whole(block: NDArray[Any]) -> bool:
    return block.dtype.kind != "f" or bool((block == np.rint(block)).all())
