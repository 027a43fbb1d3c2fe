import numpy as np
import pytest
from scipy import fft, linalg, ndimage

from pnw_hpc.features import Feature


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def assert_rounds(found, exact):
    assert found.shape == exact.shape
    assert np.abs(found - np.clip(exact, 0, 255)).max() < 0.51


def test_the_papers_reduction_halves_and_trims():
    images = noise(2, 64, 64, 3)
    expected = images.reshape(2, 32, 2, 32, 2, 3).mean(axis=(2, 4))[:, 1:31, 1:31]
    assert_rounds(Feature("reduced").apply(images), expected)
    for channel, name in enumerate(["red", "green", "blue"]):
        assert_rounds(Feature(f"reduced-{name}").apply(images), expected[..., channel])


def test_the_reduction_takes_volumes_and_leaves_small_images_whole():
    volumes, small = noise(1, 64, 64, 64), noise(2, 28, 28)
    halved = volumes.reshape(1, 32, 2, 32, 2, 32, 2).mean(axis=(2, 4, 6))
    assert_rounds(Feature("reduced").apply(volumes), halved[:, 1:31, 1:31, 1:31])
    assert np.array_equal(Feature("reduced").apply(small), small)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[("red", 200), ("green", 100), ("blue", 40), ("grey", 123), ("yellow", 150), ("cyan", 70)],
        *[("magenta", 120), ("red-green", 178), ("blue-yellow", 73)],
    ],
)
def test_channels_and_mixes_of_one_colour(name, expected):
    assert Feature(name).apply(np.uint8([[[[200, 100, 40]]]])).tolist() == [[[expected]]]


@pytest.mark.parametrize(
    ("shape", "space"), [((9,), (1,)), ((5, 7), (1, 2)), ((5, 7, 3), (1, 2)), ((4, 5, 6), (1, 2, 3))]
)
def test_a_binary_image_splits_at_its_own_mean(shape, space):
    images = noise(6, *shape) // 15
    assert np.array_equal(Feature("binary").apply(images), 255 * (images > images.mean(axis=space, keepdims=True)))


@pytest.mark.parametrize("shape", [(9, 12), (6, 7, 8)])
def test_edges_are_scipys_sobel(shape):
    image = noise(*shape)
    slopes = [ndimage.sobel(image.astype(float), axis, mode="nearest") for axis in range(len(shape))]
    assert_rounds(Feature("edges").apply(image[None])[0], np.linalg.norm(slopes, axis=0) / 4 ** (len(shape) - 1))


@pytest.mark.parametrize("name", ["edges", "svd", "fourier"])
def test_colour_channels_are_transformed_apart(name):
    images = noise(2, 12, 10, 3)
    assert_rounds(Feature(name).apply(images)[..., 1], Feature(name).apply(images[..., 1]).astype(float))


def test_svd_keeps_a_quarter_of_the_singular_values():
    image = noise(12, 16)
    left, values, right = linalg.svd(image.astype(float))
    assert_rounds(Feature("svd").apply(image[None])[0], left[:, :3] @ np.diag(values[:3] - values[3]) @ right[:3])


def test_fourier_is_the_log_spectrum():
    image = noise(8, 8)
    expected = 255 * np.log1p(np.abs(fft.fft2(image.astype(float)))[:, :5] / 8) / np.log1p(255 * 8)
    assert_rounds(Feature("fourier").apply(image[None])[0], expected)


@pytest.mark.parametrize(("angle", "distance"), [(0, 22), (16, 9), (8, 20), (27, 13)])
def test_hough_peaks_at_a_straight_edge(angle, distance):
    rows, columns = np.mgrid[:32, :32] - 15.5
    across = rows * np.sin(angle * np.pi / 32) + columns * np.cos(angle * np.pi / 32) - (distance - 15.5) * 2**0.5
    lines = Feature("hough").apply(np.uint8(255 * np.clip(across + 0.5, 0, 1))[None])[0, 0]
    assert np.unravel_index(lines.argmax(), lines.shape) == (angle, distance)
