"""Faults that tools of this kind have shipped, tried from raw values through the default learner."""

import numpy as np
import pandas as pd
import pytest

from lutsmith import LUTClassifier, LutsmithError, export, verify
from lutsmith.format.container import to_bytes
from lutsmith.runtime.convert import to_codes

from support.samples import UNTUNED, readings
from support.tools import need

TABLE = readings(600)
X, Y = TABLE.drop(columns="fault"), TABLE.fault


def fitted(rows, labels):
    return LUTClassifier(table_size=256, n_jobs=1, **UNTUNED).fit(rows, labels)


@pytest.fixture(scope="module")
def model():
    return fitted(X, Y).model_


def assert_targets_agree(model, rows, folder):
    need("cc", "iverilog")
    for target in ("c", "verilog"):
        export(model, folder / target, target)
        assert verify(model, folder / target, rows, max_rows=len(rows)).data_rows == len(rows)


def test_a_flag_and_a_boundary_are_learnt_to_the_step(tmp_path):
    rows = np.tile([(flag, level) for flag in (0, 1) for level in range(10)], (10, 1))
    labels = rows[:, 0] * (rows[:, 1] >= 7)
    model = fitted(rows, labels).model_
    assert model.predict([[1, 6], [1, 7], [1, 8], [0, 7]]).tolist() == [0, 1, 1, 0]
    assert_targets_agree(model, rows[:20], tmp_path)


def test_float32_and_float64_give_the_same_model_and_answers():
    rows = np.tile([[0.5], [0.6], [0.7], [0.8]], (30, 1))
    for trained_on in (np.float32, np.float64):
        model = fitted(rows.astype(trained_on), rows[:, 0] >= 0.7).model_
        for given in (np.float32, np.float64):
            assert model.predict(np.array([[0.5 + 1e-9], [0.6], [0.7]], given)).tolist() == [False, False, True]


@pytest.mark.parametrize("column", range(4))
def test_columns_of_very_different_sizes_each_keep_their_information(column):
    steps = np.random.default_rng(0).integers(8, size=(600, 4))
    rows, labels = [101_325, 0.2, 2e-7, 2**24 + 1] + steps * [0.01, 1e-4, 1e-9, 1], steps[:, column] >= 3
    assert fitted(rows[:400], labels[:400]).score(rows[400:], labels[400:]) == 1


def test_values_out_of_range_saturate():
    rows = np.arange(101)[:, None].repeat(3, axis=0)
    model = fitted(rows, rows[:, 0] > 50).model_
    beyond = [[-np.inf], [-1e30], [-5], [128], [256], [65_536], [2**32], [1e30], [np.inf]]
    assert model.predict(beyond).tolist() == [False] * 3 + [True] * 6
    assert model.predict(np.array([[-5], [2**32]])).tolist() == [False, True]


@pytest.mark.parametrize("cell", [np.nan, 1e30, -1e30, np.inf])
def test_one_bad_training_cell_costs_no_accuracy(cell):
    rows = np.random.default_rng(0).normal(size=(4000, 1))
    labels, spoilt = np.abs(rows[:, 0]) > 0.7, rows[:2000].copy()
    spoilt[5] = cell
    clean, dirty = (fitted(train, labels[:2000]).score(rows[2000:], labels[2000:]) for train in (rows[:2000], spoilt))
    assert clean > 0.97 and dirty > clean - 0.015


def test_a_missing_value_is_not_zero_however_it_is_written(tmp_path):
    rows = pd.DataFrame({"level": np.tile([0, 1, 2, np.nan], 40)})
    model = fitted(rows, rows.level.isna()).model_
    assert model.predict(pd.DataFrame({"level": [0, np.nan, None, "", "NA", "?"]})).tolist() == [False] + [True] * 5
    assert_targets_agree(model, rows[:4], tmp_path)


def test_a_missing_value_that_training_never_saw_is_a_typical_one(model):
    codes = to_codes(model.inputs, X.head(1).assign(rpm=np.nan))
    assert X.rpm.quantile(0.4) < codes[0, 1] + model.inputs.offsets[1] < X.rpm.quantile(0.6)


def test_unseen_categories_share_one_answer_on_every_target(tmp_path, model):
    frozen, boiling = X.head(20).assign(air="frozen"), X.head(20).assign(air="boiling")
    assert np.array_equal(model.scores(frozen), model.scores(boiling))
    assert to_codes(model.inputs, frozen)[0, 2] not in to_codes(model.inputs, X)[:, 2]
    assert_targets_agree(model, frozen, tmp_path)


def test_the_layout_of_an_array_changes_nothing():
    rows = np.random.default_rng(0).normal(size=(200, 5))
    labels, read_only = rows[:, 0] > rows[:, 3], rows.copy()
    read_only.flags.writeable = False
    model = fitted(rows, labels).model_
    strided = rows.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]
    for same in (np.asfortranarray(rows), strided, read_only, rows.astype(">f8")):
        assert to_bytes(fitted(same, labels).model_.network) == to_bytes(model.network)
        assert np.array_equal(model.scores(same), model.scores(rows))
    assert model.predict(rows[:0]).shape == (0,) and model.scores(rows[:0]).shape == (0, 2)


def test_a_row_gets_the_same_scores_wherever_it_stands(model):
    scores = model.scores(X)
    assert np.array_equal(model.scores(pd.concat([X, X[::-1]]), n_jobs=2), np.concatenate([scores, scores[::-1]]))
    assert np.array_equal(model.scores(X[7:8]), scores[7:8])


def test_columns_match_by_name_and_a_wrong_one_is_named(model):
    assert np.array_equal(model.scores(X.iloc[:, ::-1]), model.scores(X))
    for rows, message in [(X.drop(columns="rpm"), "rpm"), (X.assign(noise=1), "noise"), (np.ones((2, 5)), "5 columns")]:
        with pytest.raises(LutsmithError, match=message):
            model.predict(rows)


def test_degenerate_data_works_or_is_refused_with_its_cause():
    assert fitted(X.assign(constant=3), Y).score(X.assign(constant=3), Y) > 0.9
    assert fitted(X, Y.mask(Y.index == 0, "once")).model_.labels == ("bearing", "none", "once")
    assert set(fitted(np.ones((600, 2)), Y).predict(np.ones((3, 2)))) == {Y.mode()[0]}
    with pytest.raises(LutsmithError, match="one class"):
        fitted(X, ["none"] * 600)
    with pytest.raises(LutsmithError, match="0 rows"):
        fitted(X[:0], Y[:0])


def test_a_misspelt_parameter_is_refused():
    with pytest.raises(TypeError, match="flsh"):
        LUTClassifier(flsh="4KiB")


@pytest.mark.parametrize(
    ("shape", "classes", "what"),
    [((1_000_000_001, 1), 2, "rows"), ((2, 1_000_001), 2, "features"), ((10_001, 1), 10_001, "classes")],
)
def test_data_past_a_limit_is_refused_before_it_is_read(shape, classes, what):
    rows = np.broadcast_to(np.uint8(0), shape)
    with pytest.raises(LutsmithError, match=f"{what} is more than the limit"):
        fitted(rows, np.arange(classes))
