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
    with pytest.raises(InputError, match=r"its keys: x, y.*train_images=images"):
        read_split(save_npz(x=pixels(1, 2, 2), y=[0]), "train")
