"""What a trained classifier of either method offers, and the batches of features that it is shown."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from pnw_hpc.backend import CPU, Array, Device
from pnw_hpc.features import Feature
from pnw_hpc.network.stack import Indices

type Known = Callable[[Feature, slice], NDArray[np.uint8] | None]  # a feature's values for some images, if at hand

FEWEST_INPUTS, MOST_INPUTS = 1 << 14, 1 << 25  # values in a batch, however large its images are
# Rounding differs with the batch's size. scikit-learn allows 1e-7 of that on a table, which takes float64.
MOST_COLUMNS = 32


@dataclass(frozen=True)
class Batch:
    rows: slice
    images: NDArray[Any]
    values: Mapping[str, Array]  # by feature: (n, D) floats, on the device


@dataclass(frozen=True)
class Prediction:
    label: Indices  # (n,) a place in `labels`, or EXPAT
    votes: Indices  # (n,)
    loss: NDArray[np.float64]  # (n,)
    scores: NDArray[np.float64]  # (n, labels); each row sums to 1, and is largest at the label

    @staticmethod
    def joined(parts: Sequence["Prediction"]) -> "Prediction":
        return type(parts[0])(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Tally:
    """The recount of some rows."""

    label: Indices  # what the classifier says
    margin: NDArray[np.float64]  # how far each row is from going wrong


@dataclass(frozen=True)
class Classifier(ABC):
    labels: Indices  # the data's label values, ascending
    label_names: tuple[str, ...]
    temperature: float  # scores are raised to 1 / temperature, which calibrates them and changes no label

    @property
    @abstractmethod
    def features(self) -> Mapping[str, Feature]: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """About how many values it computes for an image."""

    @abstractmethod
    def weights(self) -> Iterator[NDArray[Any]]:
        """In the order of the checksum."""

    @abstractmethod
    def answer(self, batch: Batch) -> Prediction: ...

    @abstractmethod
    def tally(self, batch: Batch, labels: Indices) -> Tally:
        """`labels` are places."""

    def predict(self, images: NDArray[Any], device: Device = CPU) -> Prediction:
        return Prediction.joined(map_batches([self], images, self.answer, device))

    def places_of(self, values: Indices) -> Indices:
        """Each label value's place in `labels`. A value that it never saw gets a place past the end."""
        places = np.searchsorted(self.labels, values)
        return np.where(self.labels.take(places, mode="clip") == values, places, len(self.labels))


def tempered(scores: Array, temperature: float) -> Array:
    """(n, labels), positive -> the same, summing to 1."""
    powers = (scores / scores.max(axis=1, keepdims=True)) ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)


def map_batches[Result](
    classifiers: Sequence[Classifier],
    images: NDArray[Any],
    function: Callable[[Batch], Result],
    device: Device = CPU,
    cores: int = 1,
    known: Known = lambda feature, rows: None,
) -> list[Result]:
    """Each feature of a batch is computed once, for all the classifiers."""
    xp = device.activate()
    features = {name: (each, each.on(xp)) for classifier in classifiers for name, each in classifier.features.items()}
    pixels = math.prod(images.shape[1:])
    step = max(2 * device.chunk // max(pixels, *(classifier.width for classifier in classifiers)), 256)
    step = max(min(step, MOST_INPUTS // pixels), 1)
    if device.kind == "cpu":  # so that every core gets a batch, unless they would be tiny
        step = min(step, max(math.ceil(len(images) / cores), FEWEST_INPUTS // pixels))
    precision = np.float64 if images.ndim == 2 and pixels <= MOST_COLUMNS else np.float32

    def one(start: int) -> Result:
        rows = slice(start, min(start + step, len(images)))
        batch, values = xp.asarray(images[rows]), {}
        for name, (feature, on_device) in features.items():
            found = known(feature, rows)
            found = on_device.apply(batch) if found is None else xp.asarray(found)
            values[name] = found.astype(precision).reshape(len(batch), -1)
        return function(Batch(rows, images[rows], values))

    starts = range(0, len(images), step)
    if device.kind == "gpu":
        return list(map(one, starts))
    # BLAS's own threads would not share out the work between products, and on a busy machine they wait for each other.
    with _blas().limit(limits=1), ThreadPoolExecutor(cores) as pool:
        return list((map if min(cores, len(starts)) == 1 else pool.map)(one, starts))


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
