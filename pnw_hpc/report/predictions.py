"""CSV files of predictions: our own, and MedMNIST's result file."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pnw_hpc.report.scores import Scores
from pnw_hpc.store.model import Model
from pnw_hpc.web.architecture import EXPAT
from pnw_hpc.work.classifier import Classifier, Prediction


def write_predictions(path: Path, model: Model, predictions: Sequence[Prediction], files: Sequence[str] | None) -> None:
    """The first columns are those of the first task. Each finding then has its own."""
    task, first = model.tasks[0], predictions[0]
    columns: list[tuple[str, Any]] = [
        ("index", range(len(first.label))),
        ("label", label_texts(task, first, model.labels_are_names)),
        ("votes", first.votes.tolist()),
        ("loss", _rounded(first.loss)),
    ]
    if not model.labels_are_names and not model.finding_names:
        columns.append(("name", label_texts(task, first, named=True)))
    if files is not None:
        columns.append(("file", map(as_text, files)))
    if model.finding_names:
        for name, own, prediction in zip(model.finding_names, model.tasks, predictions, strict=True):
            columns += [
                (as_text(name), label_texts(own, prediction)),
                (f"score_{name}", _rounded(prediction.scores[:, -1])),
            ]
    else:
        columns += [
            (f"score_{name}", _rounded(each)) for name, each in zip(task.label_names, first.scores.T, strict=True)
        ]
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(name for name, _ in columns)
        writer.writerows(zip(*(cells for _, cells in columns), strict=True))


def label_texts(task: Classifier, prediction: Prediction, named: bool = False) -> list[str]:
    texts = [as_text(name) for name in task.label_names] if named else [str(value) for value in task.labels.tolist()]
    return ["expat" if place == EXPAT else texts[place] for place in prediction.label.tolist()]


def write_result_file(
    folder: Path, stem: str, run: str, model: Model, predictions: Sequence[Prediction], scores: Scores
) -> Path:
    """`stem` is like bloodmnist_64_test. A row is an index, and then a score for each label or finding."""
    path = folder / f"{stem}_[AUC]{scores.auc or 0:.3f}_[ACC]{scores.accuracy:.3f}@{run}.csv"
    table = (
        np.stack([each.scores[:, -1] for each in predictions], axis=1) if model.finding_names else predictions[0].scores
    )
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([index, *row] for index, row in enumerate(table.tolist()))
    return path


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    is_number = cell.removeprefix("-").isdecimal()
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) and not is_number else cell


def _rounded(values: Any) -> Any:
    return (f"{value:.7g}" for value in values.tolist())
