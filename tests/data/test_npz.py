from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.data import read_split
from pnw_hpc.errors import InputError


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_damage_is_refused_or_harmless(save_npz, pixels, write):
    images = pixels(3, 2, 2)
    path = Path(save_npz(write=write, train_images=images, train_labels=[0, 1, 2]))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :] for at in range(0, len(whole), 3)]
    for content in flipped + [whole[:end] for end in range(0, len(whole), 31)]:
        path.write_bytes(content)
        try:
            split = read_split(str(path), "train")
        except InputError:
            continue
        assert np.array_equal(split.images, images)
        assert split.labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize("marker", [b"'descr'", b"(100, ", b"}  ", b"\x07" * 9])
def test_damage_to_an_array_too_long_to_be_checked_with_its_header(save_npz, marker):
    path = Path(save_npz(write=np.savez, train_images=np.full((100, 20, 20), 7, np.uint8)))
    path.write_bytes(path.read_bytes().replace(marker, b"[" + marker[1:], 1))
    with pytest.raises(InputError, match="damaged"):
        read_split(str(path), "train", need_labels=False)


def test_pickles_are_never_loaded(save_npz, tmp_path):
    class LeavesATrace:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    with pytest.raises(InputError, match="pickled"):
        read_split(save_npz(train_images=np.array([LeavesATrace()]), train_labels=[0]), "train")
    assert not (tmp_path / "unpickled").exists()


def test_only_the_split_asked_for_must_be_sound(save_npz, pixels):
    path = save_npz(test_images=pixels(1, 2, 2), test_labels=[3], val_images=np.array([None]))
    assert read_split(path, "test").labels.tolist() == [3]
    with pytest.raises(InputError, match="no train split, only val and test"):
        read_split(path, "train")


def test_another_layout_is_told_the_keys(save_npz, pixels):
    with pytest.raises(InputError, match=r"its keys: a, b.*train_images=images"):
        read_split(save_npz(a=pixels(1, 2, 2), b=[0]), "train")


@pytest.mark.parametrize(
    "keys", [("x_test", "y_test"), ("Test_Images", "labels_test"), ("images", "labels"), ("X", "y")]
)
def test_other_usual_keys(save_npz, pixels, keys):
    images = pixels(2, 3, 4)
    split = read_split(save_npz(**dict(zip(keys, (images, [5, 1]), strict=True))), "test")
    assert np.array_equal(split.images, images)
    assert split.labels.tolist() == [5, 1]


@pytest.mark.parametrize(("name", "labels"), [("train_images", "train_labels"), ("scans", "scans_labels")])
def test_an_npy_file_has_its_labels_beside_it(tmp_path, pixels, name, labels):
    images, path = pixels(2, 3, 4), str(tmp_path / f"{name}.npy")
    np.save(path, images)
    with pytest.raises(InputError, match=f"{labels}.npy"):
        read_split(path, "train")
    np.save(tmp_path / labels, ["b", "a"])
    split = read_split(path, "val")
    assert np.array_equal(split.images, images)
    assert (split.labels.tolist(), split.files, split.originals) == ([1, 0], None, None)
