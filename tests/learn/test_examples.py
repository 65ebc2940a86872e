import numpy as np
import pytest

from support.wiring import examples_of


def test_a_split_keeps_groups_and_copies_of_a_row_together():
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(300, 3)), np.arange(300) % 3, np.arange(300) // 10
    seen, held = examples_of(X, y, groups=groups).split(0.2, rng)
    assert len(held) == 60 and not set(groups[seen.rows]) & set(groups[held.rows])
    seen, held = examples_of(np.tile(X, (2, 1)), np.tile(y, 2)).split(0.2, rng)
    assert len(held) == 60 and not set(seen.rows % 300) & set(held.rows % 300)  # a row and its copy are one example


def test_a_class_of_one_row_is_never_held_out():
    X, y = np.arange(41)[:, None], np.append(np.arange(40) % 2, 2)
    for seed in range(10):
        assert 2 in examples_of(X, y).split(0.5, np.random.default_rng(seed))[0].targets


def test_rows_are_drawn_in_proportion_to_their_weights():
    examples = examples_of(np.arange(4)[:, None], [0, 1, 0, 1], [0.5, 0, 1.5, 3])
    drawn = examples.rows[examples.draw(1000, np.random.default_rng(0))]
    assert np.bincount(drawn) == pytest.approx([100, 300, 600], abs=1)
