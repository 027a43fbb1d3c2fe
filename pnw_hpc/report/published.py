"""Test scores from the MedMNIST v2 benchmark (Yang et al., Scientific Data 10, 41, 2023), at size 28."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.data.sources import Source

SIZE = 28
METHODS = ("ResNet-18", "auto-sklearn", "AutoKeras", "Google AutoML Vision")
SCORES = {  # (AUC, accuracy) of each method in turn
    "breastmnist": [(0.901, 0.863), (0.836, 0.803), (0.871, 0.831), (0.919, 0.861)],
    "pneumoniamnist": [(0.944, 0.854), (0.942, 0.855), (0.947, 0.878), (0.991, 0.946)],
    "bloodmnist": [(0.998, 0.958), (0.984, 0.878), (0.998, 0.961), (0.998, 0.966)],
    "vesselmnist3d": [(0.874, 0.877), (0.910, 0.915), (0.773, 0.894)],
}


class Published(NamedTuple):
    method: str
    auc: float
    accuracy: float


def published_for(source: Source, split: str, image_shape: tuple[int, ...]) -> list[Published]:
    """Empty unless these are the very images that the benchmark scored."""
    if source.name not in SCORES or not source.medmnist or split != "test" or image_shape[0] != SIZE:
        return []
    if source.address not in catalogue():  # any file can be given an official name
        with Path(source.address).open("rb") as file:
            md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if md5 != source.medmnist.file(SIZE).md5:
            return []
    return [Published(method, *pair) for method, pair in zip(METHODS, SCORES[source.name], strict=False)]
