"""Seconds to read a folder of PNGs against the same images in an .npz, and to read one image for a model.

    python scripts/benchmarks/reading.py bloodmnist

The first 10,000 training images of DATA are saved both ways, and each time is the best of three with the files in the
system's cache. One image is read in a fresh process that has imported NumPy. Exits 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from PIL import Image

from pnw_hpc.data import fingerprint, read_split

COUNT, REPEATS = 10_000, 3
FOLDER_TARGET, IMAGE_TARGET = 5, 0.15
ONE_IMAGE = """
import sys, time, numpy
clock = getattr(time, sys.argv[2])
start = clock()
from pnw_hpc.data import Preparation, read_split
read_split(sys.argv[1], "test", need_labels=False, like=Preparation((64, 64)))
print(clock() - start)
"""


def time_reading(source: Path, clock: str) -> tuple[float, str]:
    start = getattr(time, clock)()
    split = read_split(str(source), "train")
    return getattr(time, clock)() - start, fingerprint(split.images, split.labels)


def folder_against_npz(images: np.ndarray, labels: np.ndarray, scratch: Path, clock: str) -> bool:
    order = np.argsort(labels, kind="stable")
    np.savez_compressed(scratch / "set.npz", images=images[order], labels=labels[order])
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder := scratch / "set" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    (folder_seconds, folder_print), (npz_seconds, npz_print) = (
        min(time_reading(scratch / name, clock) for _ in range(REPEATS)) for name in ("set", "set.npz")
    )
    same = folder_print == npz_print
    print(f"{len(images):,} images: folder {folder_seconds:.2f} s, .npz {npz_seconds:.2f} s, the same bytes: {same}")
    return same and folder_seconds - npz_seconds <= FOLDER_TARGET


def save_every_format(image: np.ndarray, scratch: Path) -> list[Path]:
    picture = Image.fromarray(image).convert("L").resize((512, 512), Image.Resampling.BICUBIC)
    for suffix in ("png", "jpg", "tif"):
        picture.save(scratch / f"one.{suffix}")
    scan, dataset = np.asarray(picture, np.uint16) * 16, pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.set_pixel_data(scan, "MONOCHROME2", 12)
    dataset.save_as(scratch / "one.dcm", enforce_file_format=True)
    nibabel.Nifti1Image(scan, np.eye(4)).to_filename(scratch / "one.nii.gz")
    return sorted(scratch.glob("one.*"))


def one_image(path: Path, clock: str) -> bool:
    # Compiled modules, as pip leaves them, whatever this environment's habit.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(path.parent / "compiled")}
    command = [sys.executable, "-c", ONE_IMAGE, str(path), clock]
    seconds = min(float(subprocess.check_output(command, env=settings)) for _ in range(1 + REPEATS))
    print(f"{path.name}, 512×512: {seconds:.3f} s{'' if seconds < IMAGE_TARGET else ', over the target'}")
    return seconds < IMAGE_TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="labelled 2D images")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a machine that is busy")
    arguments = parser.parse_args()
    split, clock = read_split(arguments.data, "train"), "process_time" if arguments.cpu else "perf_counter"
    with tempfile.TemporaryDirectory() as scratch:
        met = [folder_against_npz(split.images[:COUNT], split.labels[:COUNT], Path(scratch), clock)]
        met += [one_image(path, clock) for path in save_every_format(split.images[0], Path(scratch))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
