"""Clocks, rates and breaks in recordings, and readings in other units."""

import numpy as np
import pandas as pd
import pytest

from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.recordings.clocks import is_clock

from support.logs import BOOT, LABELS, folder, lines, readings
from support.samples import saved, trained


@pytest.mark.parametrize(
    ("write", "starts"),
    [
        (lambda v: "x,y,z\n" + lines(v[:45]) + "0.1,0" + BOOT + "x,y,z\n" + lines(v[45:]), [0, 45]),
        (lambda v: "x,y,z\n" + lines(v[:45]) + "0.1,0x,y,z\n" + lines(v[45:]), [0, 45]),
        (lambda v: "ms,x,y,z\n" + lines(v[:45], "{ms},{0},{1},{2}") + lines(v[45:], "{ms},{0},{1},{2}", 300), [0, 45]),
        (lambda v: "ms,x,y,z\n" + lines(v[:45], "{ms},{0},{1},{2}", 7) + lines(v[45:], "{ms},{0},{1},{2}"), [0, 45]),
        (lambda v: lines(v[:45]) + "\n" + lines(v[45:]) + "\n", [0, 45]),
        (lambda v: "-,-,-\n" + lines(v[:45]) + "\n-,-,-\n" + lines(v[45:]), [0, 45]),
        (lambda v: "ms,x,y,z\n" + lines(v[:45], "{ms},{0},{1},{2}") + lines(v[45:], "{ms},{0},{1},{2}", 46), [0]),
    ],
    ids=["restart", "header again", "pause", "clock starts again", "blank line", "dashes", "one lost sample"],
)
def test_no_window_spans_a_break(write, starts, tmp_path):
    part = load_dataset(folder(tmp_path, write), Options(window=40, hop=61)).train
    assert part.starts.tolist() == starts * 6


N, RNG = np.arange(400.0), np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        (N * 9.6, True),
        (1.71e9 + N // 16 * 0.16, True),  # bursts
        (5000 + N // 50, True),  # whole seconds
        (N % 256, True),
        (N % 4, True),
        ((60_000 + 20 * N + RNG.integers(-3, 4, 400)) % 65_536, True),
        (10 * N + RNG.normal(0, 9, 400), True),  # jitter puts some lines out of order
        (np.cumsum((N % 4 == 0) * RNG.integers(38, 44, 400)), True),
        (RNG.normal(size=400), False),
        (np.sin(N / 9), False),
        (N // 30 % 2, False),  # a switch
        (np.rint(20 + 8 * (1 - np.exp(-N / 100))), False),  # warming up
        (900 * (1 - np.exp(-N / 60)), False),  # a gas sensor's answer, which never falls
        (np.cumsum(RNG.normal(size=400)), False),
    ],
)
def test_a_clock_is_known_by_its_values_alone(values, wanted):
    assert is_clock("column 1", [values]) == wanted


def timed(root, rates, heading="Time (s)", unit=1.0):
    for label, rate in zip(LABELS, rates, strict=True):
        for take in range(3):
            seconds = np.arange(4 * rate) / rate
            wave = np.sin(2 * np.pi * (1 + LABELS.index(label)) * seconds + take)
            saved(root / label / f"{take}.csv", pd.DataFrame({heading: (seconds / unit).round(6), "x": wave}))
    return root


@pytest.mark.parametrize(
    ("heading", "unit", "is_guess"),
    [
        ("Time (s)", 1, False),
        ("micros", 1e-6, False),
        ("t [min]", 60, False),
        ("timestamp", 1e-3, True),
        ("a", 1e-9, True),
    ],
)
def test_the_rate_comes_from_the_clock_in_any_unit(heading, unit, is_guess, tmp_path, caplog):
    assert load_dataset(timed(tmp_path, (125, 125), heading, unit)).schema.frontend.rate == 125
    assert ("has no unit" in caplog.text) == is_guess and "resampled" not in caplog.text


def test_a_given_rate_settles_a_clock_that_has_no_unit(tmp_path, caplog):
    model = trained(load_dataset(timed(tmp_path / "a", (64, 64), "ticks", 2**-15), Options(rate=64)))
    assert not caplog.text and len(read_rows(model, timed(tmp_path / "b", (128, 128), "ticks", 2**-15))) == 6 * 13


@pytest.mark.parametrize("fast", [104, 400])
def test_recordings_at_another_rate_are_resampled(fast, tmp_path, caplog):
    dataset = load_dataset(timed(tmp_path / "mixed", (100, fast)))
    assert dataset.schema.frontend.rate == 100 and f"resampled 3 recordings from {fast} Hz" in caplog.text
    take = dataset.recordings[0][3].readings[:, 0]
    assert take == pytest.approx(np.sin(4 * np.pi * np.arange(len(take)) / 100), abs=0.005) and len(take) > 398
    model = trained(dataset)
    slow = read_rows(model, timed(tmp_path / "slow", (60, 60), "millis", 1e-3), labelled=True)
    assert np.mean(model.predict(slow.rows) == slow.labels) > 0.9 and "from 60 Hz" in caplog.text


@pytest.mark.parametrize(("factor", "said"), [(1, ""), (1000, "far outside"), (1 / 9.81, "far smaller")])
def test_other_units_are_pointed_out(factor, said, tmp_path, caplog):
    model = trained(load_dataset(folder(tmp_path / "set", lines)))
    read_rows(model, saved(tmp_path / "new.csv", lines(factor * readings("calm", 9))))
    assert said in caplog.text and bool(said) == bool(caplog.text)
