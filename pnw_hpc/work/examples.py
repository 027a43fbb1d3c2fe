"""Labelled images as training sees them: audited, and with labels that count from 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data import Audit, audit
from pnw_hpc.network.stack import Indices


@dataclass(frozen=True)
class Examples:
    images: NDArray[Any]  # (N, *shape)
    given_labels: Indices  # (N,) as in the data
    audit: Audit
    label_values: Indices  # ascending
    label_names: tuple[str, ...]
    labels: Indices  # (N,) each image's ceiling label, as a place in `label_values`

    @classmethod
    def of(cls, images: NDArray[Any], labels: Indices, names: Mapping[int, str]) -> "Examples":
        found, values = audit(images, labels), np.unique(labels)
        label_names = tuple(names.get(value, str(value)) for value in values.tolist())
        return cls(images, labels, found, values, label_names, np.searchsorted(values, found.ceiling_labels))
