"""What a run chooses by itself."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from pnw_hpc import PNWClassifier
from pnw_hpc.cluster.local import local_crew
from pnw_hpc.data import Preparation, Split
from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.web.presets import PAPER
from pnw_hpc.web.settings import Choices
from pnw_hpc.web.trial import RIDGE, choose_features, held_out_error
from pnw_hpc.work.calibration import best_temperature
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.feature_jobs import fit_features
from tests.running import blobs


def split_of(name, count, shape, labels=4):
    images = np.broadcast_to(np.uint8(0), (count, *shape))
    return Split(name, images, np.arange(count) % labels, {}, Preparation(shape))


def test_defaults_follow_shape_and_size_and_never_the_name():
    named, unnamed = (Choices().settle(split_of(name, 5000, (28, 28, 3))) for name in ("bloodmnist", "mine"))
    assert named == unnamed
    assert named.epochs
    assert named.rivals
    assert Choices().settle(split_of("", 250_000, (28, 28))).architecture.groups == 3
    assert set(Choices().settle(split_of("", 500, (30,))).features) == {"pixels"}
    assert not Choices(features=("pixels",)).settle(split_of("", 500, (28, 28))).epochs
    assert Choices(features=("pixels",), effort="quick").settle(split_of("", 500, (28, 28))).epochs


def test_there_is_a_preset_for_each_medmnist_set():
    assert set(PAPER) == set(catalogue())
    inputs = {
        name: Choices(preset="paper").settle(split_of(name, 100, shape, 9)).features[:2]
        for name, shape in [("pathmnist", (64, 64, 3)), ("breastmnist", (64, 64)), ("octmnist", (64, 64))]
    }
    assert inputs == {
        "pathmnist": ("reduced-red", "reduced-green"),
        "breastmnist": ("reduced", "reduced"),
        "octmnist": ("pixels", "pixels"),
    }


def test_the_trials_closed_form_is_the_error_of_really_leaving_each_image_out():
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(30, 5)), np.eye(3)[random.integers(0, 3, 30)]
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    kernel, centred = np.exp(-distances / (2 * distances.mean())), targets - targets.mean(axis=0)
    errors = []
    for row in range(30):
        rest = np.arange(30) != row
        weights = np.linalg.solve(kernel[rest][:, rest] + RIDGE * np.eye(29), centred[rest])
        errors.append(((kernel[row, rest] @ weights - centred[row]) ** 2).sum())
    assert held_out_error(points.astype("f"), targets.astype("f")) == pytest.approx(np.mean(errors), rel=1e-3)


@pytest.mark.parametrize(("label_is", "winner"), [("where", "small-patches"), ("what", "small-symmetric-patches")])
def test_the_trial_keeps_orientation_only_where_it_matters(label_is, winner):
    random, labels = np.random.default_rng(0), np.arange(240) % 4
    images = random.normal(100, 40, (240, 16, 16))
    corners = np.zeros((4, 16, 16))
    corners[0, 1:7, 1:4] = corners[1, 1:7, 1:7] = corners[2, 1:3, 4:12] = corners[3, 5:8, 5:8] = 45
    for image, label in zip(images, labels, strict=True):
        image += np.rot90(corners[0], label) if label_is == "where" else np.rot90(corners[label], random.integers(4))
    model = PNWClassifier(effort="quick", arch="1-1-1").fit(images.clip(0, 255).astype(np.uint8), labels)
    assert list(model.saved_.model.features) == [winner]
    assert model.certificate_["errors"] == 0


def test_the_trial_can_judge_with_very_many_labels(tmp_path):
    digits, random = load_digits(), np.random.default_rng(0)
    rows = random.integers(len(digits.images), size=(3, 8000))
    images = np.concatenate((15 * digits.images[rows]).astype(np.uint8), axis=2)
    examples = Examples.of(images, [100, 10, 1] @ digits.target[rows], {})
    rivals = [("small-symmetric-patches",), ("small-patches",)]
    with local_crew(images, tmp_path, 0, "cpu", 1) as crew:
        features = fit_features(crew, [name for (name,) in rivals])
        assert choose_features(crew, rivals, features, [examples], None, 0)[0] == ("small-patches",)


def test_the_temperature_that_made_the_labels_is_found():
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.ones(4), 4000)
    labels = (np.log(scores) / 0.5 + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert best_temperature(scores, labels) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("validated", [True, False])
def test_scores_are_calibrated_with_or_without_validation_data(validated):
    def data(count, seed):
        images, labels = blobs(count, shape=(60,), noise=75, seed=seed)
        return images, labels

    model = PNWClassifier().fit(*data(1500, 0), validation=data(500, 1) if validated else None)
    images, labels = data(3000, 2)
    assert model.predict_proba(images).max(axis=1).mean() == pytest.approx(model.score(images, labels), abs=0.03)
    assert model.saved_.model.tasks[0].temperature != 1
