"""scikit-learn's 1,797 8×8 digits, which need no download."""

from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.stored import StoredArray, StoredSplit, StoredSplits

# The images of each digit are dealt out in this order, so that no random generator's release can move the split.
DEAL = ("train", "train", "test", "train", "train", "val", "train", "test", "train", "train")


def digits_splits() -> StoredSplits:
    return {split: partial(_open_split, split) for split in ("train", "val", "test")}


def _open_split(split: str) -> StoredSplit:
    from sklearn.datasets import load_digits

    digits = load_digits()
    chosen = np.empty(len(digits.target), dtype=np.bool)
    for digit in range(10):
        rows = np.flatnonzero(digits.target == digit)
        chosen[rows] = np.resize(DEAL, len(rows)) == split
    return StoredSplit(_array(digits.images[chosen]), _array(digits.target[chosen]), "scikit-learn")


def _array(values: NDArray[Any]) -> StoredArray:
    return StoredArray("digits", values.shape, values.dtype, partial(BytesIO, values.tobytes()))
