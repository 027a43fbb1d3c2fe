import resource
import tracemalloc

import numpy as np
import pytest

from pnw_hpc.data import Preparation, read_split, stored
from pnw_hpc.errors import InputError


def read(path, **options):
    return read_split(path, "all", need_labels=False, **options).images


@pytest.mark.parametrize("unpack", [False, True])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float16, lambda x: x.astype(">i4")])
@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ((1,), (1,)),
        ((9,), (9,)),
        ((4, 5), (4, 5)),
        ((4, 5, 1), (4, 5)),
        ((4, 5, 3), (4, 5, 3)),
        ((2, 4, 5, 1), (2, 4, 5)),
    ],
)
def test_shapes_and_types(save_npz, pixels, tmp_path, monkeypatch, saved, expected, form, unpack):
    monkeypatch.setattr(stored, "BLOCK_BYTES", 50)
    images = pixels(9, *saved)
    path = save_npz(train_images=form(images[:7]), test_images=form(images[7:]))
    found = read(path, unpack_to=tmp_path / "images.npy" if unpack else None)
    assert (found.dtype, found.flags.c_contiguous, isinstance(found, np.memmap)) == (np.uint8, True, unpack)
    assert np.array_equal(found, images.reshape(9, *expected))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_numbers_are_refused_and_leave_no_file(save_npz, tmp_path, value):
    path = save_npz(train_images=np.full((2, 3, 3), value))
    with pytest.raises(InputError, match=r"(NaN|infinity) in row 0"):
        read(path, unpack_to=tmp_path / "images.npy", like=Preparation((3, 3)))
    assert [file.name for file in tmp_path.iterdir()] == ["set.npz"]


@pytest.mark.parametrize("shape", [(), (5,), (5, 0), (0, 3, 3), (2, 3, 3, 3, 3)])
def test_shapes_that_are_not_images_are_refused(save_npz, shape):
    with pytest.raises(InputError, match=r"shape|no images"):
        read(save_npz(train_images=np.zeros(shape, np.uint8)))


def test_text_is_refused(save_npz):
    with pytest.raises(InputError, match="not pixels"):
        read(save_npz(train_images=[["a.png"]]))


def test_splits_must_share_a_shape(save_npz, pixels):
    with pytest.raises(InputError, match="one shape"):
        read(save_npz(train_images=pixels(2, 4, 6), test_images=pixels(2, 6, 4)))


@pytest.mark.parametrize("value", [np.uint8(9), np.float32(0.3)])
def test_unpacking_holds_only_a_block(save_npz, tmp_path, monkeypatch, value):
    monkeypatch.setattr(stored, "BLOCK_BYTES", 1 << 16)
    path = save_npz(train_images=np.full((4096, 64, 64), value))
    tracemalloc.start()
    try:
        images = read(path, unpack_to=tmp_path / "images.npy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < images.nbytes / 8


def test_a_failed_write_is_an_os_error(save_npz, pixels, tmp_path):
    path = save_npz(train_images=pixels(100, 28, 28))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # stands in for a full disk
    try:
        with pytest.raises(OSError, match="too large"):
            read(path, unpack_to=tmp_path / "images.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.name for file in tmp_path.iterdir()] == ["set.npz"]
