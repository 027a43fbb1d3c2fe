import gzip
import struct
import tracemalloc
import zlib

import h5py
import nibabel
import numpy as np
import pytest

from pnw_hpc.data import limits, read_split
from pnw_hpc.errors import InputError


def assert_refused_unread(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_split(str(path), "train", need_labels=False)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("side", [9000, 12_000, 2**30])
def test_a_png_bomb(save_image, pixels, side):
    content = bytearray((path := save_image("a.png", pixels(2, 2))).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    assert_refused_unread(path, r"limit .*80,000,000")


@pytest.mark.parametrize("tags", [{"Rows": 60_000, "Columns": 60_000}, {"NumberOfFrames": 2**30}])
def test_a_dicom_bomb(save_dicom, pixels, tags):
    assert_refused_unread(save_dicom("a.dcm", pixels(2, 2), **tags), "limit")


def test_a_nifti_bomb(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    assert_refused_unread(tmp_path / "a.nii.gz", "limit")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**9, 2, 2), "20,000,000 images"),
        ((1, 10**5, 10**5), "pixels an image"),
        ((10**7, 4000, 4000), "160,000.0 GB"),
    ],
)
def test_arrays_too_large(tmp_path, shape, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", shape, "u1", chunks=(1, 2, 2))[0, 0, 0] = 1
    assert_refused_unread(tmp_path / "a.h5", message)
    if "GB" in message:
        with pytest.raises(OSError, match=message):
            read_split(str(tmp_path / "a.h5"), "train", need_labels=False, unpack_to=tmp_path / "images.npy")


def test_too_many_labels(save_npz):
    images, labels = np.zeros((50_001, 1), np.uint8), np.arange(50_001)
    assert len(read_split(save_npz(images=images[1:], labels=labels[1:]), "train").preparation.label_names) == 50_000
    assert_refused_unread(save_npz(images=images, labels=labels), "50,001 different labels")


def test_too_many_files(save_image, pixels, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_IMAGES", 2)
    for row in range(3):
        save_image(f"{row}.png", pixels(2, 2))
    assert_refused_unread(tmp_path, "over 2 images")
