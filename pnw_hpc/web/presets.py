"""The architectures of Table 1 in Deng, Error-free Training for MedMNIST Datasets."""

from typing import NamedTuple

from pnw_hpc.errors import InputError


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

AT_SIZE_28 = ("chestmnist", "octmnist", "tissuemnist")  # the paper reduces every other 2D set from size 64


def paper_preset(name: str, shape: tuple[int, ...]) -> Preset:
    """At size 64, a 2D set gets the paper's 64→32→30 reduction. Other images are taken as they are."""
    if name not in PAPER:
        raise InputError(
            f"--preset paper is for the 18 MedMNIST sets, and {name} is not one of them. "
            "Leave it out, or give --arch and --hidden."
        )
    preset = PAPER[name]
    if shape[:2] != (64, 64) or name.endswith("3d") or name in AT_SIZE_28:
        return preset
    return preset._replace(features=tuple(f"reduced-{each}".removesuffix("-pixels") for each in preset.features))
