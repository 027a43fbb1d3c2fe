"""Every command and Python method on tiny, usual and large inputs, each beside its limit, as one Markdown table.

    python scripts/benchmarks/corners.py MNIST [--only CASE ...]

The inputs are made from MNIST, on which no setting was chosen. limits.py says what a limit is.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from commands import more_images, pnw
from limits import Limits

import pnw_hpc
from pnw_hpc.data import read_split

type Data = tuple[np.ndarray, np.ndarray]

LESSON = 10  # mistakes


def numbers(digits: Data, places: int, count: int) -> Data:
    """Digits side by side, labelled with the number that they spell."""
    rows = np.random.default_rng(0).integers(len(digits[0]), size=(places, count))
    return np.concatenate(digits[0][rows], axis=2), 10 ** np.arange(places) @ digits[1][rows]


def volumes(digits: Data, count: int) -> Data:
    """A digit of 56×56 that fades with depth."""
    planes = np.pad(digits[0][:count].repeat(2, axis=1).repeat(2, axis=2), [(0, 0), (4, 4), (4, 4)])
    return planes[:, None] >> (np.abs(np.arange(64) - 32) // 4).astype(np.uint8)[:, None, None], digits[1][:count]


CASES: dict[str, tuple[Callable[[Data], Data], dict[str, str]]] = {  # a seventh of the images is held out
    "300 images": (lambda data: (data[0][:350], data[1][:350]), {}),
    "60,000": (lambda data: data, {}),
    "600,000": (lambda data: (more_images(data[0], 10), np.tile(data[1], 10)), {"effort": "quick"}),
    "size 224": (lambda data: (data[0][:14_000].repeat(8, axis=1).repeat(8, axis=2), data[1][:14_000]), {}),
    "64³": (lambda data: volumes(data, 1400), {}),
    "1,000 labels": (lambda data: numbers(data, 3, 14_000), {"effort": "quick"}),
    "680 networks": (lambda data: numbers(data, 2, 14_000), {"arch": "20-2-17", "hidden": 64, "features": "pixels"}),
}


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def measure(images: np.ndarray, labels: np.ndarray, settings: dict, folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each step's name, seconds and limit."""
    count, data, run = len(images) * 6 // 7, folder / "data.npz", folder / "run"
    known, fresh = (images[:count], labels[:count]), (images[count:], labels[count:])
    np.savez(data, train_images=known[0], train_labels=known[1], test_images=fresh[0], test_labels=fresh[1])
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    seconds = pnw("train", data, "--out", run, *flags)["seconds"]
    limits = Limits(run, data)
    held_out, recount = limits.predicting(len(fresh[0])), limits.predicting(count)
    reading = limits.start + limits.model + limits.read("train")
    scoring = limits.start + limits.model + limits.read("test") + held_out
    yield "pnw train", seconds, reading + limits.training(count)
    for command, limit in [
        (("verify", run, data), reading + recount),
        (("evaluate", run, data), scoring),
        (("predict", run, data, "--csv", folder / "out.csv"), scoring),
        (("audit", data), limits.start + limits.read("train") + limits.read("test")),
        (("report", run), scoring + limits.read("train")),
        (("status", run), limits.start),
        (("resume", run), reading),
        (("submit", data, "--out", folder / "job", "--dry-run", *flags), limits.start + limits.read("train")),
    ]:
        yield f"pnw {command[0]}", pnw(*command)["seconds"], limit

    seconds, model = timed(lambda: pnw_hpc.load(run))
    yield "load", seconds, limits.model
    seconds, answers = timed(lambda: model.predict(fresh[0]))
    yield "predict", seconds, held_out
    yield "predict_proba", timed(lambda: model.predict_proba(fresh[0]))[0], held_out
    yield "save", timed(lambda: model.save(folder / "copy.h5"))[0], limits.copy
    lesson = [each[(answers == fresh[1]).argsort(kind="stable")[:LESSON]] for each in fresh]
    np.savez(folder / "lesson.npz", train_images=lesson[0], train_labels=lesson[1])
    relearning = limits.relearning(count)
    yield "pnw learn", pnw("learn", run, folder / "lesson.npz")["seconds"], reading + limits.copy + relearning
    yield "pnw restore", pnw("restore", run)["seconds"], limits.start + limits.model
    seconds, model = timed(lambda: pnw_hpc.PNWClassifier(**settings).fit(*known))
    yield "fit", seconds, limits.training(count)
    yield "learn", timed(lambda: model.learn(*lesson))[0], relearning


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mnist")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    split, table = read_split(arguments.mnist, "all"), {}
    pnw_hpc.PNWClassifier(hidden=4).fit(split.images[:20], split.labels[:20])  # Python's times leave imports out
    for case in arguments.only:
        make, settings = CASES[case]
        with tempfile.TemporaryDirectory() as folder:
            for step, seconds, limit in measure(*make((split.images, split.labels)), settings, Path(folder)):
                table.setdefault(step, []).append(f"{float(f'{seconds:.2g}'):g} ({seconds / limit:.1f}x)")
                print(case, step, table[step][-1], file=sys.stderr, flush=True)
    print("| Seconds (times the limit) |", " | ".join(arguments.only), "|")
    print("| --- " * (1 + len(arguments.only)) + "|")
    for step, cells in sorted(table.items(), key=lambda row: not row[0].startswith("pnw")):
        print(f"| `{step}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
