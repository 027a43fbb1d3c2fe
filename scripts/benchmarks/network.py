"""Seconds to zero errors for one D×125×K network on pixels, on one core: PyTorch against pnw-hpc.

    python scripts/benchmarks/network.py breastmnist pneumoniamnist bloodmnist vesselmnist3d FASHION_FOLDER

Our time runs from bytes in memory to the folded network, and is the median over several seeds. PyTorch's is the best
over its rates and batch sizes, and counts only its training steps. Exits 1 if a target is missed.
"""

import argparse
import itertools
import json
import statistics
import time
from collections import Counter
from typing import Any
from unittest.mock import patch

import numpy as np
import peer
import torch
from threadpoolctl import threadpool_limits

from pnw_hpc.data import first_copies, read_split
from pnw_hpc.network import stack, training
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.sgd import gradient
from pnw_hpc.network.training import Progress, Trainee

HIDDEN = 125
RATES, BATCHES = (3e-3, 1e-3, 1e-2, 3e-4), (256, 128, 512, 64)  # the likeliest first, because the best caps the rest
MEAN_TARGET, EACH_TARGET, RATE_TARGET = 10, 3, 0.5


def train(images: np.ndarray, labels: np.ndarray, seed: int) -> float:
    start = time.perf_counter()
    trainee = Trainee(np.arange(len(images)), labels, int(labels.max()) + 1, (seed,), Progress(HIDDEN))
    (progress,) = training.train_networks(Inputs(images, seed), [trainee])
    seconds = time.perf_counter() - start
    answers = Inputs(images, seed).on_host(trainee.rows, progress.network.logits).argmax(axis=1)
    if errors := int((answers != labels).sum()):
        raise SystemExit(f"{errors} errors are left with seed {seed}.")
    return seconds


def sgd_gflops(images: np.ndarray, labels: np.ndarray, seeds: int) -> float:
    """The matrix products' arithmetic, without the padding units, over the whole time of the SGD phase."""
    descend, forward, tally = training.descend, stack.Stack.forward, Counter()

    def counted_forward(self: stack.Stack, inputs: np.ndarray, *rest: Any) -> Any:
        tally["forward"] += len(inputs[0])
        return forward(self, inputs, *rest)

    def timed_descend(networks: stack.Stack, *rest: Any) -> Any:
        tally["forward"] = tally["backward"] = 0
        start = time.perf_counter()
        descent = descend(networks, *rest)
        tally["seconds"] += time.perf_counter() - start
        width, outputs = networks.w1.shape[1], networks.w2.shape[1]
        products = tally["forward"] * (width + outputs) + tally["backward"] * (width + 2 * outputs)
        tally["operations"] += 2 * HIDDEN * products
        return descent

    def counted_gradient(networks: stack.Stack, inputs: np.ndarray, *rest: Any) -> None:
        tally["backward"] += len(inputs[0])
        gradient(networks, inputs, *rest)

    with (
        patch.object(stack.Stack, "forward", counted_forward),
        patch.object(training, "descend", timed_descend),
        patch("pnw_hpc.network.sgd.gradient", counted_gradient),
    ):
        for seed in range(seeds):
            train(images, labels, seed)
    return tally["operations"] / tally["seconds"] / 1e9


def sgemm_gflops(size: int = 2048) -> float:
    left, right, out = np.random.default_rng(0).random((3, size, size), np.float32)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        np.matmul(left, right, out=out)
        times.append(time.perf_counter() - start)
    return 2 * size**3 / statistics.median(times) / 1e9


def best_of_pytorch(images: np.ndarray, labels: np.ndarray, limit: float, tries: int) -> peer.Outcome:
    inputs, targets = peer.standardised(images), torch.tensor(labels)
    peer.train_one(inputs[:512], targets[:512], HIDDEN, 1e-3, 128, 0.1)  # to warm up
    outcomes = []
    for batch, rate in itertools.islice(itertools.product(BATCHES, RATES), tries):
        cap = min([limit, *(outcome.seconds for outcome in outcomes if not outcome.errors)])
        outcomes.append(peer.train_one(inputs, targets, HIDDEN, rate, batch, cap))
    return min(outcomes, key=lambda outcome: outcome.rank)


def measure(name: str, arguments: argparse.Namespace) -> dict[str, Any]:
    split = read_split(name, "train")
    distinct = first_copies(split.images) == np.arange(len(split.images))
    images, labels = split.images[distinct], np.unique(split.labels[distinct], return_inverse=True)[1]
    train(images[:512], labels[:512], 0)  # to warm up
    ours = [train(images, labels, seed) for seed in range(arguments.seeds)]
    gflops, sgemm = sgd_gflops(images, labels, arguments.seeds), sgemm_gflops()
    theirs = best_of_pytorch(images, labels, arguments.limit, arguments.tries)
    return {
        "data": split.name,
        "seconds": statistics.median(ours),
        "slowest_seed_seconds": max(ours),
        "pytorch": vars(theirs),
        "ratio": min(theirs.seconds, arguments.limit) / statistics.median(ours),
        "ratio_is_lower_bound": theirs.errors > 0,
        "sgd_gflops": gflops,
        "sgemm_gflops": sgemm,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a try of PyTorch's is stopped")
    parser.add_argument("--tries", type=int, default=len(RATES) * len(BATCHES), help="of PyTorch's settings")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    results = []
    with threadpool_limits(1):
        for name in arguments.data:
            results.append(measure(name, arguments))
            print(json.dumps(results[-1]), flush=True)
    ratios = [result["ratio"] for result in results]
    # Each set counts by its time, as it would in one long run.
    share = np.average(
        [result["sgd_gflops"] / result["sgemm_gflops"] for result in results],
        weights=[result["seconds"] for result in results],
    )
    mean = statistics.geometric_mean(ratios)
    print(json.dumps({"geometric_mean": mean, "least": min(ratios), "share_of_sgemm": share}))
    return int(mean < MEAN_TARGET or min(ratios) < EACH_TARGET or share < RATE_TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
