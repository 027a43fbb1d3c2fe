import gzip
import struct

import numpy as np
import pytest

from pnw_hpc.data import read_split, splits_of
from pnw_hpc.errors import InputError

LABELS = np.array([4, 0, 9], np.uint8)


def write_idx(path, array, code=0x08):
    content = struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize(("train", "test", "dot"), [("train", "t10k", "-"), ("emnist-train", "emnist-test", ".")])
def test_a_folder_in_the_usual_spellings(tmp_path, pixels, train, test, dot, ending):
    images = pixels(6, 4, 5)
    for prefix, part in ((train, images[:3]), (test, images[3:])):
        write_idx(tmp_path / f"{prefix}-images{dot}idx3-ubyte{ending}", part)
        write_idx(tmp_path / f"{prefix}-labels{dot}idx1-ubyte{ending}", LABELS)
    split = read_split(str(tmp_path), "all")
    assert splits_of(str(tmp_path)) == ["train", "test"]
    assert (split.name, split.labels.tolist()) == (tmp_path.name, [4, 0, 9] * 2)
    assert np.array_equal(split.images, images)


@pytest.mark.parametrize("split", ["train", "test", "all"])
def test_a_lone_file_serves_any_split(tmp_path, pixels, split):
    images = pixels(3, 2, 2)
    path = write_idx(tmp_path / "t10k-images-idx3-ubyte.gz", images.astype(">i2"), code=0x0B)
    write_idx(tmp_path / "t10k-labels-idx1-ubyte", LABELS)
    assert np.array_equal(read_split(str(path), split).images, images)
    assert splits_of(str(path)) == ["test"]


def test_missing_labels(tmp_path, pixels):
    write_idx(tmp_path / "train-images-idx3-ubyte", pixels(3, 2, 2))
    assert read_split(str(tmp_path), "train", need_labels=False).labels is None
    with pytest.raises(InputError, match="train-labels-idx1-ubyte"):
        read_split(str(tmp_path), "train")


def test_a_folder_must_hold_one_set(tmp_path, pixels):
    with pytest.raises(InputError, match="no images"):
        read_split(str(tmp_path), "train")
    for name in ("a-train-images-idx3-ubyte", "a-train-images-idx3-ubyte.gz"):
        write_idx(tmp_path / name, pixels(3, 2, 2))
    assert splits_of(str(tmp_path)) == ["train"]
    write_idx(tmp_path / "b-train-images-idx3-ubyte", pixels(3, 2, 2))
    with pytest.raises(InputError, match="two sets"):
        splits_of(str(tmp_path))


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_every_cut_and_every_damaged_header_is_refused(tmp_path, pixels, ending):
    path = write_idx(tmp_path / f"train-images-idx3-ubyte{ending}", pixels(3, 2, 2))
    whole = path.read_bytes()
    checked = range(len(whole) - 8, len(whole)) if ending else range(16)  # gzip's CRC and length, or the IDX header
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in checked]
    for content in [whole[:end] for end in range(len(whole))] + flipped + [whole + b"more"]:
        path.write_bytes(content)
        with pytest.raises(InputError):
            read_split(str(path), "train", need_labels=False)
