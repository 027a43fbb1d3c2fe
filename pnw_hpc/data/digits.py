"""scikit-learn's 1,797 8×8 digits, which need no download."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pnw_hpc.data.stored import SPLITS, StoredSplit, StoredSplits, array_split, in_memory

# The images of each digit are dealt out in this order, so that no random generator's release can move the split.
DEAL = ("train", "train", "test", "train", "train", "val", "train", "test", "train", "train")


def digits_splits() -> StoredSplits:
    return {split: partial(_open_split, split) for split in SPLITS}


def _open_split(split: str) -> StoredSplit:
    package = find_spec("sklearn")  # importing it would take a second
    assert package is not None
    table = np.loadtxt(Path(str(package.origin)).parent / "datasets/data/digits.csv.gz", np.uint8, delimiter=",")
    images, labels = table[:, :-1].reshape(-1, 8, 8), table[:, -1]
    chosen = np.empty(len(labels), dtype=np.bool)
    for digit in range(10):
        rows = np.flatnonzero(labels == digit)
        chosen[rows] = np.resize(DEAL, len(rows)) == split
    return array_split(in_memory(images[chosen], "digits"), in_memory(labels[chosen], "digits"), "scikit-learn")
