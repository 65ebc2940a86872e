"""The score that training gives is the one that the saved model gets on new data."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import lutsmith
from lutsmith import LUTClassifier, LutsmithError
from lutsmith.data import load_dataset, read_rows
from lutsmith.workflow.evaluation import recorded_score

from support.models import changed
from support.samples import UNTUNED, figures, picture_bytes, readings, recording, recording_folder, run, saved

QUICK = {"model": "bthowen"}


def subjects(count, rows, seed=0):
    """Each has readings of their own, and a label that has nothing to do with them."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(count), rows)
    values = rng.normal(size=(count, 5))[who] + rng.normal(0, 0.02, (len(who), 5))
    return pd.DataFrame(values, columns=list("abcde")).assign(who=1000 + who, label=who % 2)


def score_of(data, **options):
    return recorded_score(lutsmith.train(data, **QUICK | options))


def test_copies_of_rows_do_not_flatter_the_score_and_count_once():
    once = subjects(300, 1).drop(columns="who")
    score = score_of(pd.concat([once] * 3).sample(frac=1, random_state=0))
    assert (score.rows, score.groups) == (180, 60) and score.accuracy < 0.7
    wilson = binomtest(round(score.accuracy * 60), 60).proportion_ci(method="wilson")
    assert score.interval == pytest.approx(tuple(wilson))


@pytest.mark.parametrize(("name", "count"), [("patient_id", 60), ("deviceId", 60), ("Subject", 12), ("take", 12)])
def test_a_column_that_names_subjects_or_takes_makes_the_groups(name, count):
    table = subjects(count, 15).rename(columns={"who": name}).sample(frac=1, random_state=0)
    model = lutsmith.train(table, **QUICK)
    assert model.frontend.group == name and name not in model.inputs.names
    assert recorded_score(model).rows == 15 * recorded_score(model).groups and recorded_score(model).accuracy < 0.8
    assert score_of(table, keep=name).accuracy > 0.9


def test_a_log_of_few_takes_is_scored_on_nearly_all_of_them_in_turn(caplog):
    model = lutsmith.train(subjects(10, 200).drop(columns="who"), **QUICK)
    score = recorded_score(model)
    assert (score.groups, model.training.evaluation.folds, sum(model.training.class_counts)) == (8, 4, 2000)
    assert score.interval[0] < 0.5 < score.interval[1] and "only 8 groups" in caplog.text


def test_a_sample_counter_that_restarts_is_no_group():
    table = subjects(10, 200).drop(columns="who").assign(sample_id=np.arange(2000) % 200)
    assert load_dataset(table).train.groups.tolist() == (np.arange(2000) // 200).tolist()


def test_evaluate_counts_groups_too(tmp_path):
    lutsmith.train(subjects(30, 5), group="who", output=tmp_path / "m.lut", **QUICK)
    found = figures("evaluate", tmp_path / "m.lut", saved(tmp_path / "new.csv", subjects(7, 40, seed=1)))
    assert (found["rows"], found["groups"]) == (280, 7) and np.ptp(found["accuracy_interval"]) > 0.5
    lutsmith.train(recording_folder(tmp_path / "takes"), output=tmp_path / "r.lut", **QUICK)
    assert figures("evaluate", tmp_path / "r.lut", tmp_path / "takes")["groups"] == 12


def test_test_rows_that_are_training_rows_are_not_scored(caplog):
    table = subjects(300, 1).drop(columns="who")
    assert score_of(table[:200], test=table[100:]).rows == 100
    assert "copies of 100 training rows" in caplog.text
    trial = lutsmith.train(table, test=table, **QUICK).training.evaluation
    assert trial.held and sum(rows for *_, rows in trial.confusion) == 60


@pytest.mark.parametrize("options", [UNTUNED | {"table_size": 128}, {"model": "soon", "epochs": 12}, QUICK])
def test_one_recording_of_each_class_gets_a_score_on_later_stretches_and_true_probabilities(options, tmp_path, caplog):
    for label in ("still", "shaken"):
        saved(tmp_path / "takes" / label / "0.csv", recording(label, 0, samples=1500))
    model = lutsmith.train(tmp_path / "takes", **options)
    assert recorded_score(model).groups == 2 and "later stretches" in caplog.text
    rows = read_rows(model, saved(tmp_path / "new.csv", recording("shaken", 1))).rows
    assert model.predict_proba(rows)[:, model.labels.index("shaken")].mean() > 0.85


@pytest.mark.parametrize("parts", [("training_set", "test_set"), ("seg_train", "seg_test"), ("Train data", "Val")])
def test_folders_named_for_a_split_are_not_classes(parts, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(24):
        pixels = rng.integers(0, 100, (4, 4), np.uint8) + np.uint8(100 * (index % 2))
        saved(tmp_path / parts[index >= 18] / ["cat", "dog"][index % 2] / f"{index}.png", picture_bytes(pixels))
    saved(tmp_path / "to predict" / "0.png", picture_bytes(pixels))
    model = lutsmith.train(tmp_path, **QUICK)
    assert model.labels == ("cat", "dog") and recorded_score(model).rows == 6


def test_a_last_fit_that_collapses_is_not_saved(monkeypatch, tmp_path, caplog):
    def collapse(self, X, y, groups):
        self.model_ = changed(self.model_, banks=())
        return self

    monkeypatch.setattr(LUTClassifier, "refit", collapse)
    table = readings(400)
    model = lutsmith.train(table, table_size=128, output=tmp_path / "m.lut", **UNTUNED)
    assert np.mean(lutsmith.load(tmp_path / "m.lut").predict(table) == table.fault) > 0.9
    assert not model.training.evaluation.refitted and sum(model.training.class_counts) == 320
    assert "the one that was scored is kept" in caplog.text


def test_the_function_and_the_command_save_the_same_bytes(tmp_path):
    data = saved(tmp_path / "t.csv", readings())
    options = ["--model", "soon", "--set", "epochs=3", "--drop", "rpm", "--seed", 3, "--class-weight", "balanced"]
    assert figures("train", data, *options, "-o", tmp_path / "a.lut")["labels"] == ["bearing", "none"]
    lutsmith.train(data, model="soon", epochs=3, drop="rpm", seed=3, class_weight="balanced", output=tmp_path / "b.lut")
    assert (tmp_path / "a.lut").read_bytes() == (tmp_path / "b.lut").read_bytes()


def test_rows_and_labels_may_be_given_as_a_pair():
    table = readings(300)
    for rows in (table.drop(columns="fault"), table[["temp (°C)", "rpm"]].to_numpy()):
        assert score_of((rows, table.fault)).accuracy > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flsh": "4KiB"}, "did you mean 'flash'"),
        ({"holdout": 2}, "from 0 to 0.9"),
        ({"decimal": "dot"}, "decimal='dot' is not allowed"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"random_state": "abc"}, "random_state='abc' is not allowed"),
        ({"checkpoint": 3}, "checkpoint=3 is not allowed"),
        ({"class_weight": {"X": 2}}, "class_weight names 'X', but the classes are 'bearing', 'none'"),
        ({"shift": 1}, "shift is for images"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(LutsmithError, match=message):
        lutsmith.train(readings(50), **options)


@pytest.mark.parametrize("setting", ["true", "false"])
def test_checkpoints_can_be_switched_on_and_off(setting, tmp_path):
    data = saved(tmp_path / "t.csv", readings(50))
    run("train", data, "--set", f"checkpoint={setting}", "-o", tmp_path / "m.lut")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.lut", "t.csv"]
