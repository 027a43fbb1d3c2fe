import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from pnw_hpc.errors import InputError
from pnw_hpc.fuzzy import batch, online, partition
from pnw_hpc.fuzzy.mending import mend
from pnw_hpc.fuzzy.rules import Rules
from pnw_hpc.fuzzy.trial import folds_of, least_loss
from pnw_hpc.network.inputs import Inputs


def rules_at(centres, sigma=50.0, membership="gaussian"):
    return Rules(np.array(centres, np.int16), np.zeros(len(centres)), np.arange(len(centres)), sigma, membership)


def test_a_rule_is_a_product_of_one_gaussian_an_input():
    values, centres = np.random.default_rng(0).integers(0, 256, (2, 5, 3))
    by_input = np.exp(-((values[:, None] - centres) ** 2) / (2 * 50**2))
    signals = rules_at(centres).fire(values.astype(np.float32))
    np.testing.assert_allclose(signals, np.c_[np.ones(5), by_input.prod(axis=2)], rtol=1e-4)


def test_an_epanechnikov_rule_has_no_tail():
    signals = rules_at([[0, 0]], 10.0, "epanechnikov").fire(np.array([[0, 0], [6, 8], [10, 10], [99, 0]], np.float32))
    assert signals[:, 1].tolist() == [1, 0.5, 0, 0]


@pytest.mark.parametrize(("forgetting", "energy"), [(0, 1.25), (0.5, 2.25), (1, 3.25)])
def test_one_online_step_by_hand(forgetting, energy):
    """u = (1, ½) and r = 2. The logits (ln 3, 0) give ŷ = (¾, ¼), so for label 1 the error is (−¾, ¾)."""
    start = np.array([[0, 0], [2 * math.log(3), 0]])
    weights, after = online.update(start, 2.0, np.array([[1, 0.5]]), np.array([1]), forgetting)
    assert after == energy
    np.testing.assert_allclose(weights - start, np.array([[-0.75, 0.75], [-0.375, 0.375]]) / energy)


@pytest.mark.parametrize("centred", [False, True])
def test_a_kaczmarz_step_moves_the_logits_by_exactly_the_error(centred):
    signal = np.array([[1, 0.9, 0.8, 0.4]])
    weights, _ = online.update(np.zeros((4, 2)), 7.0, signal, np.array([0]), 0, centred=centred)
    np.testing.assert_allclose(signal @ weights, [[0.5, -0.5]])
    assert np.allclose(weights[1:].sum(axis=0), 0) == centred


@given(st.integers(0, 99), st.integers(1, 700), st.integers(1, 90), st.integers(1, 600))
def test_scatter_is_the_papers_loop(seed, count, threshold, most):
    points = np.random.default_rng(seed).integers(0, 256, (count, 2))
    threshold += 0.25  # no distance is that, so rounding decides nothing
    expected = []
    for row, point in enumerate(points):
        if len(expected) < most and (np.linalg.norm(points[expected] - point, axis=1) > threshold).all():
            expected.append(row)
    found = partition.scatter(Inputs(points, 0), np.arange(count), rules_at(np.zeros((0, 2))), threshold, most)
    assert found.tolist() == expected


def test_grid_and_diagonal():
    assert partition.grid(2, 15).tolist() == [[a, b] for a in (0, 128, 255) for b in (0, 128, 255)]
    assert partition.diagonal(2, 3).tolist() == [[0, 0], [128, 128], [255, 255]]
    with pytest.raises(InputError, match="4,096, and --rules allows 2,048"):
        partition.grid(12, 2048)
    with pytest.raises(InputError, match=r"about 10\^236"):
        partition.grid(784, 2048)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=60))
def test_labels_take_turns_and_every_fold_leaves_each_label_some_rows(labels):
    labels = np.array(labels)
    order, folds = partition.in_turns(labels, np.random.default_rng(0)), folds_of(labels)
    assert sorted(order) == list(range(len(labels)))
    assert set(labels[order[: len(set(labels))]]) == set(labels)
    assert all(set(labels[folds != fold]) == set(labels) for fold in range(5))


def test_the_trials_loss_is_the_balanced_cross_entropy():
    random = np.random.default_rng(0)
    labels = random.choice(3, 20_000, p=[0.7, 0.2, 0.1])
    logits = 4 * (np.eye(3)[labels] + random.normal(size=(20_000, 3)))
    loss, scale = least_loss(logits, labels)
    levels = np.exp(logits / 4) / np.exp(logits / 4).sum(axis=1, keepdims=True)
    assert scale == 0.25
    assert loss == pytest.approx(log_loss(labels, levels, sample_weight=1 / np.bincount(labels)[labels]), abs=1e-3)


@pytest.fixture
def problem(monkeypatch):
    """More rows than one block, of which only the first is kept."""
    monkeypatch.setattr(batch, "BLOCK", 32)
    monkeypatch.setattr(batch, "KEPT_VALUES", 2000)
    random = np.random.default_rng(0)
    values, labels = random.integers(0, 256, (90, 20)), random.integers(0, 3, 90)
    rules = rules_at(values[:60], 300.0)
    return batch.Firing(rules, Inputs(values, 0), np.arange(90)), rules.fire(values.astype(np.float32)), labels


def test_refit_is_ridge_regression(problem):
    firing, signals, labels = problem
    targets, emphasis = np.eye(3)[labels], batch.emphasis_of(labels)
    weights, _ = batch.refit(firing, np.zeros((61, 3)), targets, emphasis, 0.3)
    peer = Ridge(alpha=0.3).fit(signals[:, 1:], targets, sample_weight=emphasis)
    np.testing.assert_allclose(weights, np.c_[peer.intercept_, peer.coef_].T, atol=1e-4)


def test_mending_lifts_the_rows_that_ask(problem):
    firing, signals, labels = problem
    weights, hessian = batch.refit(firing, np.zeros((61, 3)), np.eye(3)[labels], np.ones(90), 3.0)
    right = (signals @ weights).argmax(axis=1) == labels
    asked = right | (np.arange(90) < 40)
    assert (asked & ~right).sum() > 5
    mended = mend(firing, weights, hessian, labels, np.where(asked, 0.1, -np.inf))
    assert ((signals @ mended).argmax(axis=1) == labels)[asked].all()
