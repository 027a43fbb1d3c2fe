import numpy as np
import pytest
from sklearn.datasets import load_digits

from pnw_hpc.data import read_split, splits_of
from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.errors import InputError


@pytest.mark.parametrize("flag", ["breastmnist", "pneumoniamnist", "vesselmnist3d"])
def test_official_sets_match_numpys_reading(real_file, flag):
    with np.load(real_file(f"{flag}.npz")) as expected:
        for name, count in catalogue()[flag].samples.items():
            split = read_split(flag, name)
            assert (split.name, len(split.images), len(split.label_names)) == (flag, count, 2)
            assert np.array_equal(split.images, expected[f"{name}_images"])
            assert np.array_equal(split.labels, expected[f"{name}_labels"][:, 0])


def test_size_chooses_the_file(real_file):
    real_file("vesselmnist3d_64.npz")
    assert read_split("vesselmnist3d", "val", size=64).images.shape == (191, 64, 64, 64)


def test_all_joins_the_splits_that_hold_images_in_order(save_npz, pixels):
    images = pixels(3, 2, 2)
    path = save_npz(
        test_images=images[2:], test_labels=[9], val_images=[], train_images=images[:2], train_labels=[0, 1]
    )
    split = read_split(path, "all")
    assert splits_of(path, None) == ["train", "test"]
    assert split.labels.tolist() == [0, 1, 9]
    assert np.array_equal(split.images, images)
    with pytest.raises(InputError, match="no images in val"):
        read_split(path, "val")


def test_labels_are_optional_only_on_request(save_npz, pixels):
    path = save_npz(train_images=pixels(1, 2, 2), train_labels=[4], test_images=pixels(1, 2, 2))
    assert read_split(path, "train", need_labels=False).labels.tolist() == [4]
    assert read_split(path, "test", need_labels=False).labels is None
    assert read_split(path, "all", need_labels=False).labels is None
    with pytest.raises(InputError, match="test_labels"):
        read_split(path, "test")


def test_an_unknown_split_is_refused():
    with pytest.raises(InputError, match="train, val, test or all"):
        read_split("digits", "dev")


def test_digits_are_split_by_label_and_none_is_lost():
    digits, whole = load_digits(), read_split("digits", "all")
    assert sorted(zip(map(bytes, whole.images), whole.labels, strict=True)) == sorted(
        zip(map(bytes, digits.images.astype(np.uint8)), digits.target, strict=True)
    )
    for name, share in {"train": 0.7, "val": 0.1, "test": 0.2}.items():
        counts = np.bincount(read_split("digits", name).labels)
        assert np.abs(counts - share * np.bincount(digits.target)).max() < 1
