"""Find the images and labels of each split among the named arrays of an .npz or HDF5 file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pnw_hpc.data.stored import SPLIT_WORDS, SPLITS, UNSPLIT, StoredArray, StoredSplit, StoredSplits, array_split
from pnw_hpc.errors import InputError

ROLES = {"images": "images", "x": "images", "labels": "labels", "y": "labels"}


def keyed_splits(path: Path, keys: Sequence[str], open_array: Callable[[str], StoredArray]) -> StoredSplits:
    """A key is a role, with or without a split: train_images, x_train, train/labels, images."""
    found: dict[tuple[str, str], str] = {}
    for key in keys:
        words = re.split(r"[-_/ ]", key.lower())
        roles = [ROLES[word] for word in words if word in ROLES]
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        if len(roles) == 1 and len(splits) == len(words) - 1 <= 1:
            first = found.setdefault((splits[0] if splits else UNSPLIT, roles[0]), key)
            if first != key:
                raise InputError(f"{path} has both {first} and {key}, which mean the same. Keep one of them.")

    def open_split(split: str) -> StoredSplit:
        labels = found.get((split, "labels"))
        belong = f"{path} under the key {'labels' if split == UNSPLIT else f'{split}_labels'}"
        return array_split(open_array(found[split, "images"]), open_array(labels) if labels else None, belong)

    names = [split for split in SPLITS if (split, "images") in found] or [UNSPLIT]
    if (names[0], "images") not in found:
        raise InputError(
            f"{path} has no train_images, val_images, test_images or images "
            f"(its keys: {', '.join(keys[:20]) or 'none'}). "
            "Save it with such keys, as np.savez(path, train_images=images, train_labels=labels) does."
        )
    return {split: partial(open_split, split) for split in names}
