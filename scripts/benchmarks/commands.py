"""What the benchmarks of whole commands share: running `pnw`, with its time and memory."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

MPIEXEC = Path(sys.executable).parent / "mpiexec"


def command(*arguments: object, mpi: int = 0) -> list[str]:
    launcher = [MPIEXEC, "-n", mpi] if mpi else []
    return [str(word) for word in (*launcher, sys.executable, "-m", "pnw_hpc", *arguments)]


def pnw(*arguments: object, mpi: int = 0, memory: bool = False) -> dict[str, Any]:
    """The command's JSON, with `seconds` for all of it. Memory is the sum of its processes' PSS, ten times a second."""
    began, peak, private = time.perf_counter(), 0, 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(*arguments, "--json", mpi=mpi), text=True, **pipes) as job:
        while True:
            try:
                output, log = job.communicate(timeout=0.1 if memory else None)
                break
            except subprocess.TimeoutExpired:
                with contextlib.suppress(psutil.Error):
                    family = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
                    uses = [each.memory_full_info() for each in family]
                    peak = max(peak, sum(use.pss for use in uses))
                    private = max(private, sum(use.rss - use.shared for use in uses))
    if job.returncode:
        raise SystemExit(log)
    facts = json.loads(output) | {"seconds": time.perf_counter() - began}
    return facts | ({"peak_mb": peak / 1e6, "peak_private_mb": private / 1e6} if memory else {})


def show(title: str, **figures: Any) -> None:
    rounded = {name: round(value, 4) if isinstance(value, float) else value for name, value in figures.items()}
    print(json.dumps({"what": title, **rounded}), flush=True)


def more_images(images: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Each image `count` times over, all but the first shifted by up to two pixels and with a little noise."""
    random, copies = np.random.default_rng(seed), [images]
    shifts = [(down, right) for down in range(-2, 3) for right in range(-2, 3) if down or right]
    for shift in random.permutation(shifts)[: count - 1]:
        copies.append(np.roll(images, shift, axis=(1, 2)) ^ random.integers(0, 4, images.shape, np.uint8))
    return np.concatenate(copies)
