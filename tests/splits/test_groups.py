import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from lutsmith.splits.groups import find_groups


def assert_grouped_as(rows, classes, expected, given=None):
    assert adjusted_rand_score(find_groups(rows, classes, given).groups, expected) == 1


def log(takes, length=200, seed=0):
    """Each take has its own offsets."""
    rng, take = np.random.default_rng(seed), np.repeat(np.arange(takes), length)
    return rng.normal(size=(takes, 4))[take] * 2 + rng.normal(0, 0.1, (len(take), 4)), take


@pytest.mark.parametrize("times", [2, 3, 20])
@pytest.mark.parametrize("columns", [1, 6])
@pytest.mark.parametrize("shuffled", [False, True])
def test_copies_of_a_row_are_a_group(times, columns, shuffled):
    rng, source = np.random.default_rng(0), np.repeat(np.arange(300), times)
    source = rng.permutation(source) if shuffled else source
    rows = rng.normal(size=(300, columns))
    rows[7, 0] = np.nan
    assert_grouped_as(rows[source], source % 2, source)


@pytest.mark.parametrize(
    "rows", [np.eye(10)[np.arange(3000) % 10], np.random.default_rng(0).integers(4, size=(3000, 4))]
)
def test_rows_that_agree_because_there_are_few_kinds_stand_alone(rows):
    assert find_groups(rows, np.arange(3000) % 2).groups is None


def test_a_common_state_is_no_group_but_an_oversampled_class_is_many():
    rows, source = np.random.default_rng(0).normal(size=(1000, 4)), np.arange(1000)
    rows[:300], source[700:] = 0, 700 + np.arange(300) % 10
    assert_grouped_as(rows[source][order := np.argsort(np.sin(np.arange(1000)))], (source >= 700)[order], source[order])


def test_a_copied_recording_joins_its_original_but_a_shared_idle_row_joins_nothing():
    rows, takes = np.random.default_rng(0).normal(size=(60, 5)), np.repeat(np.arange(6), 10)
    rows[::10], rows[50:] = 0, rows[:10]
    rows[50] = 0
    assert_grouped_as(rows, takes % 5 % 2, takes % 5, given=takes)


@pytest.mark.parametrize("layout", ["flat", "time, channel", "channel, time"])
@pytest.mark.parametrize("hop", [1, 16, 24])
def test_overlapping_windows_of_a_recording_are_a_group_in_any_order(layout, hop):
    rng = np.random.default_rng(0)
    windows = sliding_window_view(rng.integers(-99, 99, (8, 300, 3), np.int16), 32, axis=1)[:, ::hop]
    take, rows = np.repeat(np.arange(8), windows.shape[1]), windows.reshape(-1, 3, 32)
    rows = {"channel, time": rows, "time, channel": rows.swapaxes(1, 2), "flat": rows[:, 0]}[layout]
    order = rng.permutation(len(rows))
    assert_grouped_as(rows[order], take[order] % 2, take[order])


def test_pictures_and_separate_windows_stand_alone():
    digits = load_digits()
    assert find_groups(digits.images, digits.target).groups is None
    assert find_groups(np.random.default_rng(0).normal(size=(200, 32, 3)), np.arange(200) % 2).groups is None


def test_each_run_of_a_label_in_a_log_is_a_take():
    rows, take = log(10)
    assert_grouped_as(rows, take % 2, take)


def test_takes_of_one_label_that_follow_each_other_are_parted_where_the_readings_jump():
    rows, take = log(10)
    rows[333] += 50  # a spike
    assert_grouped_as(rows, take // 5, take)


def test_a_class_of_one_take_is_cut_into_stretches_and_says_so():
    rows = np.sin(np.arange(2000)[:, None] / [90, 170]) + np.random.default_rng(0).normal(0, 0.01, (2000, 2))
    found = find_groups(rows, np.arange(2000) // 1000)
    assert adjusted_rand_score(found.groups, np.arange(2000) // 50) == 1
    assert "one take" in found.remarks[-1]


def test_rows_that_are_only_shuffled_or_sorted_are_no_log():
    rows, take = log(10)
    order = np.random.default_rng(0).permutation(len(rows))
    for picked in (order, order[np.argsort(take[order] % 2, kind="stable")]):
        assert find_groups(rows[picked], take[picked] % 2).groups is None
