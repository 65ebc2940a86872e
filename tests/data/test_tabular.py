"""What training decides about each column."""

import numpy as np
import pandas as pd
import pytest

from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.errors import LutsmithError

from support.samples import readings, saved, trained

ROWS = 120
RNG = np.random.default_rng(1)
DAYS = pd.date_range("2024-01-01", periods=ROWS)


def with_column(tmp_path, name, values, **options):
    path = saved(tmp_path / "t.csv", readings(ROWS).assign(**{name: values}))
    return load_dataset(path, Options(target="fault", **options))


def decision(dataset, name):
    return next(decision for decision in dataset.decisions if decision.column == name)


@pytest.mark.parametrize(
    ("name", "values", "role", "detail"),
    [
        ("UnitId", RNG.permutation(ROWS) + 5000, "left out", "identifier"),
        ("n", np.arange(ROWS), "left out", "row numbers"),
        ("tag", [f"SN-{index}" for index in range(ROWS)], "left out", "identifier"),
        ("when", DAYS.strftime("%d/%m/%Y"), "left out", "dates"),
        ("date", 45_000 + RNG.integers(0, 9, ROWS), "left out", "dates"),
        ("logged", 1_700_000_000 + 60 * np.arange(ROWS), "left out", "dates"),
        ("Comments", np.resize(["", "", "it smelt odd", "checked by Bo"], ROWS), "left out", "free text"),
        ("site", "north", "left out", "constant"),
        ("spare", "", "left out", "empty"),
        ("cycles", 2**24 + RNG.permutation(ROWS), "number", ""),
        ("sample 3", RNG.integers(0, 65_536, ROWS), "number", ""),
        ("450", RNG.integers(0, 65_536, ROWS), "number", ""),
        ("note", np.resize(["A", "C#", "E"], ROWS), "category", ""),
        ("response time", RNG.random(ROWS), "number", ""),
        ("body mass index", RNG.integers(18, 45, ROWS), "number", ""),
        ("oiled", np.resize(["Yes", "no", "TRUE"], ROWS), "number", "0 or 1"),
        ("gap", [f"{index / 4} mm" for index in range(ROWS)], "number", "0 to 29.75 mm"),
        ("doors", np.resize(["2", "3", "4", "5more"], ROWS), "category", "'5more'"),
        ("ticked", np.resize(["x", ""], ROWS), "category", "60 missing"),
        ("grade", np.resize(["a", "A", "b"], ROWS), "category", "'A', 'a', 'b'"),
    ],
)
def test_each_column_gets_its_role(tmp_path, name, values, role, detail):
    dataset = with_column(tmp_path, name, values)
    assert decision(dataset, name).role == role
    assert detail in decision(dataset, name).detail
    model = trained(dataset)
    assert (name in model.inputs.names) == (name not in model.inputs.ignored) == (role != "left out")
    assert np.array_equal(model.scores(read_rows(model, tmp_path / "t.csv").rows), model.scores(dataset.train.rows))


def test_options_override_decisions(tmp_path):
    dataset = with_column(tmp_path, "n", np.arange(ROWS), keep=["N"], drop=["1"], category=["rpm"], group="air")
    assert [decision.role for decision in dataset.decisions] == [
        "left out",
        "category",
        "group",
        "number",
        "label",
        "number",
    ]
    assert len(set(dataset.train.groups)) == 3


def test_a_word_among_numbers_is_missing_in_training_and_afterwards(tmp_path):
    dataset = with_column(tmp_path, "load", ["ERR", *RNG.random(ROWS - 1)])
    assert "1 missing, counting 'ERR'" in decision(dataset, "load").detail
    assert read_rows(trained(dataset), tmp_path / "t.csv").rows.load.isna().tolist() == [True] + [False] * (ROWS - 1)


def test_columns_of_very_different_scales_keep_every_digit(tmp_path):
    values = RNG.random((ROWS, 3)) * [1, 0.2, 2e-7] + [101_325, 0, 0]
    table = pd.DataFrame(values, columns=list("abc")).assign(d=2**40 + RNG.permutation(ROWS), y=np.arange(ROWS) % 2)
    assert np.array_equal(load_dataset(saved(tmp_path / "t.csv", table)).train.rows, table.to_numpy()[:, :4])


@pytest.mark.parametrize("leak", [lambda bad: bad * 3 + RNG.random(ROWS), lambda bad: np.where(bad, "repair", "run")])
def test_a_column_that_gives_the_label_away_is_pointed_out(tmp_path, caplog, leak):
    with_column(tmp_path, "noise", RNG.random(ROWS))
    assert "gives the label away" not in caplog.text
    with_column(tmp_path, "outcome", leak(readings(ROWS).fault == "bearing"))
    assert "column 'outcome' alone gives the label away" in caplog.text


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["10", "20.0", "-1"], [10, 20, -1]),
        (["007", "8"], ["007", "8"]),
        (["0.5", "1.5"], ["0.5", "1.5"]),
        (["None", "null", "-"], ["None", "null", "-"]),
        (["a-b", "a_b", "*/", "温度", "a", "A"], ["a-b", "a_b", "*/", "温度", "a", "A"]),
    ],
)
def test_labels_come_back_as_given(tmp_path, written, labels):
    assert with_column(tmp_path, "fault", np.resize(written, ROWS)).train.labels[: len(labels)].tolist() == labels


def test_rows_without_a_label_are_left_out_and_counted(tmp_path, caplog):
    dataset = with_column(tmp_path, "fault", np.resize(["ok", "", "bad", "NA"], ROWS))
    assert dataset.train.rows.rpm.tolist() == readings(ROWS).rpm[::2].tolist()
    assert "left out 60 rows" in caplog.text


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (RNG.random(ROWS), "continuous"),
        (RNG.integers(0, 10**6, ROWS), "continuous"),
        ([f"unit {index}" for index in range(ROWS)], "identifier"),
        ("ok", "one class only"),
        ("", "is empty"),
    ],
)
def test_a_target_that_is_not_classes_is_refused(tmp_path, labels, message):
    with pytest.raises(LutsmithError, match=message):
        with_column(tmp_path, "fault", labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(target="falt"), "no column 'falt'.* it has .*'fault'"),
        (Options(target="fault", drop=["fault"]), "is the target"),
        (Options(drop=["1", "2", "3", "4"]), "at least one to learn from"),
        (Options(features="mfcc"), "--features does not apply to tabular data"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(LutsmithError, match=message):
        load_dataset(readings(), options)


def test_whole_numbers_with_a_long_tail_are_measurements_unless_the_user_insists(tmp_path):
    grams = 3000 + 25 * RNG.normal(0, 9, ROWS).round().astype(int)
    with pytest.raises(LutsmithError, match=r"continuous.*--category"):
        with_column(tmp_path, "fault", grams)
    assert np.array_equal(with_column(tmp_path, "fault", grams, category=["fault"]).train.labels, grams)
    assert len(with_column(tmp_path, "fault", np.arange(ROWS) % 40).schema.labels) == 40


def test_the_target_is_found_by_its_usual_names_but_y_may_be_an_axis():
    table = readings()
    assert load_dataset(table.rename(columns={"air": "Label"})).schema.frontend.target == "Label"
    assert load_dataset(table.rename(columns={"rpm": "x", "drift": "y"})).schema.frontend.target == "fault"


def test_a_data_frame_keeps_its_types():
    table = readings(ROWS).assign(gear=pd.Categorical(np.arange(ROWS) % 3), on=np.arange(ROWS) % 2 == 0, day=DAYS)
    roles = {decision.column: decision.role for decision in load_dataset(table, Options(target="fault")).decisions}
    assert (roles["gear"], roles["on"], roles["day"]) == ("category", "number", "left out")
    assert load_dataset(table, Options(target="on"), test=table).test.labels.tolist() == table.on.tolist()


def test_test_labels_match_loosely_and_unknown_ones_are_named(caplog):
    table = readings()
    dataset = load_dataset(table, test=table.assign(fault=table.fault.str.upper() + "."))
    assert dataset.test.labels.tolist() == table.fault.tolist()
    load_dataset(table, test=table.assign(fault=["stall", *table.fault[1:]]))
    assert "1 rows of the test data count as wrong: training never saw 'stall'" in caplog.text
    with pytest.raises(LutsmithError, match=r"never seen in training \('0', '1'\)"):
        load_dataset(table, test=table.assign(fault=np.arange(len(table)) % 2))


def test_a_new_category_is_named_and_gets_the_answer_that_python_gives(tmp_path, caplog):
    model, table = trained(load_dataset(readings())), readings().assign(air="foggy")
    assert np.array_equal(model.scores(read_rows(model, saved(tmp_path / "t.csv", table)).rows), model.scores(table))
    assert "'foggy', new since training" in caplog.text
