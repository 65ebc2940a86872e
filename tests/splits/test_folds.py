import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith.splits.folds import NEVER_HELD, assign_folds, held_rows


def held(labels, groups=None, share=0.2, seed=0):
    return held_rows(np.array(labels), groups, share, np.random.default_rng(seed))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 9)), min_size=1, max_size=60),
    st.floats(0.05, 0.9),
    st.integers(0, 9),
)
def test_no_group_is_divided_and_no_fold_holds_all_of_a_class(rows, share, seed):
    labels, groups = np.transpose(rows)
    folds = assign_folds(labels, groups, share, np.random.default_rng(seed))
    assert set(folds) - {NEVER_HELD} == set(range(folds.max() + 1))
    for fold in range(folds.max() + 1):
        assert not set(groups[folds == fold]) & set(groups[folds != fold])
        assert set(labels[folds != fold]) == set(labels)


def test_each_class_gives_its_share_even_if_the_rows_are_sorted():
    labels = np.repeat([0, 1, 2, 3], [900, 90, 10, 1])
    assert np.abs(np.bincount(labels[held(labels)], minlength=4) - [180, 18, 2, 0]).max() <= 1
    assert np.array_equal(held(labels), held(labels))
    assert not np.array_equal(held(labels), held(labels, seed=1))


def test_each_of_five_speakers_who_say_every_word_is_a_fold():
    speakers = np.repeat(np.arange(5), 10)
    folds = assign_folds(np.tile(np.arange(10), 5), speakers, 0.2, np.random.default_rng(0))
    assert sorted(folds[::10]) == [0, 1, 2, 3, 4]


def test_nothing_is_held_out_of_classes_that_are_one_group_each():
    assert not held(np.repeat([0, 1, 2], 50), np.repeat([7, 8, 9], 50)).any()
