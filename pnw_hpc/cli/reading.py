"""Read the data that a saved model is to be used on."""

from argparse import Namespace

from pnw_hpc.data import Split, read_split
from pnw_hpc.store.model_file import SavedModel


def read_for(saved: SavedModel, arguments: Namespace, split: str, *, need_labels: bool = True) -> Split:
    """The images are prepared as the training images were."""
    return read_split(arguments.data, split, size=arguments.size, need_labels=need_labels, like=saved.model.preparation)
