"""`pnw learn` against training again, and `pnw predict` on one image, each as a whole command.

    python scripts/benchmarks/learn.py bloodmnist --rounds 50

Lessons come from the val split, or else from the last 6,000 training images, which are held back. Each round teaches
ten: the model's mistakes, and others once those run out. The test split only reports.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from commands import pnw, show
from PIL import Image

import pnw_hpc
from pnw_hpc.data import read_split, splits_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    splits = [read_split(arguments.data, name) for name in ("train", "val") if name in splits_of(arguments.data, None)]
    images, labels = (np.concatenate([getattr(each, part) for each in splits]) for part in ("images", "labels"))
    known = np.arange(len(images)) < len(splits[0].images) - 6000 * (len(splits) == 1)
    with tempfile.TemporaryDirectory() as name:
        folder, run, rounds = Path(name), Path(name) / "run", []

        def saved(stem: str, rows: np.ndarray) -> Path:
            np.savez_compressed(folder / stem, train_images=images[rows], train_labels=labels[rows])
            return folder / f"{stem}.npz"

        first = pnw("train", saved("base", known) if len(splits) == 1 else arguments.data, "--out", run)
        for _ in range(arguments.rounds):
            rest = np.flatnonzero(~known)
            right = pnw_hpc.load(run).predict(images[rest]) == labels[rest]
            lesson = rest[right.argsort(kind="stable")[:10]]
            rounds.append(pnw("learn", run, saved("lesson", lesson)) | {"mistakes": min(int((~right).sum()), 10)})
            known[lesson] = True
        seconds = statistics.median(each["seconds"] for each in rounds if each["mistakes"] == 10)
        show("learn 10 mistakes", seconds=seconds, training_seconds=first["seconds"], ratio=first["seconds"] / seconds)
        everything = saved("everything", known)
        figures = {
            "mistakes": sum(each["mistakes"] for each in rounds),
            "errors": pnw("verify", run, everything)["errors"],
        }
        figures["accuracy"] = pnw("evaluate", run, arguments.data)["accuracy"]
        if arguments.rounds >= 10:
            pnw("train", everything, "--out", folder / "afresh")
            figures["accuracy_afresh"] = pnw("evaluate", folder / "afresh", arguments.data)["accuracy"]
        show(f"after {arguments.rounds} rounds", **figures)
        Image.fromarray(images[0]).save(folder / "one.png")
        times = [pnw("predict", run, folder / "one.png", "--csv", folder / "one.csv")["seconds"] for _ in range(5)]
        show("predict one image", seconds=statistics.median(times))


if __name__ == "__main__":
    main()
