"""Run the real command, and make small data sets for it."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

MPIEXEC = Path(sys.executable).parent / "mpiexec"
PNW = [sys.executable, "-m", "pnw_hpc"]


def command(*arguments, mpi=None):
    return [str(each) for each in ([MPIEXEC, "-n", mpi] if mpi else []) + PNW + list(arguments)]


def pnw(*arguments, mpi=None, expect=0, **options):
    done = subprocess.run(command(*arguments, mpi=mpi), capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def pnw_json(*arguments, **options):
    return json.loads(pnw(*arguments, "--json", **options).stdout)


def start(*arguments, mpi=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(command(*arguments, mpi=mpi), text=True, **pipes, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def blobs(count, shape=(8, 8), labels=4, noise=60, seed=0):
    """Noisy copies of one pattern for each label."""
    patterns = np.random.default_rng(0).integers(90, 166, (labels, *shape))
    random = np.random.default_rng(seed)
    which = random.permutation(count) % labels
    return (patterns[which] + random.normal(0, noise, (count, *shape))).clip(0, 255).astype(np.uint8), which


def save_blobs(path, count=300, **options):
    splits = {
        "train": blobs(count, **options),
        "val": blobs(60, seed=1, **options),
        "test": blobs(100, seed=2, **options),
    }
    arrays = {f"{name}_{kind}": pair[i] for name, pair in splits.items() for i, kind in enumerate(("images", "labels"))}
    np.savez(path, **arrays)
    return path
