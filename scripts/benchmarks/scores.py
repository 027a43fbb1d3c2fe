"""Default runs: test scores over seeds, and time beside MedMNIST's ResNet-18 on the same cores.

    python scripts/benchmarks/scores.py breastmnist pneumoniamnist bloodmnist vesselmnist3d FASHION

ResNet-18 is timed on a few batches of 128, and scaled up to its recipe's 100 epochs.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from commands import pnw, show

import pnw_hpc
from pnw_hpc.data import read_split

BATCH, EPOCHS = 128, 100


def seconds_of(work: Callable[[], object], times: int = 3) -> float:
    work()
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def resnet_seconds(channels: int, labels: int) -> tuple[float, float]:
    """To train on a batch, and to predict one. At size 28 the first layer is 3×3, with no pooling after it."""
    import torch
    from torchvision.models import resnet18

    model = resnet18(num_classes=labels)
    model.conv1, model.maxpool = torch.nn.Conv2d(channels, 64, 3, padding=1, bias=False), torch.nn.Identity()
    adam = torch.optim.Adam(model.parameters(), fused=True)
    images, targets = torch.randn(BATCH, channels, 28, 28), torch.randint(labels, (BATCH,))

    def step() -> None:
        adam.zero_grad()
        torch.nn.functional.cross_entropy(model(images), targets).backward()
        adam.step()

    training = seconds_of(step)
    model.eval()
    return training, seconds_of(torch.inference_mode()(lambda: model(images)))


def measure(data: str, arguments: argparse.Namespace, folder: Path) -> None:
    runs, scores = [], []
    for seed in arguments.seeds:
        out = folder / f"{Path(data).stem}-{seed}"
        runs.append(pnw("train", data, "--out", out, "--seed", seed, "--effort", arguments.effort))
        scores.append(pnw("evaluate", out, data, "--split", arguments.split))
    seconds, split = statistics.median(run["seconds"] for run in runs), read_split(data, "train")
    figures = {
        "errors": [run["avoidable_errors"] for run in runs],
        "features": [name for run in runs for name in run["features"]],
        "auc": statistics.fmean(each["auc"] for each in scores),
        "accuracy": statistics.fmean(each["accuracy"] for each in scores),
        "each_seed": [(round(each["auc"], 4), round(each["accuracy"], 4)) for each in scores],
        "seconds": seconds,
    }
    if arguments.resnet and split.images.shape[1:] in ((28, 28), (28, 28, 3)):
        model, images = pnw_hpc.load(out), np.resize(split.images, (8192, *split.images.shape[1:]))
        ours = len(images) / seconds_of(lambda: model.predict_proba(images))
        training, predicting = resnet_seconds(images[0, 0, 0].size, len(model.classes_))
        recipe = training * EPOCHS * len(split.images) / BATCH
        figures |= {"resnet_seconds": recipe, "training_ratio": recipe / seconds}
        figures |= {"images_a_second": ours, "resnet_images_a_second": BATCH / predicting}
    show(split.name, **figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--split", default="test")
    parser.add_argument("--resnet", action=argparse.BooleanOptionalAction, default=True, help="needs torchvision")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for data in arguments.data:
            measure(data, arguments, arguments.keep or Path(folder))


if __name__ == "__main__":
    main()
