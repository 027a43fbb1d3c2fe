"""Read the data that a saved model is to be used on."""

from argparse import Namespace

from pnw_hpc.data import Split, read_split
from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.store.model_file import SavedModel


def read_for(model: SavedModel, arguments: Namespace, split: str, *, need_labels: bool = True) -> Split:
    """A MedMNIST name means the size that the model was trained at, unless --size says otherwise."""
    size = arguments.size or (model.settings.get("size") if arguments.data.lower() in catalogue() else None)
    return read_split(arguments.data, split, size=size, need_labels=need_labels)
