from dataclasses import replace

import numpy as np
import pytest

from pnw_hpc.network.capacity import IMAGES_SHARE, stack_size
from pnw_hpc.network.generalising import generalise
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.sgd import Adam
from pnw_hpc.network.stack import Loads, Stack
from pnw_hpc.network.training import Progress, Trainee, train_networks


def random_work(shape, images, networks, load, hidden, outputs=4, epochs=0):
    random = np.random.default_rng(0)
    pixels, labels = random.integers(256, size=(images, *shape), dtype=np.uint8), random.integers(outputs, size=images)
    loads = [np.sort(random.choice(images, load - key % 3, replace=False)) for key in range(networks)]
    untrained = Progress(hidden, epochs=epochs)
    return pixels, [Trainee(rows, labels[rows], outputs, (key,), untrained) for key, rows in enumerate(loads)]


def train_and_check_on_cpu(inputs, trainees):
    trained = train_networks(inputs, trainees)
    for trainee, progress in zip(trainees, trained, strict=True):
        flat = inputs.host[trainee.rows].reshape(len(trainee.rows), -1)
        np.testing.assert_array_equal(progress.network.logits(flat).argmax(axis=1), trainee.targets)
    return trained


def test_an_epoch_never_waits_and_makes_the_same_calls_for_256_networks_as_for_one(cupy):
    calls = []
    for count in (1, 256):
        stack = Stack(*(cupy.ones((count, *shape), np.float32) for shape in [(16, 12), (8, 12), (8, 1)]))
        rows = cupy.zeros((count, 64), np.int64)
        adam, loads = Adam(stack), Loads(cupy.ones((1, 16), np.float32), rows, rows, rows == 0, 64)
        cupy.meter.reset()
        adam.epoch(loads, 0.01, 16)
        assert (adam.steps, cupy.meter.waits, cupy.meter.uploads, cupy.meter.downloaded) == (4, 0, [], 0)
        calls.append(cupy.meter.calls / adam.steps)
    assert calls[0] == calls[1] <= 26


def test_regularised_sgd_waits_only_between_epochs_and_makes_no_calls_for_each_network(cupy):
    found = []
    for count in (1, 256):
        stack = Stack(*(cupy.zeros((count, *shape), np.float32) for shape in [(16, 12), (8, 12), (8, 1)]))
        rows = cupy.zeros((count, 256), np.int64)
        loads = Loads(cupy.ones((1, 16), np.float32), rows, rows, rows == 0, 64)
        waits = []
        cupy.meter.reset()
        generalise(
            stack, loads, 1, 0, 3 * 256, np.random.default_rng(0), lambda _, to=waits: to.append(cupy.meter.waits)
        )
        assert waits == [2, 3, 4]  # one to weigh the labels, and one to report each epoch of 8 steps
        found.append(cupy.meter.calls)
    assert found[0] == found[1]


def test_a_regularised_stack_gets_every_image_right_and_is_nudged_to_more(cupy, gpu):
    images, trainees = random_work((12, 12), 400, 3, 150, 32, epochs=1)
    inputs, before = Inputs(images, 0, gpu), cupy.meter.held
    trained = train_and_check_on_cpu(inputs, trainees)
    assert all(each.scheduled == 1 and each.epochs for each in trained)
    reduction = inputs.reduction(False, True)
    assert cupy.meter.held - before < reduction.directions.nbytes + 4096  # no table stays behind

    first = trainees[0]
    rows = np.append(first.rows, np.setdiff1d(np.arange(400), first.rows)[-1])
    wrong = trained[0].network.logits(images[rows[-1:]].reshape(1, -1)).argmin()
    order, again = rows.argsort(), replace(trained[0], done=False, nudged=True)
    taught = replace(first, rows=rows[order], targets=np.append(first.targets, wrong)[order], progress=again)
    assert train_and_check_on_cpu(inputs, [taught])[0].legs == trained[0].legs


def test_a_whole_leg_makes_no_calls_for_each_network(cupy, gpu):
    calls = []
    for networks in (4, 256):
        images, trainees = random_work((6, 6), 400, networks, 30, 32)
        cupy.meter.reset()
        train_and_check_on_cpu(Inputs(images, 0, gpu), trainees)
        calls.append(cupy.meter.calls)
    assert calls[1] < 3 * calls[0]


def test_resident_images_are_not_sent_again(cupy, gpu):
    images, trainees = random_work((28, 28), 300, 3, 200, 32)
    inputs = Inputs(images, 0, gpu, cupy.asarray(images))
    train_and_check_on_cpu(inputs, trainees)
    assert [size for dtype, size in cupy.meter.uploads if dtype == np.uint8] == [images.nbytes]


@pytest.mark.parametrize(
    ("shape", "load", "hidden"), [((2,), 150, 1), ((4,), 150, 24), ((64, 48, 3), 40, 5), ((16, 16, 16), 40, 5)]
)
def test_hard_loads_and_large_images(gpu, shape, load, hidden):
    images, trainees = random_work(shape, 160, 3, load, hidden)
    assert len(np.unique(images, axis=0)) == len(images)
    trained = train_and_check_on_cpu(Inputs(images, 0, gpu), trainees)
    if shape == (2,):
        assert all(each.wide and each.hidden > 1 and each.isolated for each in trained)


def test_images_one_grey_level_apart_survive_tf32(gpu):
    images, trainees = random_work((12, 12), 80, 1, 80, 32)
    images[1::2] = images[::2]
    images[1::2, 3, 3] ^= 1
    train_and_check_on_cpu(Inputs(images, 0, gpu), [replace(trainees[0], targets=np.arange(80) % 2)])


@pytest.mark.parametrize(
    ("shape", "images", "load", "hidden", "epochs", "megabytes"),
    [((28, 28), 6000, 1500, 125, 0, 160), ((128, 128), 5000, 400, 16, 0, 76), ((28, 28), 3000, 1000, 32, 1, 200)],
)
def test_a_stack_stays_within_the_devices_memory(cupy, gpu, shape, images, load, hidden, epochs, megabytes):
    """The second data set is larger than the device, and streams through it."""
    device = replace(gpu, memory=megabytes << 20)
    pixels, trainees = random_work(shape, images, 64, load, hidden, epochs=epochs)
    size = stack_size(trainees, device, images, shape)
    assert 1 < size < 64
    cupy.meter.reset()
    before = cupy.meter.held
    train_and_check_on_cpu(Inputs(pixels, 0, device), trainees[:size])
    assert cupy.meter.peak - before < (1 - IMAGES_SHARE) * device.memory
