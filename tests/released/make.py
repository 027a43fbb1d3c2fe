"""Make the runs of a new format from synthetic data: python -m tests.released.make FOLDER

Move FOLDER to tests/released/formatN, and never make it again.
"""

import sys
from pathlib import Path

import numpy as np

import pnw_hpc
from pnw_hpc.cluster.run_folder import RunFolder
from tests.running import blobs, pnw, save_blobs, start, wait_until

SHAPE = (8, 8, 3)
FEATURES = "small-patches,small-mirrored-patches,small-symmetric-patches,edges"


def main(folder):
    folder.mkdir(parents=True)
    data = save_blobs(folder / "data.npz", 60, shape=SHAPE, labels=3)
    images, labels = blobs(8, SHAPE, labels=4, seed=3)
    np.savez(folder / "lesson.npz", train_images=images, train_labels=labels)
    alone = "--ranks", 1, "--device", "cpu"
    pnw("train", data, "--out", folder / "web", "--arch", "1-1-4", "--hidden", 4, "--features", FEATURES, *alone)
    pnw("learn", folder / "web", folder / "lesson.npz", *alone)
    pnw("train", data, "--out", folder / "fuzzy", "--method", "fuzzy", "--features", "pixels", *alone)
    fresh = np.load(data)["test_images"]
    np.savez(
        folder / "scores.npz", **{run: pnw_hpc.load(folder / run).predict_proba(fresh) for run in ("web", "fuzzy")}
    )

    plain = "--arch", "3-4-3", "--hidden", 4, "--features", "pixels"
    with start("train", data, "--out", folder / "stopped", *plain, *alone) as job:
        wait_until(lambda: len(list(folder.glob("stopped/pnw-pieces/networks-*"))) >= 3)
        job.terminate()
        job.communicate()
    assert job.returncode == 75
    for run in (RunFolder(folder / name) for name in ("web", "fuzzy", "stopped")):
        run.write(run.status, run.read(run.status) | {"host": "", "pid": 0})
        for values in run.features.glob("*"):  # large, and made again when needed
            values.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
