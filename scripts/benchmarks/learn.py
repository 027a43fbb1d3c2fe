"""`pnw learn` against training again, and `pnw predict` on one image, each as a whole command.

    python scripts/benchmarks/learn.py bloodmnist --rounds 50

The last 4,000 training images (a third, if that is fewer) are held back. Each round teaches ten of them: the model's
mistakes, and others once those run out. The test split only reports.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from commands import pnw, show
from PIL import Image

import pnw_hpc
from pnw_hpc.data import read_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    split = read_split(arguments.data, "train")
    images, labels = split.images, split.labels
    known = np.arange(len(images)) < len(images) - min(4000, len(images) // 3)
    with tempfile.TemporaryDirectory() as name:
        folder, run, rounds = Path(name), Path(name) / "run", []

        def saved(stem: str, rows: np.ndarray) -> Path:
            np.savez_compressed(folder / stem, train_images=images[rows], train_labels=labels[rows])
            return folder / f"{stem}.npz"

        first = pnw("train", saved("base", known), "--out", run)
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
