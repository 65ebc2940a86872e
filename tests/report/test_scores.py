import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from lutsmith.model.training import UNKNOWN
from lutsmith.report.scores import Score


def test_figures_equal_those_of_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 500, p=[0.7, 0.2, 0.07, 0.03])
    predicted = np.where(rng.random(500) < 0.7, truth, rng.integers(4, size=500))
    score = Score.of(truth[:123], predicted[:123], 4) + Score.of(truth[123:], predicted[123:], 4)
    assert score == Score.of(truth, predicted, 4) and score.is_uneven
    assert score.accuracy == metrics.accuracy_score(truth, predicted)
    assert score.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert score.interval == pytest.approx(binomtest(sum(truth == predicted), 500).proportion_ci(method="wilson"))
    for name, reference in (("recall", metrics.recall_score), ("precision", metrics.precision_score)):
        assert [row[name] for row in score.by_class("abcd")] == pytest.approx(reference(truth, predicted, average=None))


def test_unknown_labels_count_as_wrong_and_absent_classes_have_no_recall():
    score = Score.of(np.array([0, 0, UNKNOWN, UNKNOWN]), np.array([0, 0, 2, 0]), 3)
    assert (score.accuracy, score.balanced_accuracy) == (0.5, 1.0)
    assert [(row["recall"], row["precision"]) for row in score.by_class("abc")] == [(1, 2 / 3), (None, None), (None, 0)]
