"""A default run on colour images of size 224, ten times as many as Blood's: Blood's own, shifted and enlarged.

    python scripts/benchmarks/large.py FOLDER [--times 10]

It writes 18 GB into FOLDER, and the run as much again. Images are mapped from a file, so the system can drop them from
memory at any time: `peak_private_mb` is what the ranks really need.
"""

import argparse
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from commands import more_images, pnw, show

from pnw_hpc.data import read_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--effort", default="normal")
    arguments = parser.parse_args()
    split = read_split("bloodmnist", "train")
    small = more_images(split.images, arguments.times)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        data = Path(name) / "large.npz"
        with zipfile.ZipFile(data, "w") as archive:
            with archive.open("train_labels.npy", "w") as file:
                np.save(file, np.tile(split.labels, arguments.times))
            with archive.open("train_images.npy", "w", force_zip64=True) as file:
                header = {"descr": "|u1", "fortran_order": False, "shape": (len(small), 224, 224, 3)}
                np.lib.format.write_array_header_1_0(file, header)
                for block in np.array_split(small, len(small) // 64):
                    file.write(block.repeat(8, axis=2).repeat(8, axis=1).data)
        run = pnw("train", data, "--out", Path(name) / "run", "--effort", arguments.effort, memory=True)
    shown = ("samples", "errors", "architecture", "train_seconds", "seconds", "peak_private_mb", "rank_seconds")
    show("size 224", images_mb=len(small) * 224 * 224 * 3 / 1e6, **{name: run[name] for name in shown})


if __name__ == "__main__":
    main()
