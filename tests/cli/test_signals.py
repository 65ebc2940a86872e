"""The commands on recordings and on arrays of signals."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from lutsmith import LutsmithError, load, train
from lutsmith.runtime.timelines import smoothed
from lutsmith.workflow import windows

from support.samples import figures, predictions, recording, recording_folder, run, saved
from support.tools import need

QUICK = {"effort": 0.05, "augment": False}
QUICK_OPTIONS = [f"--set={name}={value}" for name, value in QUICK.items()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return recording_folder(tmp_path_factory.mktemp("recordings"), 8)


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.lut"
    train(folder, window=40, hop=10, rate=50, flash="4KiB", holdout=0.25, output=path, **QUICK)
    return path


@pytest.fixture
def changing(tmp_path):
    parts = [recording(label, 50 + at, 200) for at, label in enumerate(("still", "shaken", "still"))]
    return saved(tmp_path / "=day.csv", pd.concat(parts).assign(time=np.arange(600) / 50))


def test_recordings_train_sliding_tables_whose_c_is_verified(model, folder, tmp_path):
    need("cc")
    found = figures("info", model)
    assert found["accuracy"] == 1 and found["luts"] is None and found["flash_bytes"] <= 4096
    assert [column["name"] for column in found["columns"]] == ["x", "z"]
    run("export", model, "--to", "c", "-o", tmp_path)
    assert "#define MODEL_RATE_HZ 50.0" in (tmp_path / "model.h").read_text()
    assert "2,560 of them yours, on cc" in run("verify", model, tmp_path, "--data", folder, "--rows", 20)
    with pytest.raises(LutsmithError, match="sliding compare stage"):
        run("export", model, "--to", "verilog", "-o", tmp_path / "rtl")
    assert not (tmp_path / "rtl").exists()


def test_a_timeline_merges_the_lines_of_windows(model, changing):
    lines, runs = predictions(model, changing), predictions(model, changing, "--timeline")
    assert [int(line["start"]) for line in lines] == list(range(0, 561, 10))
    assert [each["prediction"] for each in runs] == ["still", "shaken", "still"] and runs[0]["file"] == "'=day.csv"
    assert all(one["end"] == other["start"] for one, other in pairwise(runs))
    assert [int(each["end"]) for each in runs] == pytest.approx([200, 400, 600], abs=20)
    assert (runs[0]["start"], runs[-1]["end"], runs[-1]["end seconds"]) == ("0", "600", "12")
    shaken = [float(line["probability"]) for line in lines if line["prediction"] == "shaken"]
    assert float(runs[1]["probability"]) == pytest.approx(np.mean(shaken), abs=0.001)


def test_smoothing_goes_on_across_batches_and_not_across_files(model, changing, monkeypatch):
    saved(changing.with_name("later.csv"), recording("shaken", 1, 60))
    monkeypatch.setattr("lutsmith.workflow.predicting._SCORES_AT_ONCE", 2 * 3)
    plain, smooth = (predictions(model, changing.parent, *more) for more in ((), ("--smooth", 7)))
    for at, line in enumerate(smooth):
        recent = [each["prediction"] for each in plain[max(0, at - 6) : at + 1] if each["file"] == line["file"]]
        assert line["prediction"] == Counter(recent[::-1]).most_common(1)[0][0]
    assert smooth != plain


def test_smoothing_prefers_the_latest_of_equals():
    assert smoothed(np.array([0, 1, 1, 2, 0, 2, 2]), 3).tolist() == [0, 1, 1, 1, 0, 2, 2]


def test_a_gap_repeats_the_reading_before_it_even_from_before_the_window(model, tmp_path):
    table = recording("shaken", 0)
    table.loc[[10, 11, 20], "x"] = np.nan
    gappy, filled = (predictions(model, saved(tmp_path / "0.csv", t), "--scores") for t in (table, table.ffill()))
    assert gappy == filled


def test_the_report_draws_the_timeline_and_the_patterns_with_names_as_text(tmp_path):
    for label in ("still", "shaken"):
        for take in range(4):
            table = recording(label, take).rename(columns={"x": "<b>x", "z": "<b>z"})
            saved(tmp_path / "data" / f"<i>{label}" / f"{take}.csv", table)
    train(tmp_path / "data", window=32, hop=16, holdout=0.25, output=tmp_path / "m.lut", **QUICK)
    run("report", tmp_path / "m.lut", tmp_path / "data", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count('aria-label="Answers over time"') == 2 and 1 <= page.count("Votes most for &lt;i&gt;s") <= 8
    assert "&lt;b&gt;" in page and "<b>x" not in page and "<i>s" not in page and "as window statistics" in page


def test_a_longer_window_is_chosen_where_it_helps_and_never_on_the_scored_files(tmp_path, monkeypatch):
    """A class is how often it clicks, which 64 samples cannot always show."""
    rng = np.random.default_rng(0)
    for period in (90, 120):
        for take in range(6):
            clicks = (np.arange(1300) + rng.integers(period)) % period == 0
            saved(tmp_path / str(period) / f"{take}.csv", pd.DataFrame({"x": 9 * clicks + rng.normal(size=1300)}))
    seen, sample = set(), windows._Judge._sample
    monkeypatch.setattr(
        windows._Judge, "_sample", lambda *given: seen.update(take.file for take in given[1]) or sample(*given)
    )
    monkeypatch.setattr(windows, "_QUICK_WINDOWS", 200)
    monkeypatch.setattr(windows, "_ENOUGH_GROUPS", 1)
    model = train(tmp_path, holdout=0.34, **QUICK)
    assert model.frontend.length == 256 and len(seen) + model.training.evaluation.groups == 12


def test_a_short_recording_is_kept_and_gets_an_answer(model, tmp_path):
    assert [
        line["prediction"] for line in predictions(model, saved(tmp_path / "0.csv", recording("shaken", 1, 36)))
    ] == ["shaken"]


@pytest.mark.parametrize("options", [{"luts": 80}, {"features": "statistics"}, {"flash": "2KiB"}])
def test_window_statistics_serve_where_sliding_tables_cannot(folder, options):
    model = train(folder, holdout=0, sweeps=None, **QUICK, **options)
    assert model.inputs.names[0] == "x sum"


def test_a_window_that_cannot_fit_the_ram_is_refused_before_training(tmp_path):
    for label in ("still", "shaken"):
        saved(tmp_path / label / "0.csv", recording(label, 0, 700))
    with pytest.raises(LutsmithError, match=r"RAM of 1,664 bytes.*600 x 2 samples takes 2,400 bytes.*--window"):
        train(tmp_path, window=600, mcu="atmega328p", features="statistics")
    with pytest.raises(LutsmithError, match=r"RAM of 1,664 bytes.*one every 1;.*--hop"):
        train(tmp_path, window=600, hop=1, mcu="atmega328p")


@pytest.mark.parametrize("axes", ["time", "time,channel", "channel,time"])
def test_arrays_bring_still_columns_beside_the_signal(axes, tmp_path):
    rng, arrays = np.random.default_rng(0), {"channel_names": ["ecg"]}
    for part, count in (("train", 200), ("test", 100)):
        loud, intervals = rng.integers(2, size=count), rng.uniform(100, 300, (count, 2))
        x = rng.normal(size=(count, 30)) * (1 + 3 * loud[:, None])
        x = {"time": x, "time,channel": x[..., None], "channel,time": x[:, None]}[axes]
        arrays |= {f"x_{part}": x, f"y_{part}": loud + 2 * (intervals[:, 0] > 200), f"rr_{part}": intervals}
    np.savez(data := tmp_path / "beats.npz", **arrays)
    found = figures("train", data, "--axes", axes, "--keep", "rr", *QUICK_OPTIONS, "-o", tmp_path / "m.lut")
    assert found["accuracy"] > 0.9 and figures("evaluate", tmp_path / "m.lut", data)["accuracy"] == found["accuracy"]
    assert load(tmp_path / "m.lut").frontend.channels == ("ecg", "rr 0", "rr 1")
    with pytest.raises(LutsmithError, match="for sensor recordings"):
        run("predict", tmp_path / "m.lut", data, "--timeline")
