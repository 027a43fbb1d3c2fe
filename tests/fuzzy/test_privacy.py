"""Real attempts to read training images back from a model file. With the blur off, each of them succeeds."""

import h5py
import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import euclidean_distances

from pnw_hpc import NeuroFuzzyClassifier
from pnw_hpc.data import read_split
from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.blur import blurred

DIGITS, LABELS = (load_digits().images * 15).astype(np.uint8), load_digits().target


def attack(tmp_path, images, labels, public, **settings):
    """The attacker has the file and other images of the same kind, and learns a decoder for the file's own noise.

    It also knows that some sums of the centres are free of noise, and decodes those apart where that helps.
    Returns its squared error on each training image, and that of the most similar public image.
    """
    NeuroFuzzyClassifier(width=3, threshold=0, **settings).fit(images, labels).save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        task = file["tasks/0"]
        name, noise = task.attrs["feature"].decode(), task.attrs["noise"]
        feature = Feature(name, {key: value[...] for key, value in file["features"][name].items()})
        centres, rows = task["rules/centres"][...], task["rules/rows"][...]
        sums = np.linalg.svd(task["weights"][1:], full_matrices=False)[0][:, :-1]
    values = feature.apply(public).reshape(len(public), -1)
    noisy = values + np.random.default_rng(0).normal(0, noise, values.shape)
    public, truth = public.reshape(len(public), -1).astype(float), images[rows].reshape(len(rows), -1).astype(float)
    plain, sharp = (RidgeCV(np.logspace(-2, 9, 12)).fit(each, public).predict(centres) for each in (noisy, values))
    errors = [np.square(each - truth).sum(axis=1) for each in (plain, plain + sums @ (sums.T @ (sharp - plain)))]
    return min(errors, key=np.mean), euclidean_distances(truth, public, squared=True).min(axis=1)


@pytest.mark.parametrize("count", [1, 2, 10, 20, 50], ids="{} images".format)
def test_pixels_come_back_no_better_than_a_strangers(tmp_path, count):
    data = DIGITS[:count], LABELS[:count], DIGITS[300:]
    errors, strangers = attack(tmp_path, *data, features="pixels")
    assert errors.mean() > 0.8 * strangers.mean()
    assert errors.min() > 0.3 * strangers.mean()
    assert attack(tmp_path, *data, features="pixels", blur=0)[0].max() < 0.01 * strangers.mean()


def test_short_rows_come_back_no_better_than_a_strangers(tmp_path):
    rows, labels = load_iris(return_X_y=True)
    rows = (255 * (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)).astype(np.uint8)
    errors, strangers = attack(tmp_path, rows[::3], labels[::3], np.delete(rows, np.s_[::3], axis=0))
    assert errors.mean() > strangers.mean()
    assert errors.min() > 4


def test_the_default_on_real_scans(tmp_path, real_data):
    split = read_split(real_data("pneumoniamnist"), "train")
    data = np.array(split.images[:40]), split.labels[:40], np.array(split.images[-500:])
    errors, strangers = attack(tmp_path, *data, features="patches")
    assert errors.mean() > 0.6 * strangers.mean()
    assert attack(tmp_path, *data, features="patches", blur=0)[0].mean() < 0.5 * errors.mean()


def test_a_few_images_leave_no_trace_in_the_dictionary():
    fits = [
        NeuroFuzzyClassifier(features="small-patches", width=3).fit(DIGITS[n : n + 10], LABELS[:10]) for n in (0, 10)
    ]
    first, second = (each.saved_.model.features["small-patches"].parameters for each in fits)
    assert first
    assert all((first[key] == second[key]).all() for key in first)


def test_the_noise_cancels_in_the_weighted_sums_but_not_on_a_labels_only_image():
    samples = np.random.default_rng(0).integers(0, 256, (21, 4000)).astype(np.float32)
    weights = np.eye(3)[[0] * 10 + [1] * 10 + [2]]
    noise = blurred(samples, weights, 100.0) - samples
    assert noise.std(axis=1).min() > 90
    assert (weights.T @ noise).std(axis=1).round(-1).tolist() == [0, 0, 100]


def test_the_noise_cannot_be_drawn_again_without_every_sample():
    samples, weights = np.zeros((20, 500), np.float32), np.ones((20, 1))
    other = samples.copy()
    other[-1, -1] = 1
    noise = blurred(samples, weights, 50.0)
    assert (noise == blurred(samples, weights, 50.0)).all()
    for again in (blurred(other, weights, 50.0), blurred(samples, weights, 60.0)):
        assert abs(np.corrcoef(noise.ravel(), again.ravel())[0, 1]) < 0.05
