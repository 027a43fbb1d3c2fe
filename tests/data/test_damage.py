"""Each kind of file, damaged in 1,000 seeded ways, gives its own data or an InputError that names it."""

import csv
import gzip
import io
import struct

import nibabel
import numpy as np
import pytest

from pnw_hpc.data import Preparation, read_split
from pnw_hpc.errors import InputError
from tests.damage import WAYS, damaged


def survivors(path, source=None, **options):
    """The damaged contents that were read, each with what it gave."""
    whole, refused = path.read_bytes(), 0
    for seed in range(WAYS):
        path.write_bytes(content := damaged(whole, seed))
        try:
            split = read_split(str(source or path), "train", **options)
        except InputError as error:
            refused += str(path.parent) in str(error) or "NUL" in str(error) or pytest.fail(f"no file in: {error}")
        else:
            yield content, split
    assert refused > WAYS / 10


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(save_npz, pixels, tmp_path, write):
    images = pixels(3, 8, 8)
    save_npz(write=write, train_images=images, train_labels=["a", "b", "a"])
    for _, split in survivors(tmp_path / "set.npz"):
        assert np.array_equal(split.images, images)
        assert (split.labels.tolist(), split.label_names) == ([0, 1, 0], {0: "a", 1: "b"})


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("victim", ["images", "labels"])
def test_idx(tmp_path, pixels, packed, victim):
    arrays = {"images": pixels(20, 2, 2), "labels": pixels(20)}
    paths = {kind: tmp_path / f"train-{kind}-idx{array.ndim}-ubyte{'.gz' * packed}" for kind, array in arrays.items()}
    for kind, array in arrays.items():
        content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
        paths[kind].write_bytes(gzip.compress(content, mtime=0) if packed else content)
    expected = arrays[victim]
    for content, split in survivors(paths[victim], tmp_path):
        found = getattr(split, victim)
        assert found.shape == expected.shape
        # Without gzip there is no checksum, and the right answer is what the file now says.
        assert found.astype(np.uint8).tobytes() == (expected.tobytes() if packed else content[-expected.size :])


def test_csv(save_image, tmp_path):
    shades = {f"scan{shade}.png": shade for shade in (11, 22, 33)}
    for name, shade in shades.items():
        save_image(name, np.full((2, 2), shade, np.uint8))
    (path := tmp_path / "list.csv").write_text(
        'path,label\nscan11.png,bénin\nscan22.png,"ill, badly"\nscan33.png,ill\n'
    )
    for content, split in survivors(path):  # text has no checksum: no row that is still there may be lost or mixed up
        rows = [
            [cell.strip().strip("\0") for cell in row]
            for row in csv.reader(io.StringIO(content.decode(), None), skipinitialspace=True)
        ]
        expected = [(shades[row[0]], row[1]) for row in rows if row and row[0] in shades]
        assert [
            (image[0, 0], split.label_names[label]) for image, label in zip(split.images, split.labels, strict=True)
        ] == expected
        assert len(expected) == content.count(b".png")


@pytest.mark.parametrize("name", ["8.png", "16.png", "a.nii.gz"])
def test_images_with_checksums(save_image, read_image, pixels, tmp_path, name):
    if name == "a.nii.gz":
        nibabel.Nifti1Image(pixels(4, 5, 6), np.eye(4)).to_filename(tmp_path / name)
    else:
        save_image(name, pixels(8, 8, 3) if name == "8.png" else pixels(8, 8) * np.uint16(200))
    expected = read_image(tmp_path / name)
    for _, split in survivors(tmp_path / name, need_labels=False):
        assert np.array_equal(split.images, [expected])


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "lzw.tif", "a.dcm", "a.nii"])
def test_images_without_checksums(save_image, save_dicom, pixels, tmp_path, name):
    """Changed pixels cannot be noticed, but a file that is cut short can."""
    shape = (4, 5, 6) if name == "a.nii" else (16, 16)
    if name == "a.nii":
        nibabel.Nifti1Image(pixels(*shape), np.eye(4)).to_filename(tmp_path / name)
    elif name == "a.dcm":
        save_dicom(name, pixels(*shape) * np.uint16(9), RescaleSlope=2, RescaleIntercept=-1024)
    else:
        save_image(name, pixels(*shape), **({"compression": "tiff_lzw"} if name == "lzw.tif" else {}))
    whole, options = (tmp_path / name).read_bytes(), {"need_labels": False, "like": Preparation(shape)}
    expected = read_split(str(tmp_path / name), "train", **options).images
    for content, split in survivors(tmp_path / name, **options):
        assert split.images.shape == expected.shape
        assert not whole.startswith(content) or np.array_equal(split.images, expected)
