"""The vote against a slow, literal reading of section 3 of the paper."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pnw_hpc.web.architecture import EXPAT
from pnw_hpc.web.vote import nearest_one_hot, seeded_draw, vote


def best(entries, draw):
    """Of (label, votes, loss): the most votes, then the least loss, then a draw among the labels."""
    most = max(votes for _, votes, _ in entries)
    least = min(loss for _, votes, loss in entries if votes == most)
    tied = sorted({label for label, votes, loss in entries if votes == most and loss == least})
    return tied[draw % len(tied)], most, least


def literal_vote(labels, losses, draw):
    classes = []
    for class_labels, class_losses in zip(labels, losses, strict=True):
        groups = []
        for pool, pool_losses in zip(class_labels, class_losses, strict=True):
            counts = Counter(pool)
            entries = [(label, counts[label], loss) for label, loss in zip(pool, pool_losses, strict=True)]
            groups.append(best(entries, draw("group")))
        classes.append(best(groups, draw("class")))
    contenders = [entry for entry in classes if entry[0] != EXPAT]
    return best(contenders, draw("model")) if contenders else (EXPAT, len(classes), 0.0)


@settings(max_examples=60)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 5), st.integers(1, 4), st.integers(0, 2**32))
def test_it_is_the_papers_vote(classes, groups, features, loss_levels, seed):
    random, shape = np.random.default_rng(seed), (40, classes, groups, features)
    outputs = random.integers(0, 3 + (classes > 1), shape)
    labels = np.where(outputs == 3, EXPAT, outputs + 3 * np.arange(classes)[:, None, None])
    losses = random.integers(0, loss_levels, shape) / 8  # few levels, so that losses tie too
    draw = seeded_draw(seed, random.integers(0, 256, (40, 5), np.uint8))
    ballot = vote(labels, losses, draw)
    for n in range(40):
        expected = literal_vote(labels[n].tolist(), losses[n].tolist(), lambda level, n=n: draw(n, level))
        assert (ballot.label[n], ballot.votes[n], ballot.loss[n]) == expected


@pytest.mark.parametrize(
    ("labels", "losses", "expected"),
    [
        ([[[1, 1, 2]]], [[[0.4, 0.3, 0.0]]], (1, 2, 0.3)),  # the majority beats a smaller loss
        ([[[1, 2]]], [[[0.4, 0.1]]], (2, 1, 0.1)),
        ([[[1, 1, 2], [2, 2, 2]]], [[[0.0, 0.0, 0.0], [0.5, 0.4, 0.5]]], (2, 3, 0.4)),
        ([[[EXPAT, EXPAT]], [[3, 4]]], [[[0.0, 0.0]], [[0.3, 0.2]]], (4, 1, 0.2)),  # any label beats expat
        ([[[EXPAT]], [[EXPAT]], [[EXPAT]]], [[[0.1]], [[0.2]], [[0.3]]], (EXPAT, 3, 0.0)),
    ],
)
def test_cases_worked_by_hand(labels, losses, expected):
    ballot = vote(np.array([labels]), np.array([losses]), lambda *_: 0)
    assert (ballot.label[0], ballot.votes[0], ballot.loss[0]) == expected


def test_the_draw_is_uniform_and_follows_the_image():
    images = np.random.default_rng(0).integers(0, 256, (3000, 6), np.uint8)
    labels, losses = np.tile([0, 1, 2], (3000, 1, 1, 1)), np.zeros((3000, 1, 1, 3))
    drawn = vote(labels, losses, seeded_draw(7, images)).label
    assert np.abs(np.bincount(drawn) - 1000).max() < 100
    assert (vote(labels, losses, seeded_draw(7, images[::-1])).label == drawn[::-1]).all()
    assert (vote(labels, losses, seeded_draw(8, images)).label != drawn).any()


def test_a_networks_loss_is_its_squared_distance_to_the_nearest_one_hot_vector():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), (2, 30))  # (networks, n, K)
    distances = ((probabilities[:, :, None] - np.eye(5)) ** 2).sum(axis=3)
    output, loss = nearest_one_hot(probabilities.mT)
    assert (output == distances.argmin(axis=2)).all()
    np.testing.assert_allclose(loss, distances.min(axis=2))
