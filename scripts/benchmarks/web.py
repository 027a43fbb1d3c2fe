"""The web on pixels, through the command: errors, two ranks against one, memory, scale, saving and idle ranks.

python scripts/benchmarks/web.py FASHION [MNIST] [--only PART ...]
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from commands import command, more_images, pnw, show

from pnw_hpc.data import read_split

PIXELS = ("--features", "pixels", "--device", "cpu")
PRESETS = ("breastmnist", "pneumoniamnist", "bloodmnist", "vesselmnist3d")


def errors(arguments: argparse.Namespace, folder: Path) -> None:
    cases = [(name, ("--preset", "paper", "--device", "cpu")) for name in PRESETS]
    cases += [(arguments.fashion, ("--arch", "2-4-4", *PIXELS))]
    cases += [(arguments.mnist, ("--arch", "1-1-1", "--hidden", 20, *PIXELS))] if arguments.mnist else []
    for number, (data, flags) in enumerate(cases):
        run = folder / f"errors{number}"
        trained = pnw("train", data, "--out", run, *flags, mpi=2, memory=True)
        scores, size = pnw("evaluate", run, data), 4 * read_split(data, "train").images.size / 1e6
        shown = ("architecture", "sgd_accuracy", "gdt_accuracy", "train_seconds", "seconds", "peak_mb")
        show(
            Path(data).name,
            errors=pnw("verify", run, data)["errors"],
            **{name: trained[name] for name in shown},
            allowed_mb=3 * size + 600,
            saving_share=trained["saving_seconds"] / 2 / trained["seconds"],
            test_accuracy=scores["accuracy"],
        )


def ranks(arguments: argparse.Namespace, folder: Path) -> None:
    runs = {1: [], 2: []}
    for turn, count in itertools.product(range(7), runs):
        out = folder / f"ranks{count}-{turn}"
        runs[count].append(pnw("train", arguments.fashion, "--out", out, "--arch", "2-4-4", *PIXELS, mpi=count))
    same = len({run["weights_sha256"] for own in runs.values() for run in own}) == 1
    for summary in (statistics.median, min):
        one, two = (summary(run["train_seconds"] for run in own) for own in runs.values())
        show(f"32 networks, {summary.__name__}", one_rank=one, two_ranks=two, ratio=one / two, same_weights=same)


def scale(arguments: argparse.Namespace, folder: Path) -> None:
    split = read_split("bloodmnist", "train")
    for times in (1, 10):
        data = folder / f"blood{times}.npz"
        np.savez(data, train_images=more_images(split.images, times), train_labels=np.tile(split.labels, times))
        run = pnw("train", data, "--out", folder / data.stem, "--arch", f"1-{2 * times}-3", *PIXELS, mpi=2, memory=True)
        busy = run["rank_seconds"]
        show(
            f"Blood × {times}",
            **{
                name: run[name] for name in ("samples", "errors", "architecture", "train_seconds", "seconds", "peak_mb")
            },
            first_training=busy["networks"] / 2,
            repair=(busy.get("repair", 0) + busy["checks"]) / 2,
            certificate=busy["certificate"] / 2,
        )


def idle(arguments: argparse.Namespace, folder: Path) -> None:
    for count in (8, 16):
        out = folder / f"idle{count}"
        one_network = ("--arch", "1-1-1", "--hidden", 4000, *PIXELS)
        with subprocess.Popen(
            command("train", arguments.fashion, "--out", out, *one_network, mpi=count), stderr=subprocess.DEVNULL
        ) as job:
            while not (out / "pnw-pieces").exists():
                time.sleep(0.1)
            time.sleep(1)
            family = [each for each in psutil.Process(job.pid).children(recursive=True) if "python" in each.name()]
            before = [sum(each.cpu_times()[:2]) for each in family]
            time.sleep(4)
            shares = sorted((sum(each.cpu_times()[:2]) - old) / 4 for each, old in zip(family, before, strict=True))
            job.terminate()
        show(f"{count} ranks, one network", busy_rank=shares[-1], coordinator=shares[-2], busiest_idle_rank=shares[-3])


def help_time(arguments: argparse.Namespace, folder: Path) -> None:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        subprocess.run(command("--help"), stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - began)
    show("pnw --help", seconds=statistics.median(times))


def main() -> None:
    parts = {part.__name__: part for part in (errors, ranks, scale, idle, help_time)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fashion")
    parser.add_argument("mnist", nargs="?")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            parts[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
