import numpy as np
import pytest

from lutsmith import LutsmithError, load
from lutsmith.data import Options, load_dataset
from lutsmith.learn.registry import make_estimator
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.workflow import fitting

from support.samples import (
    QUICK,
    UNTUNED_OPTIONS,
    figures,
    predictions,
    readings,
    recording,
    recording_folder,
    run,
    saved,
    sound_folder,
)
from support.tools import lutsmith


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "data.csv", readings(400))


class Spy:
    """An estimator that remembers what it was shown."""

    def __init__(self):
        self.fits = []

    def get_params(self):
        return {}

    def fit(self, rows, labels, groups):
        self.fits.append((rows, groups))
        return make_estimator(QUICK[1]).fit(rows, labels, groups=groups)


def test_a_messy_table_trains_to_a_flash_budget_with_default_settings():
    text = run("train", "data.csv", "--target", "fault", "--flash", "4KiB", "-o", "my model.lut")
    model, fresh = load("my model.lut"), readings(500, seed=1)
    assert flash_bytes(model.network) <= 4096
    assert np.mean(model.predict(fresh) == fresh.fault) > 0.9
    assert "air        category  'damp', 'dry', 'wet, salty'" in text
    assert "on 80 held-out rows" in text and "lutsmith export 'my model.lut' --to c" in text


def test_the_test_score_is_the_saved_models_and_info_repeats_it(tmp_path):
    test = readings(90, seed=1)
    result = figures("train", "data.csv", "--test", saved(tmp_path / "test.csv", test), "-o", "m.lut", *QUICK)
    model = load("m.lut")
    assert result["accuracy"] == np.mean(model.predict(test) == test.fault)
    assert (result["table_bytes"], result["flash_bytes"]) == (model.network.table_bytes, flash_bytes(model.network))
    for other in (figures("info", "m.lut"), figures("evaluate", "m.lut", "test.csv")):
        assert all(other[key] == result[key] for key in ("accuracy", "rows", "table_bytes", "flash_bytes"))
    assert "damp, dry, wet, salty" in run("info", "m.lut")


def test_labels_that_cannot_be_learnt_score_near_chance(tmp_path):
    noise = readings(600).assign(fault=np.random.default_rng(1).choice(["a", "b"], 600))
    assert figures("train", saved(tmp_path / "noise.csv", noise), "-o", "m.lut", "--model", "wisard")["accuracy"] < 0.63


def test_the_scored_fit_sees_no_row_of_a_held_out_group_and_the_last_fit_sees_all():
    spy, dataset = Spy(), load_dataset(readings(400).assign(unit=np.arange(400) // 40), Options("fault", "unit"))
    model = fitting.fit_and_score(spy, dataset, 0.2, 0, print)
    assert [np.unique(groups, return_counts=True)[1].tolist() for _, groups in spy.fits] == [[40] * 8, [40] * 10]
    assert "unit" not in model.inputs.names and sum(model.training.class_counts) == 400


def test_a_small_share_held_out_is_not_worth_a_second_fit():
    spy = Spy()
    model = fitting.fit_and_score(spy, load_dataset(readings(400)), 0.1, 0, print)
    assert [len(rows) for rows, _ in spy.fits] == [360] and not model.training.evaluation.refitted


def test_no_score_is_claimed_without_rows_to_score_on(tmp_path, caplog):
    assert figures("train", "data.csv", "--holdout", 0, "-o", "m.lut", *QUICK)["accuracy"] is None
    short = recording_folder(tmp_path / "one", 1)
    assert figures("train", short, "--window", 100, "-o", "m.lut", *QUICK)["accuracy"] is None
    assert "too few for a score" in caplog.text


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    for name, seed, jobs in (("a", 1, 1), ("b", 1, 2), ("c", 2, 1)):
        run("train", "data.csv", "--seed", seed, "--jobs", jobs, "--table-size", "64B", "--holdout", 0, "-o", name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


@pytest.mark.parametrize(
    ("make", "options", "columns"),
    [(sound_folder, ["--features=mfcc"], ["file"]), (recording_folder, [], ["file", "start"])],
)
def test_folders_go_from_training_to_prediction(tmp_path, make, options, columns):
    options = [*options, "--table-size", "256B", "--set=effort=0.1", "-o", "m.lut"]
    assert figures("train", make(tmp_path / "set"), *options)["accuracy"] > 0.9
    rows = predictions("m.lut", "set")
    assert list(rows[0]) == ["prediction", "probability", *columns]
    assert np.mean([row["file"].startswith(row["prediction"]) for row in rows]) > 0.95
    assert "From a file to the inputs" in run("info", "m.lut")


def test_a_flash_budget_covers_the_window_features(tmp_path):
    for index, path in enumerate(recording_folder(tmp_path / "set").glob("*/*")):
        saved(path, recording("shaken", index))  # nothing to learn, so tables are added until they do not fit
    result = figures("train", "set", "--flash", "2KiB", "--holdout", 0, "-o", "m.lut", *UNTUNED_OPTIONS)
    assert result["flash_bytes"] <= 2048


def test_settings_reach_the_estimator():
    run("train", "data.csv", "--model", "soon", "--set", "epochs=3", "--set", "thermometer=linear", "-o", "m.lut")
    training = load("m.lut").training
    assert (len(training.losses), training.settings["thermometer"]) == (3, "linear")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "soon", "--set", "epoch=3"], "did you mean 'epochs'"),
        (["--set", "epochs"], "like --set epochs=20"),
        (["--model", "forest"], "no model called 'forest'"),
        (["--table-size", "big"], "cannot read the size"),
        (["--model", "wisard", "--device", "cuda"], "CPU only"),
        (["--set", "floats=true"], "give flash too"),
        (["--size", "3x"], "like 32x24"),
        (["--target", "drift"], "continuous"),
        (["--test", "dta.csv"], "did you mean data.csv"),
        (["--test", "data.csv", "--holdout", "0.5"], "--holdout would do nothing"),
        (["-o", "data.csv"], "destroy the command's own input"),
        (["-o", "nowhere/m.lut"], "does not exist"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(tmp_path, arguments, message):
    saved(tmp_path / "m.lut", "an earlier model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(LutsmithError, match=message):
        run("train", "data.csv", "-o", "m.lut", *arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["train", "data.csv", "-o", "m", "--flsh", "4KiB"], "--flash"), (["info", "data.csv"], "not a lutsmith model")],
)
def test_a_mistake_exits_with_a_few_lines_and_no_traceback(arguments, message):
    result = lutsmith(*arguments)
    assert result.returncode and not result.stdout
    assert message in result.stderr and len(result.stderr.splitlines()) <= 4


def test_users_text_cannot_drive_the_terminal(tmp_path):
    table = readings().rename(columns={"rpm": "\x1b[2Jrpm"})
    assert "\x1b" not in run("train", saved(tmp_path / "t.csv", table), "-o", "m.lut", *QUICK) + run("info", "m.lut")
