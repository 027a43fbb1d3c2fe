from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits

from pnw_hpc.errors import PNWError, Stopped
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.isolation import UNITS_PER_IMAGE
from pnw_hpc.network.plain import MARGIN
from pnw_hpc.network.training import Progress, Trainee, train_networks


def assert_learnt(progress, images, labels):
    """In float64, with no code of the product."""
    w1, b1, w2, b2 = (layer.astype(np.float64) for layer in progress.network)
    logits = np.maximum(images.reshape(len(images), -1) @ w1 + b1, 0) @ w2 + b2
    lead = logits[np.arange(len(labels)), labels][:, None] - logits
    assert ((lead >= MARGIN / 4).sum(axis=1) == len(b2) - 1).all()
    assert (progress.done, progress.gdt_accuracy, progress.unlearnt) == (True, 1, 0)
    assert len(b1) == progress.hidden + UNITS_PER_IMAGE * progress.isolated


def train(images, labels, hidden=32, outputs=None, seed=0):
    trainee = Trainee(np.arange(len(images)), labels, outputs or labels.max() + 1, (seed,), Progress(hidden))
    (progress,) = train_networks(Inputs(images, seed), [trainee])
    assert_learnt(progress, images, labels)
    return progress


@pytest.fixture(scope="module")
def digits():
    images, labels = load_digits(return_X_y=True)
    return images.astype(np.uint8).reshape(-1, 8, 8), labels


def test_digits_take_one_leg_and_generalise(digits):
    images, labels = digits
    progress = train(images[:1400], labels[:1400], hidden=125)
    assert (progress.legs, progress.network.w1.shape, progress.network.w1.dtype) == (1, (64, 125), np.float32)
    assert 0.9 < progress.sgd_accuracy < 1
    assert (progress.network.logits(images[1400:].reshape(-1, 64)).argmax(axis=1) == labels[1400:]).mean() > 0.87


def test_the_seed_decides_the_weights(digits):
    first, again, other = (train(*digits, seed=seed).network.w1 for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("count", "shape", "outputs"), [(2000, (12, 12), 10), (1000, (28, 28), 2), (300, (3,), 4)])
def test_random_labels(random, count, shape, outputs):
    train(random.integers(256, size=(count, *shape), dtype=np.uint8), random.integers(outputs, size=count))


@pytest.mark.parametrize("difference", [1, 100])
@pytest.mark.parametrize("shape", [(28, 28), (64, 128)])
def test_twins_that_differ_in_one_pixel(random, shape, difference):
    images = random.integers(150, size=(60, *shape), dtype=np.uint8).repeat(2, axis=0)
    images.reshape(120, -1)[np.arange(1, 120, 2), random.integers(784, size=60)] += difference
    train(images, np.arange(120) % 2)


def test_twins_with_equal_block_sums():
    images = np.zeros((2, 128, 128), np.uint8)
    images[0, 0, 0] = images[1, 0, 1] = 255
    assert train(images, np.array([0, 1])).isolated


def test_every_grey_level_with_labels_in_turn():
    train(np.arange(256, dtype=np.uint8)[:, None], np.arange(256) % 2)


def test_a_label_with_one_image(digits):
    images, labels = digits
    assert not train(images, np.where(np.arange(len(labels)) == 5, 10, labels)).isolated


@pytest.mark.parametrize("outputs", [1, 3])
def test_one_label_only(digits, outputs):
    assert train(digits[0], np.zeros(len(digits[0]), np.int64), outputs=outputs).legs == 1


def test_one_hidden_unit_grows(digits):
    assert 1 < train(*digits, hidden=1).hidden <= 64


@pytest.mark.parametrize("count", [1, 40])
def test_blank_images(count):
    train(np.zeros((count, 28, 28), np.uint8), np.ones(count, np.int64))


def test_equal_images_with_two_labels_end_in_an_error():
    with pytest.raises(PNWError, match="same input as a row with another label"):
        train(np.zeros((2, 4), np.uint8), np.array([0, 1]))


def test_a_stack_with_loads_of_any_length(digits):
    images, labels = digits
    loads = [np.arange(900), np.arange(3), np.arange(500, 1700, 2), np.array([1796])]
    trainees = [Trainee(rows, labels[rows], 10, (key,), Progress(18)) for key, rows in enumerate(loads)]
    for rows, progress in zip(loads, train_networks(Inputs(images, 0), trainees), strict=True):
        assert_learnt(progress, images[rows], labels[rows])
        assert (progress.legs, progress.hidden) == (1, 18)


@pytest.mark.parametrize("isolated", [False, True])
def test_a_trained_network_goes_on_to_a_larger_load(random, digits, isolated):
    images, labels = digits
    if isolated:
        images, labels = random.permutation(256).astype(np.uint8)[:, None], random.integers(3, size=256)
    first = train(images[:200], labels[:200])
    assert bool(first.isolated) == isolated
    trainee = Trainee(np.arange(len(images)), labels, labels.max() + 1, (1,), replace(first, done=False))
    (second,) = train_networks(Inputs(images, 0), [trainee])
    assert_learnt(second, images, labels)
    assert second.sgd_accuracy == first.sgd_accuracy


def test_the_pulse_can_stop_training(digits):
    beats = iter(range(5))

    def pulse():
        if next(beats) == 4:
            raise Stopped

    with pytest.raises(Stopped):
        train_networks(Inputs(digits[0], 0, pulse=pulse), [Trainee(np.arange(1797), digits[1], 10, (0,), Progress(8))])


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.data())
def test_any_load_without_double_labels_is_learnt(data):
    shape = data.draw(st.tuples(st.integers(1, 40), st.integers(1, 12)))
    greys = data.draw(st.sampled_from([st.integers(0, 1), st.integers(254, 255), st.integers(0, 255)]))
    images = np.unique(data.draw(arrays(np.uint8, shape, elements=greys, fill=st.nothing())), axis=0)
    outputs = data.draw(st.integers(1, 6))
    labels = data.draw(arrays(np.int64, len(images), elements=st.integers(0, outputs - 1), fill=st.nothing()))
    train(images, labels, data.draw(st.integers(1, 9)), outputs)
