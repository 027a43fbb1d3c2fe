"""SIGKILL a whole job at random moments, resume it on other numbers of ranks, and compare the weights.

    python scripts/benchmarks/kills.py [--first 0] [--count 100]

Each trial is seeded by its number, so a long series can be run in portions. A kill may come at any time from the
launch to the end of an undisturbed run, and one that finds the job finished is drawn again. Exits 1 if a trial fails.
"""

import argparse
import contextlib
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from pnw_hpc.cluster.run_folder import RunFolder

SETTINGS = ("--arch", "2-4-3", "--hidden", "24", "--features", "pixels", "--device", "cpu", "--json")
RANKS = (1, 2, 3, 4)


def save_data(path: Path) -> None:
    """Patterns under so much noise that groups go wrong away from home, and need repair."""
    draw = np.random.default_rng(0)
    patterns, labels = draw.integers(90, 166, (4, 12, 12)), np.arange(4000) % 4
    images = (patterns[labels] + draw.normal(0, 150, (4000, 12, 12))).clip(0, 255).astype(np.uint8)
    np.savez(path, train_images=images, train_labels=labels)


def start(data: Path, out: Path, ranks: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "pnw_hpc", "train", str(data), "--out", str(out), "--ranks", str(ranks), *SETTINGS]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def kill(job: subprocess.Popen[str]) -> None:
    """Freeze the job first, so that no part of it starts another, or gets time to notice the end of the rest."""
    top, frozen = psutil.Process(job.pid), set()
    while found := {top, *top.children(recursive=True)} - frozen:
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= found
    for process in frozen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def stage_of(folder: RunFolder) -> str:
    return "after the model" if folder.model.exists() else (folder.read(folder.status) or {}).get("stage") or "start-up"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first trial's number")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pnw-kills-") as scratch:
        data, out = Path(scratch) / "data.npz", Path(scratch) / "run"
        save_data(data)
        seconds, weights = {}, set()
        for ranks in RANKS:
            began = time.monotonic()
            result = json.loads(start(data, out, ranks).communicate()[0])
            seconds[ranks] = time.monotonic() - began
            weights.add(result["weights_sha256"])
            shutil.rmtree(out)
        if len(weights) > 1 or result["errors"] or "repair" not in result["rank_seconds"]:
            sys.exit(f"The undisturbed runs must agree, and reach zero errors by repair: {weights} {result}")
        print(f"Undisturbed: {', '.join(f'{each:.1f} s on {ranks}' for ranks, each in seconds.items())}.")

        good, stages = 0, Counter[str]()
        for trial in range(arguments.first, arguments.first + arguments.count):
            draw = random.Random(trial)
            before, after = draw.sample(RANKS, 2)
            job = None
            while job is None or job.returncode != -signal.SIGKILL:
                shutil.rmtree(out, ignore_errors=True)
                job, moment = start(data, out, before), draw.uniform(0, seconds[before])
                time.sleep(moment)
                kill(job)
                job.communicate()
            stage = stage_of(RunFolder(out))
            resumed = start(data, out, after)
            output, log = resumed.communicate()
            same = resumed.returncode == 0 and json.loads(output)["weights_sha256"] in weights
            good, stages[stage] = good + same, stages[stage] + 1
            verdict = f"same weights, {json.loads(output)['networks_reused']} reused" if same else f"FAILED\n{log}"
            print(f"{trial}: {before} ranks killed at {moment:.2f} s ({stage}), {after} resumed: {verdict}", flush=True)
    print(f"{good} of {arguments.count} ended with the undisturbed weights. Killed during: {dict(stages)}")
    return int(good < arguments.count)


if __name__ == "__main__":
    sys.exit(main())
