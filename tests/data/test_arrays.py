import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from pnw_hpc.data import Preparation, audit, digests, prepare_arrays, read_split
from pnw_hpc.errors import InputError


@pytest.fixture
def images(pixels):
    images = pixels(5, 6, 7)
    images[0, 0, :2] = 0, 255
    return images


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x.tolist(),
        lambda x: x / 255,
        lambda x: np.float32((x - 100.0) / 37),
        lambda x: x * np.uint16(257),
        lambda x: x * np.int16(16) - 1024,
        lambda x: (x - 127.5) * 1.4e306,
        lambda x: x * 1e-300 - 1e-298,
        lambda x: x + 1e15,
        lambda x: x * 1e-9,
        lambda x: x * 1e-6 + 0.5,
    ],
)
def test_any_range_comes_back_as_the_same_bytes(images, form):
    prepared, preparation = prepare_arrays(form(images), None)
    assert np.array_equal(prepared, images)
    assert np.array_equal(prepare_arrays(form(images)[3:], Preparation.from_json(preparation.as_json()))[0], images[3:])


@pytest.mark.parametrize("form", [np.int64, lambda x: x / 255, lambda x: x * np.uint16(257)])
def test_a_model_of_bytes_takes_the_usual_other_scales(images, form):
    assert np.array_equal(prepare_arrays(form(images), prepare_arrays(images, None)[1])[0], images)


def test_a_model_of_masks_does_not_take_one_for_white(images):
    masks = images // 128
    assert np.array_equal(prepare_arrays(np.float32(masks), prepare_arrays(masks, None)[1])[0], masks)


def test_flat_columns_are_scaled_each_by_itself_and_clip():
    rows, preparation = prepare_arrays([[0.001, 1000, 7], [0.002, 5000, 7], [0.006, 6000, 7]], None)
    assert rows.tolist() == [[0, 0, 0], [51, 204, 0], [255, 255, 0]]
    assert prepare_arrays([[1, -1e308, 9]], preparation)[0].tolist() == [[255, 0, 0]]
    assert prepare_arrays(np.uint8([[0, 200, 7]]), preparation)[0].tolist() == [[0, 0, 0]]


def test_channels_first(pixels):
    colour, volumes = pixels(2, 6, 7, 3), pixels(2, 5, 6, 7)
    assert np.array_equal(prepare_arrays(colour.transpose(0, 3, 1, 2), None)[0], colour)
    assert np.array_equal(prepare_arrays(colour[:, None, ..., 0], None)[0], colour[..., 0])
    assert np.array_equal(prepare_arrays(volumes[:, None], None)[0], volumes)


@pytest.mark.parametrize(("shape", "mode"), [((4, 9), "L"), ((20, 5, 3), "RGB")])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_resizing_is_pillows(pixels, shape, mode, channels):
    images = pixels(3, 11, 7, *channels)
    expected = [Image.fromarray(one).convert(mode).resize(shape[1::-1], Image.Resampling.BILINEAR) for one in images]
    # Pillow may take the axes in the other order, and it rounds after each.
    assert np.abs(prepare_arrays(images, Preparation(shape))[0] - np.int64(expected)).max() <= 1


def test_a_volume_is_resized_along_every_axis():
    depth, down, across = np.indices((8, 12, 16))
    volume = np.uint8(10 * depth + 6 * down + 2 * across)
    (small,), _ = prepare_arrays([volume], Preparation((4, 6, 8)))
    means = volume.reshape(4, 2, 6, 2, 8, 2).mean(axis=(1, 3, 5))
    assert np.array_equal(small[1:-1, 1:-1, 1:-1], means[1:-1, 1:-1, 1:-1])


def test_only_large_images_that_are_not_bytes_shrink_unasked(pixels):
    large = pixels(1, 130, 200)
    assert prepare_arrays(large, None)[0].shape == (1, 130, 200)
    assert prepare_arrays(large, None, size=16)[0].shape == (1, 16, 16)
    assert prepare_arrays(large / 255, None)[0].shape == (1, 64, 64)
    assert prepare_arrays(pixels(1, 70, 5, 5) / 255, None)[0].shape == (1, 32, 32, 32)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data(), st.sampled_from(["u1", "u2", "i2", "i8", "f2", "f4", "f8", "?"]), st.sampled_from([(4,), (2, 5)]))
def test_an_image_does_not_depend_on_its_batch(data, dtype, shape):
    finite = {"allow_nan": False, "allow_infinity": False}
    training, later = (data.draw(arrays(dtype, (3, *shape), elements=finite)) for _ in range(2))
    with np.errstate(all="raise", under="ignore"):
        prepared, learnt = prepare_arrays(training, None)
        assert np.array_equal(prepare_arrays(training, Preparation.from_json(learnt.as_json()))[0], prepared)
        for like in (learnt, Preparation((4,) * len(shape))):
            alone = [prepare_arrays(one[None], like)[0][0] for one in later]
            assert np.array_equal(prepare_arrays(later, like)[0], alone)


@pytest.mark.parametrize(
    ("values", "shape", "message"),
    [
        ([[0, 1], [2, np.nan]], None, "NaN in row 1"),
        ([[np.inf, 1]], (2,), "infinity in row 0"),
        ([[1, 2, 3]], (2,), r"\(3,\), but the model takes flat rows of the shape \(2,\)"),
        (np.zeros((1, 4)), (2, 2), "takes 2D images"),
        (np.zeros((1, 4, 4, 4)), (4, 4, 3), "holds volumes"),
        ([[1, 2], [3]], None, "one shape"),
        (np.zeros((0, 4)), None, "no images"),
        ([[1j]], None, "not pixels"),
        (3, None, "shape"),
    ],
)
def test_bad_arrays_are_refused(values, shape, message):
    with pytest.raises(InputError, match=message):
        prepare_arrays(values, shape and Preparation(shape))


def test_images_that_only_scaling_made_identical_are_told_from_copies(save_npz):
    values = np.array([0, 1000, 1001, 60_000, 60_000]).repeat(4).reshape(5, 2, 2)
    split = read_split(save_npz(images=values, labels=[0, 0, 1, 0, 1]), "train")
    found = audit(split.images, split.labels, split.originals)
    assert (found.double_labelled, found.merged) == ([[1, 2], [3, 4]], [[1, 2]])
    assert split.originals[0] == digests(split.images)[0]  # it lost nothing
