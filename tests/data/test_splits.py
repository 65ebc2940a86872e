import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith.data import Part, load_dataset
from lutsmith.data.splits import held_rows


def part(labels, groups=None):
    return Part(np.zeros((len(labels), 1)), np.array(labels), None if groups is None else np.array(groups))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 9)), min_size=1, max_size=60),
    st.floats(0.05, 0.9),
    st.integers(0, 9),
)
def test_no_group_is_divided_and_no_class_is_lost(rows, share, seed):
    labels, groups = np.transpose(rows)
    held = held_rows(part(labels, groups), share, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set(labels[~held]) == set(labels)


def test_each_class_gives_its_share_even_if_the_rows_are_sorted():
    labels = np.repeat([0, 1, 2, 3], [900, 90, 10, 1])
    held = held_rows(part(labels), 0.2, seed=0)
    assert np.abs(np.bincount(labels[held], minlength=4) - [180, 18, 2, 0]).max() <= 1
    assert np.array_equal(held, held_rows(part(labels), 0.2, seed=0))
    assert not np.array_equal(held, held_rows(part(labels), 0.2, seed=1))


def test_one_of_five_speakers_who_say_every_word_is_held_out():
    held = held_rows(part(np.tile(np.arange(10), 5), np.repeat(np.arange(5), 10)), 0.2, seed=0)
    assert held.sum() == 10


def log(rows=3000):
    """Spells of random labels, which can be told only by remembering where a drifting reading was."""
    rng = np.random.default_rng(0)
    drift = np.sin(np.arange(rows) / 2500) + rng.normal(0, 1e-4, rows)
    return pd.DataFrame(
        {"drift": drift, "noise": rng.random(rows), "label": rng.integers(2, size=rows // 30).repeat(30)}
    )


def test_a_log_is_held_out_in_stretches():
    whole = load_dataset(log()).train
    held = held_rows(whole, 0.2, seed=0)
    assert np.count_nonzero(np.diff(held)) < 40
    assert np.bincount(whole.labels[held]) / np.bincount(whole.labels) == pytest.approx([0.2, 0.2], abs=0.06)


def test_rows_that_are_only_shuffled_or_sorted_are_no_log():
    shuffled = log().sample(frac=1, random_state=0)
    for table in (shuffled, shuffled.sort_values("label", kind="stable"), shuffled.sort_values("noise")):
        assert load_dataset(table).train.groups is None
