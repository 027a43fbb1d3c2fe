"""CSV files of predictions: our own, and MedMNIST's result file."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.fuzzy.model import Explained
from pnw_hpc.report.scores import Scores
from pnw_hpc.store.model import Model
from pnw_hpc.web.architecture import EXPAT
from pnw_hpc.work.classifier import Classifier, Prediction

FORMULA = re.compile(r" *[-=+@\t\r\n\uff0d\uff1d\uff0b\uff20]")  # the last four are the full-width forms
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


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
    if isinstance(first, Explained):
        for rank, (rows, firing) in enumerate(zip(first.rule_rows.T, first.rule_firing.T, strict=True), start=1):
            named = [row if row >= 0 else "" for row in rows.tolist()]
            columns += [(f"rule{rank}_row", named), (f"rule{rank}_firing", _rounded(firing))]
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
    if model.finding_names:
        table = np.stack([each.scores[:, -1] for each in predictions], axis=1)
    else:
        table = _in_official_order(stem.split("_")[0], model.tasks[0], predictions[0].scores)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([index, *row] for index, row in enumerate(table.tolist()))
    return path


def _in_official_order(flag: str, task: Classifier, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The evaluator takes a column's number for its label, but a model may lack labels, or number them otherwise."""
    if flag not in catalogue():
        return scores
    official = catalogue()[flag].label_names
    column_of = {text: value for value, name in official.items() for text in (str(value), name)}
    if not column_of.keys() >= set(task.label_names):  # any file can be given an official name
        return scores
    table = np.zeros((len(scores), len(official)))
    table[:, [column_of[name] for name in task.label_names]] = scores
    return table


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def _rounded(values: Any) -> Any:
    return (f"{value:.7g}" for value in values.tolist())
