"""The learner's shortcuts, against scikit-learn and against brute force."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from lutsmith.learn.sliding import selection
from lutsmith.learn.sliding.budget import Account
from lutsmith.learn.sliding.teacher import Rows, fit_teacher, one_hot, validate
from lutsmith.learn.sliding.votes import rounded_votes

RNG = np.random.default_rng(0)
FEATURES = (RNG.normal(size=(60, 8)) @ RNG.normal(size=(8, 600)) + RNG.normal(size=(60, 600))).astype("f4") / 20
FEATURES -= FEATURES.mean(axis=1, keepdims=True)
TARGETS = FEATURES[:3].argmax(axis=0)
ROWS = Rows(None, TARGETS, RNG.uniform(0.5, 2, 600), RNG.integers(9, size=600) ** 2)
SCORES = one_hot(TARGETS, 3) - one_hot(TARGETS, 3).mean(axis=0)


def ridge(rows, penalty):
    return Ridge(penalty).fit(FEATURES.T[rows], one_hot(TARGETS, 3)[rows], ROWS.weights[rows])


def test_the_teacher_is_weighted_ridge_regression():
    weights, intercepts = fit_teacher(FEATURES, ROWS, 3, 0.3, 2)
    assert FEATURES.T @ weights + intercepts == pytest.approx(ridge(slice(None), 0.3).predict(FEATURES.T), abs=0.3)


def test_validation_equals_fitting_without_each_group():
    scores = np.empty((600, 3))
    for group in np.unique(ROWS.groups):
        scores[ROWS.groups == group] = ridge(ROWS.groups != group, 0.3).predict(FEATURES.T[ROWS.groups == group])
    wanted = ((scores - one_hot(TARGETS, 3)) ** 2).sum(axis=1) * ROWS.weights / ROWS.weights.mean()
    assert validate(FEATURES, ROWS, 3, 600, (1e4, 0.3), 2).losses == pytest.approx(wanted, rel=0.02, abs=5)


def account(tables, sum_cost=0.0):
    """Table `t` reads bit `t // 2`, which has a sum of its own."""
    wires, costs = np.arange(60)[:, None] // 2, np.full((60, 1), 1 / tables)
    return Account(wires, np.arange(30), costs, np.zeros((30, 1)), np.full((30, 1), sum_cost))


def fitted(chosen):
    penalty = selection._PENALTY * (FEATURES**2).sum(axis=1).mean()
    model = Ridge(penalty, fit_intercept=False).fit(FEATURES[chosen].T.astype(float), SCORES)
    return model.coef_.T, ((model.predict(FEATURES[chosen].T) - SCORES) ** 2).sum() + penalty * (model.coef_**2).sum()


def test_selection_takes_the_table_that_helps_most_at_each_step():
    chosen = selection.select(FEATURES, SCORES, account(14), 1e-9, 2).tables.tolist()
    assert len(chosen) == 14
    for step in (0, 1, 7, 8, 13):  # a second pass starts after eight
        others = [table for table in range(60) if table not in chosen[:step]]
        assert chosen[step] == min(others, key=lambda table: fitted([*chosen[:step], table])[1])


def test_a_sum_is_paid_for_once_and_the_account_is_not_overdrawn():
    chosen = selection.select(FEATURES, SCORES, account(100, 0.17), 1e-9, 2).tables
    assert len(chosen) / 100 + 0.17 * len(set(chosen // 2)) <= 1 + 1e-9
    assert len(set(chosen // 2)) == 5 and len(chosen) == 10  # a second table on a sum is nearly free


def test_rounding_in_turn_beats_rounding_each_table_alone():
    found = selection.select(FEATURES, SCORES, account(40), 1e-9, 2)
    exact, features = fitted(found.tables)[0], FEATURES[found.tables].T
    votes, shifts, unit = rounded_votes(found, 40, np.ones(40))
    steps = unit * 2.0 ** shifts[:, None]

    def error(weights):
        return (features @ (weights - exact)).var(axis=1).mean()

    assert error(votes * steps) < min(0.6 * error(np.rint(exact / steps) * steps), 0.01 * error(0 * exact))
