import numpy as np
import pytest

from pnw_hpc.network import training
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.nudging import nudge
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.training import Progress, Trainee, train_networks
from tests.running import blobs


def trained(images, labels, hidden=64, epochs=10):
    trainee = Trainee(np.arange(len(labels)), labels, 4, (0,), Progress(hidden, epochs=epochs))
    return train_networks(Inputs(images, 0), [trainee])[0]


def margins_of(network, images, labels):
    return margins(network.logits(images.reshape(len(images), -1).astype(np.float32)), labels)


def test_it_reaches_zero_errors_through_wrong_labels_and_generalises_better_than_plain_training():
    (images, labels), unseen = blobs(1500, shape=(24, 24), noise=150), blobs(2000, shape=(24, 24), noise=150, seed=1)
    labels[::10] = (labels[::10] + 1) % 4
    regularised, plain = trained(images, labels), trained(images, labels, epochs=0)
    assert regularised.epochs  # it did not have to fall back on plain training
    assert margins_of(regularised.network, images, labels).min() >= MARGIN / 2
    accuracies = [(margins_of(each.network, *unseen) > 0).mean() for each in (regularised, plain)]
    assert accuracies[0] > accuracies[1] + 0.02


def test_a_long_schedule_is_cut_into_legs_that_can_be_saved(monkeypatch):
    monkeypatch.setattr(training, "LEG_OPERATIONS", 3e7)
    images, labels = blobs(400)
    inputs, progress, shares = Inputs(images, 0), Progress(32, epochs=10), []
    while not progress.done:
        (progress,) = training.train_leg(inputs, [Trainee(np.arange(400), labels, 4, (0,), progress)])
        shares.append(progress.scheduled)
    assert 0 < shares[0] < 0.5
    assert shares == sorted(shares)
    assert margins_of(progress.network, images, labels).min() >= MARGIN / 2


@pytest.mark.parametrize("case", ["random labels", "twins", "blank", "one image"])
def test_it_always_ends_with_zero_errors(case):
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 255, (300, 5), np.uint8), random.integers(0, 4, 300)
    if case == "twins":
        images[1], labels[:2] = images[0] + np.eye(5, dtype=np.uint8)[0], (0, 1)
    elif case != "random labels":
        images, labels = images[:1] * (case != "blank"), labels[:1]
    assert margins_of(trained(images, labels, hidden=4).network, images, labels).min() >= MARGIN / 2


def test_a_nudge_teaches_a_few_images_and_moves_little_else():
    images, labels = blobs(1010, shape=(16, 16), noise=100)
    labels[1000:] = (labels[1000:] + 1) % 4
    before = trained(images[:1000], labels[:1000]).network
    assert (margins_of(before, images, labels)[1000:] < 0).sum() >= 8
    after, _ = nudge(before, Inputs(images, 0), np.arange(1010), labels)
    assert margins_of(after, images, labels).min() >= MARGIN / 2
    unseen = blobs(2000, shape=(16, 16), noise=100, seed=1)
    assert (margins_of(after, *unseen) > 0).mean() > (margins_of(before, *unseen) > 0).mean() - 0.02
    assert nudge(before, Inputs(images, 0), np.arange(1010), (labels + 1) % 4) is None


def test_known_margins_spare_a_nudge_most_images_and_lose_none(monkeypatch):
    images, labels = blobs(6010, shape=(16, 16), noise=100)
    images[6000:], labels[6000:] = images[:10] ^ 31, (labels[:10] + 1) % 4  # each has a near twin with a wide margin
    before, shown = trained(images[:6000], labels[:6000]).network, []
    floors, logits = margins_of(before, images, labels).clip(0), Network.logits
    monkeypatch.setattr(Network, "logits", lambda self, flat: shown.append(len(flat)) or logits(self, flat))
    after, _ = nudge(before, Inputs(images, 0), np.arange(6010), labels, floors)
    assert max(shown) < 4500
    assert margins_of(after, images, labels).min() >= MARGIN / 2
