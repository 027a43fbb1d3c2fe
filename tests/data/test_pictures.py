import tracemalloc

import numpy as np
import pytest

from pnw_hpc.data import audit, batches, prepare_arrays, read_split
from pnw_hpc.errors import InputError


@pytest.fixture
def read(save_image, tmp_path):
    def read(*images, **options):
        for row, image in enumerate(images):
            save_image(f"set/a/{row}.tif" if image.dtype == np.float32 else f"set/a/{row}.png", image)
        return read_split(str(tmp_path / "set"), "train", **options)

    return read


@pytest.mark.parametrize(
    ("shapes", "size", "expected"),
    [
        ([(128, 90)] * 2, None, (128, 90)),
        ([(129, 90)] * 2, None, (64, 64)),
        ([(129, 90)] * 2, 200, (200, 200)),
        ([(20, 9), (9, 20)], None, (20, 20)),
        ([(1, 1), (1, 2)], None, (4, 4)),
        ([(8, 8), (8, 8, 3)], None, (8, 8, 3)),
    ],
)
def test_the_shape_that_training_chooses(read, pixels, shapes, size, expected):
    assert read(*(pixels(*shape) for shape in shapes), size=size).images.shape == (2, *expected)


def test_grey_scans_saved_as_rgb_do_not_make_a_set_colour(read, pixels):
    images = pixels(2, 8, 8)
    assert np.array_equal(read(images[0], images[1, ..., None].repeat(3, -1)).images, images)


@pytest.mark.parametrize("threads", [1, 3])
def test_an_image_is_the_same_alone_in_a_folder_and_as_an_array(read, pixels, tmp_path, monkeypatch, threads):
    monkeypatch.setattr(batches, "_threads", lambda pictures: threads)
    images = [pixels(70, 30), pixels(9, 9, 3), pixels(20, 80) * np.uint16(90), pixels(5, 5) * np.uint16(12)] * 4
    split = read(*images)
    for row, name in enumerate(split.files):
        alone = read_split(str(tmp_path / "set" / name), "test", need_labels=False, like=split.preparation)
        assert np.array_equal(alone.images[0], split.images[row])
        assert alone.originals[0] == split.originals[row]
        assert np.array_equal(prepare_arrays([images[row]], split.preparation)[0], alone.images)


def test_deep_images_share_one_range_and_bytes_stay(read):
    split = read(np.uint16([[1000, 2000]]), np.uint16([[5000, 6000]]), np.uint8([[3, 9]]))
    assert split.images.tolist() == [[[0, 51]], [[204, 255]], [[3, 9]]]


def test_images_on_unrelated_scales_each_keep_their_contrast(read):
    split = read(np.float32([[0, 0.2, 1]]), np.float32([[-10, 0, 40]]), np.float32([[0, 1e4, 5e4]]))
    assert split.images.tolist() == [[[0, 51, 255]]] * 3


def test_images_that_only_resizing_made_identical(read):
    blank, speck = np.zeros((2, 200, 300), np.uint8)
    speck[5, 5] = 1
    for images, merged in [((blank, blank), []), ((blank, speck), [[0, 1]]), ((blank, blank.T), [[0, 1]])]:
        split = read(*images)
        assert audit(split.images, split.labels, split.originals).merged == merged


def test_unreadable_images_are_named_together(read, pixels, tmp_path):
    read(*pixels(9, 4, 4))
    for name in ("2.png", "7.png", "9.heic"):
        (tmp_path / "set/a" / name).write_bytes(b"")
    with pytest.raises(
        InputError, match=r"(?s)2\.png cannot be read.*7\.png cannot be read.*9\.heic is not in a format"
    ):
        read()


def test_volumes_and_2d_images_do_not_mix(read, save_dicom, pixels):
    like = read(pixels(4, 4)).preparation
    save_dicom("set/a/volume.dcm", pixels(4, 4, 4))
    with pytest.raises(InputError, match=r"0\.png, with volumes, such as .*volume\.dcm"):
        read()
    with pytest.raises(InputError, match=r"volume\.dcm holds volumes"):
        read(like=like)


def test_unpacking_holds_only_a_few_images(read, pixels, tmp_path):
    expected = read(*pixels(200, 8, 8), size=300).images
    tracemalloc.start()
    try:
        images = read(size=300, unpack_to=tmp_path / "images.npy").images
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.array_equal(images, expected)
    assert peak < images.nbytes / 8
