"""A model as users get it: how images are prepared, and a classifier for each task."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import CPU, Device
from pnw_hpc.data import Preparation
from pnw_hpc.errors import InputError
from pnw_hpc.features import Feature, describe
from pnw_hpc.work.classifier import Batch, Classifier, Known, Prediction, map_batches


@dataclass(frozen=True)
class Model:
    preparation: Preparation
    tasks: tuple[Classifier, ...]
    finding_names: tuple[str, ...] = ()  # one for each task, where there are several
    labels_are_names: bool = False  # the data gave names, so the label values are only the model's own numbering

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.preparation.shape

    @property
    def features(self) -> dict[str, Feature]:
        return {name: feature for task in self.tasks for name, feature in task.features.items()}

    def weights_sha256(self) -> str:
        digest, features = hashlib.sha256(), self.features
        parameters = (value for name in sorted(features) for _, value in sorted(features[name].parameters.items()))
        for array in (*(layer for task in self.tasks for layer in task.weights()), *parameters):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def predict(
        self, images: NDArray[Any], device: Device = CPU, cores: int = 1, known: Known = lambda feature, rows: None
    ) -> list[Prediction]:
        """One prediction for each task."""

        def answers(batch: Batch) -> list[Prediction]:
            return [task.answer(batch) for task in self.tasks]

        self.check(images)
        batches = map_batches(self.tasks, images, answers, device, cores, known)
        return [Prediction.joined(parts) for parts in zip(*batches, strict=True)]

    def check(self, images: NDArray[Any]) -> None:
        if images.shape[1:] != self.image_shape:
            raise InputError(
                f"The model takes {describe(self.image_shape)} images, and these are {describe(images.shape[1:])}. "
                "Use the kind of data that it was trained on."
            )
