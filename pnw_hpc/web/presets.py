"""The architectures of Table 1 in Deng, Error-free Training for MedMNIST Datasets."""

from typing import NamedTuple


class Preset(NamedTuple):
    architecture: str
    hidden: int
    features: tuple[str, ...] = ("pixels",)


CHANNELS = ("red", "green", "blue")

PAPER = {
    "breastmnist": Preset("1-1-3", 125),
    "chestmnist": Preset("1-16-16", 166),
    "octmnist": Preset("2-10-20", 116),
    "organamnist": Preset("2-4-4", 256),
    "organcmnist": Preset("1-1-2", 125),
    "organsmnist": Preset("1-2-2", 125),
    "pneumoniamnist": Preset("1-1-3", 125),
    "tissuemnist": Preset("1-16-16", 125),
    "bloodmnist": Preset("2-3-6", 116),
    "dermamnist": Preset("1-3-4", 256),
    "pathmnist": Preset("3-6-18", 188, CHANNELS),
    "retinamnist": Preset("1-1-3", 116, CHANNELS),
    "adrenalmnist3d": Preset("1-1-3", 125),
    "fracturemnist3d": Preset("1-1-3", 125),
    "nodulemnist3d": Preset("1-1-3", 116),
    "organmnist3d": Preset("1-1-3", 116),
    "synapsemnist3d": Preset("1-1-3", 125),
    "vesselmnist3d": Preset("1-1-3", 125),
}
