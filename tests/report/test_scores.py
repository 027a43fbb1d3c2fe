from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from pnw_hpc.report.scores import score
from pnw_hpc.web.architecture import EXPAT
from tests.report.made import model_of, prediction_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # scikit-learn's, about absent labels


def guesses(random, truth, labels, levels=1000):
    """Few levels make many ties."""
    scores = random.integers(1, levels + 1, (len(truth), len(labels))) + levels // 2 * (truth[:, None] == labels)
    return prediction_of(scores / scores.sum(axis=1, keepdims=True))


@settings(max_examples=40)
@given(
    st.sampled_from([[3], [0, 1], [-2, 5], [0, 1, 2, 7]]),
    st.sampled_from(["all", "one absent", "one unknown"]),
    st.integers(1, 60),
    st.sampled_from([2, 1000]),
    st.integers(0, 99),
)
def test_figures_agree_with_scikit_learn(labels, occurring, count, levels, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(
        {"all": labels, "one absent": labels[1:] or labels, "one unknown": [*labels, 9]}[occurring], count
    )
    prediction = guesses(random, truth, labels, levels)
    said = np.array(labels)[prediction.label]
    scores = score(model_of(labels), [prediction], truth[:, None])

    assert (scores.samples, scores.errors) == (count, (said != truth).sum())
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, said))
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, said))
    aucs = [
        metrics.roc_auc_score(truth == label, own) if 0 < (truth == label).sum() < count else np.nan
        for label, own in zip(labels, prediction.scores.T, strict=True)
    ]
    assert scores.auc == (None if np.isnan(aucs).all() else pytest.approx(np.nanmean(aucs)))
    precision, recall, _, support = metrics.precision_recall_fscore_support(
        truth, said, labels=labels, average=None, zero_division=np.nan
    )
    found = np.array([[each.precision, each.recall, each.samples, each.auc] for each in scores.labels], float)
    np.testing.assert_allclose(found.T, [precision, recall, support, aucs], atol=1e-6)


def test_an_expat_answer_is_an_error_whatever_the_scores():
    prediction = replace(prediction_of(np.eye(2)), label=np.array([0, EXPAT]))
    scores = score(model_of([0, 1]), [prediction], np.array([[0], [1]]))
    assert (scores.errors, scores.accuracy, scores.auc) == (1, 0.5, 1)


def test_findings_are_averaged_and_an_absent_one_has_no_auc():
    random = np.random.default_rng(0)
    truth = (random.random((200, 3)) < [0.5, 0.1, 0]).astype(int)
    predictions = [guesses(random, column, [0, 1], 4) for column in truth.T]
    scores = score(model_of([0, 1], findings="abc"), predictions, truth)
    said, sureness = (
        np.array([each.label for each in predictions]).T,
        np.array([each.scores[:, 1] for each in predictions]).T,
    )
    assert scores.accuracy == pytest.approx(1 - metrics.hamming_loss(truth, said))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(truth[:, :2], sureness[:, :2]))
    assert [(each.name, each.auc is None) for each in scores.labels] == [("a", False), ("b", False), ("c", True)]


def test_intervals_agree_with_scipys_bootstrap():
    from scipy import stats

    random, labels = np.random.default_rng(1), [0, 1, 2]
    truth = random.choice(labels, 200, p=[0.6, 0.25, 0.15])
    prediction = guesses(random, truth, labels)

    def figures(rows):
        true, right, own = truth[rows], (prediction.label == truth)[rows], prediction.scores[rows]
        pairs = [own[true == label, label, None] - own[true != label, label] for label in labels]
        auc = np.mean([np.sign(each).mean() / 2 + 0.5 for each in pairs])
        return right.mean(), np.mean([right[true == label].mean() for label in labels]), auc

    result = stats.bootstrap([np.arange(200)], figures, n_resamples=3000, method="percentile", rng=random)
    expected = np.transpose(result.confidence_interval)
    found = np.array(list(score(model_of(labels), [prediction], truth[:, None]).intervals.values()))
    # Sampling noise is about 2% of the width, and a 90% interval would be 8% off at each end.
    assert (abs(found - expected) < 0.06 * np.diff(expected)).all()
