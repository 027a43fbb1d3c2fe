"""Seconds to zero errors for 256 networks of D×125×8 on one GPU: PyTorch against pnw-hpc.

    python scripts/benchmarks/gpu.py [DATA]

Our time runs from bytes on the host to plain networks on the host, and is the median of five runs after a first one,
which compiles kernels. PyTorch's is its best over several rates and batch sizes, with TF32. Exits 1 on a missed target.
"""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from gpu_loads import HIDDEN, draw_loads, errors_on_cpu, made_data, real_data, train_all

from pnw_hpc.backend import Device, choose_device

NETWORKS, LOAD, MADE_IMAGES = 256, 12_000, 48_000  # a load is the size of BloodMNIST
ONE_BY_ONE_TARGET, STACKED_TARGET = 10, 2
SAMPLE = 8  # networks that PyTorch trains one by one. Their time is scaled up to all of them.
BATCHES, RATES = (1024, 2048, 512, 256), (3e-3, 1e-2, 1e-3)  # the likeliest first, because the best caps the rest
LIMIT = 10.0  # seconds for one try of PyTorch's


def time_ours(images: np.ndarray, labels: np.ndarray, loads: np.ndarray, device: Device) -> dict[str, Any]:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        trained = train_all(images, labels, loads, device)
        times.append(time.perf_counter() - start)
    return {
        "networks": len(loads),
        "load": loads.shape[1],
        "errors_on_cpu": errors_on_cpu(trained, images, labels, loads),
        "seconds": statistics.median(times[1:]),
        "all_seconds": times,
    }


def time_pytorch(images: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    import peer
    import torch

    torch.set_float32_matmul_precision("high")  # TF32
    inputs = peer.standardised(images, "cuda")
    targets, loads = torch.tensor(labels, device="cuda"), torch.tensor(rows, device="cuda")

    def one(rate: float, batch: int, limit: float, number: int = 0) -> peer.Outcome:
        return peer.train_one(inputs[loads[number]], targets[loads[number]], HIDDEN, rate, batch, limit)

    def stacked(rate: float, batch: int, limit: float) -> peer.Outcome:
        return peer.train_stacked(inputs, targets, loads, 128, rate, batch, limit)  # tensor cores prefer 128 to 125

    best, together = _best(one), _best(stacked)
    sample = [vars(one(best.rate, best.batch, LIMIT, number)) for number in range(SAMPLE)]
    scaled = {key: sum(each[key] for each in sample) * len(rows) / SAMPLE for key in ("seconds", "with_counting")}
    return {"one_by_one": vars(best) | scaled | {"scaled_up_from": SAMPLE}, "stacked": vars(together)}


def _best(train: Callable[[float, int, float], Any]) -> Any:
    train(RATES[0], BATCHES[0], 0.05)  # to warm up
    outcomes = []
    for batch, rate in itertools.product(BATCHES, RATES):
        outcomes.append(train(rate, batch, min([LIMIT, *(each.seconds for each in outcomes if not each.errors)])))
    best = min(outcomes, key=lambda each: each.rank)
    # cuBLAS chooses a kernel the first time that it meets a shape, so a second run is quicker.
    return min(best, train(best.rate, best.batch, LIMIT), key=lambda each: each.rank)


def measure(
    images: np.ndarray, labels: np.ndarray, device: Device, networks: int = NETWORKS, load: int = LOAD
) -> dict[str, Any]:
    """PyTorch takes part only at the full size, on a GPU."""
    loads = draw_loads(len(images), networks, load)
    result = time_ours(images, labels, loads, device)
    result["passed"] = not result["errors_on_cpu"]
    if device.kind == "gpu" and networks == NETWORKS and find_spec("torch"):
        result["pytorch"] = theirs = time_pytorch(images, labels, loads)
        result["ratios"] = ratios = {way: each["seconds"] / result["seconds"] for way, each in theirs.items()}
        result["passed"] &= ratios["one_by_one"] >= ONE_BY_ONE_TARGET and ratios["stacked"] >= STACKED_TARGET
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", help="its first eight labels are used (default: made data)")
    parser.add_argument("--load", type=int, default=LOAD, help="images for each network")
    arguments = parser.parse_args()
    images, labels = real_data(arguments.data) if arguments.data else made_data(MADE_IMAGES)
    result = measure(images, labels, choose_device("gpu"), load=arguments.load)
    print(json.dumps(result, indent=1))
    return int(not result["passed"])


if __name__ == "__main__":
    raise SystemExit(main())
