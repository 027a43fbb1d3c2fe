"""The neuro-fuzzy paper's experiment, from 5 images a label to the full set. docs/fuzzy.md has the results.

    python scripts/benchmarks/fuzzy.py run [--fashion FOLDER] [--results FILE] [--seconds 150] [--sizes 5 20]
    python scripts/benchmarks/fuzzy.py report [--results FILE] [--plot docs/fuzzy.svg]
    python scripts/benchmarks/fuzzy.py stream    # the speed of online updates
    python scripts/benchmarks/fuzzy.py attack    # how much of a training image comes back from a model

`run` adds to FILE and skips what it holds, so it can go in portions. It exits 75 while work remains. Times are CPU
seconds on one thread. The peers are tuned on validation images, which a fuzzy fit never sees. The time of the SVM on
our features leaves out learning the dictionaries.
"""

import argparse
import functools
import itertools
import json
import os
import sys
import time
from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import fmean

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from pnw_hpc import NeuroFuzzyClassifier, PNWClassifier
from pnw_hpc.data import read_split
from pnw_hpc.fuzzy.online import update

SETS = ("pneumonia", "blood", "fashion")
FULL = 0
DRAWS = {5: 10, 20: 10, 100: 10, FULL: 1}  # by images a label
MAIN = ("fuzzy", "fuzzy, fixed", "lenet", "svm, pixels", "svm, features")
SIDE_DRAWS = 2  # for the other methods
MOST_VALIDATION, MOST_TEST, MOST_SVM = 1000, 2000, 5000  # images
DIGITS = {"score": 1, "seconds": 2}
GRID_INPUTS = 5  # principal directions, since a grid on the image itself is refused


@dataclass(frozen=True)
class Case:
    data: str
    size: int
    draw: int
    method: str


class Bench:
    def __init__(self, fashion: str, path: Path) -> None:
        self.fashion, self.path, self.results = fashion, path, read_results(path)
        self.splits = functools.cache(self._splits)
        self.default = functools.lru_cache(1)(self._default)

    def _splits(self, data: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        def read(name: str) -> tuple[np.ndarray, np.ndarray]:
            split = read_split(self.fashion if data == "fashion" else f"{data}mnist", name)
            return np.array(split.images), split.labels

        train, test = read("train"), read("test")
        if data == "fashion":  # it has no validation split
            train, val = tuple(each[:-MOST_VALIDATION] for each in train), [each[-MOST_VALIDATION:] for each in train]
        else:
            val = read("val")
        return {"train": train, "val": thinned(val, MOST_VALIDATION), "test": thinned(test, MOST_TEST)}

    def drawn(self, data: str, size: int, draw: int) -> tuple[np.ndarray, np.ndarray]:
        images, labels = self.splits(data)["train"]
        if size == FULL:
            return images, labels
        random = np.random.default_rng([size, draw])
        rows = np.concatenate(
            [random.choice(np.flatnonzero(labels == each), size, False) for each in np.unique(labels)]
        )
        return images[rows], labels[rows]

    def _default(self, data: str, size: int, draw: int) -> tuple[NeuroFuzzyClassifier, float]:
        return timed(fuzzy(draw), *self.drawn(data, size, draw))

    def measure(self, case: Case) -> dict:
        (images, labels), splits = self.drawn(case.data, case.size, case.draw), self.splits(case.data)
        if case.method == "lenet":
            from lenet import LeNet, Schedule

            LeNet(Schedule(2, 0.003, 0, False), 0).fit(images[:8], labels[:8])  # PyTorch loads much on first use
            model, seconds = timed(LeNet(Schedule(*self.schedule(case)), case.draw), images, labels)
        elif case.method == "svm, pixels":
            model, seconds = tuned_svm(lambda images: images, (images, labels), splits["val"])
        elif case.method == "svm, features":
            feature = self.default(case.data, case.size, case.draw)[0].saved_.model.tasks[0].feature
            model, seconds = tuned_svm(feature.apply, (images, labels), splits["val"])
        elif case.method == "fuzzy":
            model, seconds = self.default(case.data, case.size, case.draw)
        elif case.method == "pnw":
            model, seconds = timed(PNWClassifier(random_state=case.draw, n_jobs=1, device="cpu"), images, labels)
        else:
            model, seconds = timed(self.variant(case), images, labels)
        chosen = model.chosen_[0] if isinstance(model, NeuroFuzzyClassifier) else None
        return {"score": score(model, *splits["test"]), "seconds": seconds, "chosen": chosen}

    def variant(self, case: Case):
        chosen = self.results[Case(case.data, case.size, case.draw, "fuzzy")]["chosen"]
        same = functools.partial(fuzzy, case.draw, features=chosen["feature"])
        fixed = {name: chosen[name] for name in ("width", "threshold", "ridge")}
        flat = FunctionTransformer(lambda images: images.reshape(len(images), -1))
        return {
            "fuzzy, fixed": same(**fixed),
            "fuzzy, quick": fuzzy(case.draw, features=f"small-{chosen['feature']}", **fixed),
            "fuzzy, no blur": same(blur=0, **fixed),
            "fuzzy, pixels": fuzzy(case.draw, features="pixels", width=1.5, threshold=0),
            "online": same(solver="online"),
            "diagonal": same(partitioning="diagonal"),
            "epanechnikov": same(membership="epanechnikov"),
            "grid": make_pipeline(
                flat, PCA(GRID_INPUTS, random_state=0), fuzzy(case.draw, partitioning="grid", rules=243)
            ),
        }[case.method]

    def schedule(self, case: Case) -> tuple:
        """LeNet's rate and augmentation, and then its length, by the validation score of a draw of their own."""
        from lenet import LeNet, Schedule

        def trial(*schedule) -> float:
            key = Case(case.data, case.size, -1, f"lenet {schedule}")
            if key not in self.results:
                model = LeNet(Schedule(*schedule), 0).fit(*self.drawn(case.data, case.size, 99))
                self.add(key, {"score": score(model, *self.splits(case.data)["val"])})
            return self.results[key]["score"]

        steps = {5: 120, 20: 200, 100: 400, FULL: 1000}[case.size]
        options = [(0.003, 0, False), (0.003, 2, False), (0.003, 1, True), (0.01, 1, True)]
        options = options[::2] if case.size == FULL else options
        best = max(options, key=lambda option: trial(steps, *option))
        finalists = [(steps, *best), (3 * steps, *best), (3 * steps, 0.003, 1, True)]  # augmentation needs longer
        return max(finalists, key=lambda schedule: trial(*schedule))

    def add(self, case: Case, result: dict) -> None:
        self.results[case] = result
        with self.path.open("a") as file:
            file.write(json.dumps([astuple(case), result]) + "\n")


def fuzzy(seed: int, **settings) -> NeuroFuzzyClassifier:
    return NeuroFuzzyClassifier(random_state=seed, n_jobs=1, device="cpu", **settings)


def tuned_svm(transform, train, val):
    """C and gamma by the validation score. The time is that of the features and one fit."""
    began, (images, labels) = time.process_time(), thinned(train, MOST_SVM)

    def rows(images: np.ndarray) -> np.ndarray:
        return transform(images).reshape(len(images), -1).astype(np.float32) - 128

    known = rows(images)
    own = euclidean_distances(known, squared=True).astype(np.float64)
    seconds = time.process_time() - began
    held, scale = euclidean_distances(rows(val[0]), known, squared=True), own.mean()
    trials = []
    for gamma in (1 / 16, 1 / 4, 1, 4):
        kernel, towards = np.exp(-gamma / scale * own), np.exp(-gamma / scale * held)
        for cost in (1, 10, 100):
            svm, fitting = timed(SVC(C=cost, kernel="precomputed", class_weight="balanced"), kernel, labels)
            trials.append((score(svm, towards, val[1]), gamma, svm, fitting))
    _, gamma, svm, fitting = max(trials, key=lambda trial: trial[0])
    kernel_of = FunctionTransformer(
        lambda images: np.exp(-gamma / scale * euclidean_distances(rows(images), known, squared=True))
    )
    return make_pipeline(kernel_of, svm), seconds + fitting


def timed(model, inputs, labels):
    began = time.process_time()
    return model.fit(inputs, labels), time.process_time() - began


def score(model, inputs, labels) -> float:
    return 100 * float(balanced_accuracy_score(labels, model.predict(inputs)))


def thinned(pair, most: int):
    rows = np.unique(np.linspace(0, len(pair[0]) - 1, most).astype(int))
    return pair[0][rows], pair[1][rows]


def read_results(path: Path) -> dict[Case, dict]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {Case(*case): result for case, result in map(json.loads, lines)}


METHODS = (
    "fuzzy", "svm, features", "fuzzy, fixed", "svm, pixels", "lenet", "pnw",
    "fuzzy, quick", "fuzzy, no blur", "fuzzy, pixels", "online", "epanechnikov", "diagonal", "grid",
)  # fmt: skip


def run(arguments: argparse.Namespace) -> int:
    bench, began = Bench(arguments.fashion, arguments.results), time.monotonic()
    timed(fuzzy(0, width=3, threshold=0), *bench.drawn("pneumonia", 5, 0))  # imports are not training time
    methods = arguments.methods.split(";") if arguments.methods else METHODS
    for size, data in itertools.product(arguments.sizes, SETS):
        for draw, method in itertools.product(range(DRAWS[size]), methods):
            case = Case(data, size, draw, method)
            if case in bench.results or (method not in MAIN and draw >= SIDE_DRAWS):
                continue
            if time.monotonic() - began > arguments.seconds:
                return 75
            bench.add(case, bench.measure(case))
            print(*astuple(case), "{score:.1f} in {seconds:.2f} s".format(**bench.results[case]), flush=True)
    return 0


def means_of(results: dict[Case, dict], draws: int) -> dict[str, dict[tuple, float]]:
    """The score and the seconds of each (method, data, size), over the first draws."""
    cells = defaultdict(list)
    for case, result in results.items():
        if 0 <= case.draw < draws:
            cells[case.method, case.data, case.size].append(result)
    return {key: {cell: fmean(each[key] for each in own) for cell, own in cells.items()} for key in DIGITS}


def report(arguments: argparse.Namespace) -> int:
    results, columns = read_results(arguments.results), list(itertools.product(SETS, DRAWS))
    if not results:
        sys.exit(f"{arguments.results} holds no results. Use `run` first.")
    means = means_of(results, max(DRAWS.values()))
    cells = means["score"]
    # The second pair of tables puts every method on the same draws.
    tables = ("all draws", MAIN, means), (f"{SIDE_DRAWS} draws", METHODS, means_of(results, SIDE_DRAWS))
    for (title, methods, table), (key, digits) in itertools.product(tables, DIGITS.items()):
        print(f"\n| {key}, {title} |", *(f"{data} {size or 'full'} |" for data, size in columns))
        print("| --- " * (len(columns) + 1) + "|")
        for method in methods:
            figures = (table[key].get((method, *column)) for column in columns)
            print(f"| {method} |", *("– |" if each is None else f"{each:.{digits}f} |" for each in figures))
    print()
    few = [column for column in columns if column[1] != FULL]
    for peer in ("lenet", "svm, pixels", "svm, features"):
        both = [column for column in few if ("fuzzy", *column) in cells and (peer, *column) in cells]
        leads = [means["score"]["fuzzy", *column] - means["score"][peer, *column] for column in both]
        print(f"Lead over {peer}:", *(f"{each:+.1f}" for each in leads), f"mean {fmean(leads or [0]):+.1f}")
    for method in ("fuzzy, fixed", "fuzzy, quick", "fuzzy, pixels"):
        both = [column for column in few if (method, *column) in cells and ("lenet", *column) in cells]
        print(
            f"LeNet's time over that of {method}:",
            *(f"{means['seconds']['lenet', *each] / means['seconds'][method, *each]:.1f}" for each in both),
        )
    if arguments.plot:
        plot(means, arguments.plot)
    return 0


def plot(means: dict, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pnw", "font.size": 9})
    figure, axes = plt.subplots(2, len(SETS), figsize=(10, 5.6), sharex=True, layout="constrained")
    shown = [each for each in METHODS if each not in ("fuzzy, quick", "fuzzy, no blur", "fuzzy, pixels")]
    for (row, key), (column, data) in itertools.product(enumerate(means), enumerate(SETS)):
        panel = axes[row, column]
        for method in shown:
            figures = [means[key].get((method, data, size), np.nan) for size in DRAWS]
            style = "-" if method in (*MAIN, "pnw") else ":"
            panel.plot(figures, style, marker=".", linewidth=2.5 if method == "fuzzy" else 1, label=method)
        panel.set_xticks(range(len(DRAWS)), [size or "full set" for size in DRAWS])
        panel.grid(alpha=0.3)
        if row:
            panel.set(yscale="log", xlabel="images a label", ylabel="" if column else "CPU seconds to train")
            panel.minorticks_off()
        else:
            panel.set(title=data.title(), ylabel="" if column else "balanced test accuracy, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def stream(arguments: argparse.Namespace) -> int:
    """With 500 rules: the update alone, and then whole calls of `partial_fit` on Fashion."""
    splits = Bench(arguments.fashion, arguments.results).splits("fashion")
    images, labels = splits["train"]
    signals, began = np.random.default_rng(0).random((5000, 501)), time.process_time()
    update(np.zeros((501, 10)), 0.0, signals, labels[:5000], 0.0, centred=True)
    print(f"the weight update alone: {5000 / (time.process_time() - began):,.0f} samples a second")
    for feature in ("pixels", "small-patches", "patches"):
        for part, count in ((1000, 5000), (1, 30)):
            model = fuzzy(0, features=feature, rules=500, width=0.7, threshold=0, passes=1)
            model.partial_fit(images[:500], labels[:500])
            began = time.process_time()
            for start in range(500, 500 + count, part):
                model.partial_fit(images[start : start + part], labels[start : start + part])
            rate = count / (time.process_time() - began)
            print(f"{feature}, {part} a call: {rate:,.0f} images a second; score {score(model, *splits['val']):.1f}")
    return 0


def attack(arguments: argparse.Namespace) -> int:
    """A linear decoder from centres to pixels, learnt on up to 1,500 test images with the model's own noise in mind."""
    bench = Bench(arguments.fashion, arguments.results)
    for data, features in itertools.product(SETS, (None, "pixels")):
        (images, labels), public = bench.drawn(data, 20, 0), bench.splits(data)["test"][0][:1500]
        if features is None:
            features = bench.results[Case(data, 20, 0, "fuzzy")]["chosen"]["feature"]
        pixels = public.reshape(len(public), -1).astype(np.float32)
        truth, pixels = images.reshape(len(images), -1) - pixels.mean(axis=0), pixels - pixels.mean(axis=0)
        total, errors = np.square(truth).sum(axis=1).mean(), {}
        for blur in (0, 1):
            model = fuzzy(0, features=features, threshold=0, blur=blur).fit(images, labels)
            task = model.saved_.model.tasks[0]
            if not blur:
                values = task.feature.apply(public).reshape(len(public), -1).astype(np.float32)
                mean = values.mean(axis=0)
                sizes, directions = np.linalg.eigh(((values - mean) @ (values - mean).T).astype(np.float64))
            rules, variance = task.system.rules, max(task.system.noise**2, 0.1)
            towards = (rules.centres - mean) @ (values - mean).T @ directions
            ridges = len(public) * np.array([variance, 0.1, 3, 100])
            plain, *sharp = (towards / (sizes + ridge) @ (directions.T @ pixels) for ridge in ridges)
            # The noise cancels in K − 1 sums of the centres, which show as their quietest directions.
            quiet = np.linalg.eigh((rules.centres - mean) @ (rules.centres - mean).T)[1][:, : len(task.labels) - 1]
            guesses = [plain, *(plain + quiet @ (quiet.T @ (each - plain)) for each in sharp), *sharp]
            errors[f"blur {blur}"] = min(np.square(each - truth[rules.rows]).sum(axis=1).mean() for each in guesses)
        errors["look-alike"] = euclidean_distances(truth, pixels, squared=True).min(axis=1).mean()
        print(data, features, *(f"{name}: {error / total:.2f}" for name, error in errors.items()), sep=", ", flush=True)
    return 0


COMMANDS = {"run": run, "report": report, "stream": stream, "attack": attack}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--results", type=Path, default=Path("runs/fuzzy.jsonl"))
    parser.add_argument("--fashion", default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST's IDX files")
    parser.add_argument("--seconds", type=float, default=150, help="after which no more work starts")
    parser.add_argument("--methods", help="separated by semicolons; the variants need fuzzy's results")
    parser.add_argument("--sizes", type=int, nargs="+", choices=[*DRAWS], default=[*DRAWS], help="0 is the full set")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    return COMMANDS[arguments.command](arguments)


if __name__ == "__main__":
    sys.exit(main())
