"""Turn what scikit-learn's users pass as X and y into the splits that the readers make."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, column_or_1d

from pnw_hpc.data import Preparation, Split, prepare_arrays
from pnw_hpc.data.labels import check_label_count, named_labels


def unwrapped(X: Any, y: Any = None) -> tuple[Any, Any]:
    """A medmnist data set object holds both."""
    if hasattr(X, "imgs") and hasattr(X, "labels"):
        return X.imgs, (X.labels[:, 0] if X.labels.shape[1] == 1 else X.labels) if y is None else y
    return X, y


def checked_labels(y: Any) -> NDArray[Any]:
    """(n,), or (n, findings) of zeros and ones."""
    y = np.asarray(y)
    if y.ndim != 2 or type_of_target(y) != "multilabel-indicator":
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
    labels: NDArray[Any] = y
    return labels


def as_split(X: NDArray[Any], y: NDArray[Any], like: Preparation | None) -> Split:
    check_consistent_length(X, y)
    images, preparation = prepare_arrays(X, like)
    known = dict(preparation.label_names)
    if y.ndim == 2:
        findings, titles = y.astype(np.int64), preparation.finding_names
        titles = titles or tuple(f"finding {column}" for column in range(y.shape[1]))
        preparation = replace(preparation, finding_names=titles)
        return Split("X", images, findings[:, 0], {}, preparation, findings=findings, finding_names=titles)
    if isinstance(y[0], str):
        named = named_labels(y.tolist(), known)
        values, names = named.values, dict(named.names)
    else:
        values, names = y.astype(np.int64), {}
    names = {value: str(value) for value in np.unique(values).tolist()} | names | known
    check_label_count(len(names), "y")
    return Split("X", images, values, names, replace(preparation, label_names=names))
