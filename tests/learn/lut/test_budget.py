"""How many tables a budget holds, against counting them one by one."""

import numpy as np
import pytest

from lutsmith.learn.lut.budget import Budget, FlashBudget, LutBudget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.ensemble import Ensemble

from support.wiring import examples_of

TABLES = 40


@pytest.fixture(scope="module")
def trained():
    rng = np.random.default_rng(0)
    examples = examples_of(rng.integers(256, size=(300, 12), dtype=np.uint8), np.arange(300) % 5)
    ensemble = Ensemble.empty(candidate_bits(examples, False, rng), 5).resized(TABLES)
    ensemble.wires[:] = rng.integers(200, size=ensemble.wires.shape)
    ensemble.truths[:], ensemble.importance[:] = rng.integers(1 << 62, size=TABLES), rng.random(TABLES)
    ensemble.votes[:, 0] = 1
    ensemble.votes[:, 1] |= ensemble.votes.sum(axis=1) == 1
    return examples, ensemble


@pytest.mark.parametrize("kind", [Budget, FlashBudget, LutBudget])
@pytest.mark.parametrize("count", [1, 2, 13, 30, 35])
def test_the_count_fits_and_one_more_does_not(trained, kind, count):
    examples, ensemble = trained
    costs = [kind(0, examples).cost(ensemble.resized(tables)) for tables in range(TABLES + 1)[1:]]
    for limit in (costs[count - 1], costs[count] - 1):
        found = kind(limit, examples).fitting_count(ensemble)
        assert costs[found - 1] <= limit < costs[found]


def test_a_budget_with_room_for_none_or_for_more_says_so(trained):
    examples, ensemble = trained
    assert Budget(3, examples).fitting_count(ensemble) == 0
    assert Budget(2 * Budget(0, examples).cost(ensemble), examples).fitting_count(ensemble) == 2 * TABLES


def test_a_cut_keeps_the_most_important_tables_and_the_mean_scores(trained):
    _, ensemble = trained
    cut = ensemble.resized(10)
    assert sorted(cut.importance) == sorted(ensemble.importance)[-10:]
    before, after = (some.entries.mean(axis=1) @ some.votes + some.bias for some in (ensemble, cut))
    assert after == pytest.approx(before)
