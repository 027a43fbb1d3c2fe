"""The CSV file of predictions."""

import csv
from pathlib import Path

from pnw_hpc.web.architecture import EXPAT
from pnw_hpc.web.model import Prediction, Web


def write_predictions(path: Path, web: Web, prediction: Prediction) -> None:
    values, names = web.labels.tolist(), [*map(as_text, web.label_names)]
    columns = (each.tolist() for each in (prediction.label, prediction.votes, prediction.loss, prediction.scores))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["index", "label", "votes", "loss", "name", *(f"score_{value}" for value in values)])
        for index, (label, votes, loss, scores) in enumerate(zip(*columns, strict=True)):
            value, name = ("expat", "expat") if label == EXPAT else (values[label], names[label])
            writer.writerow([index, value, votes, f"{loss:.6g}", name, *(f"{each:.7g}" for each in scores)])


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    is_number = cell.removeprefix("-").isdecimal()
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) and not is_number else cell
