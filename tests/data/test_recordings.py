from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.media.audio import for_words
from lutsmith.data.parts import hold_out
from lutsmith.errors import InvalidModel, LutsmithError
from lutsmith.model import ImageFrontend, WindowFrontend
from lutsmith.runtime.convert import to_samples

from support.samples import recording, recording_folder, saved, trained


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return load_dataset(recording_folder(tmp_path_factory.mktemp("recordings")))


@pytest.fixture(scope="module")
def model(dataset):
    return trained(dataset)


def by_the_recipe(x):
    mean = sum(x) // len(x)
    changes = [[abs(a - b) for a, b in zip(x[lag:], x, strict=False)] for lag in (1, 2, 4, 8)]
    crossings = sum((a > mean) != (b > mean) for a, b in pairwise(x))
    spread = sum(abs(value - mean) for value in x)
    return [sum(x), min(x), max(x), max(x) - min(x), spread, crossings, max(changes[0]), *map(sum, changes)]


@pytest.mark.parametrize(("channels", "length"), [(1, 2), (2, 7), (3, 50), (5, 16_384)])
def test_window_features_equal_unbounded_integer_arithmetic(channels, length):
    zeros = (0,) * channels
    frontend = WindowFrontend(channels=tuple("abcde"[:channels]), exponents=zeros, offsets=zeros, length=length, hop=1)
    random = np.random.default_rng(0).integers(-32768, 32768, (length, channels))
    extreme = np.resize([-32768, 32767], (channels, length)).T
    for window in (random, extreme):
        signals = window.T.tolist()
        if channels > 1:
            signals.append([sum(map(abs, sample)) >> (channels - 1).bit_length() for sample in window.tolist()])
        expected = [feature for signal in signals for feature in by_the_recipe(signal)]
        assert frontend.statistics.evaluate(window.astype(np.int16)[None]).tolist() == [expected]


def test_times_are_left_out_and_no_recording_is_on_both_sides(dataset):
    assert dataset.schema.frontend.channels == ("x", "z")
    assert dataset.train.starts[:8].tolist() == [0, 16, 32, 48, 64, 80, 96, 0]
    for seed in range(5):
        train, test = hold_out(dataset.train, 0.3, seed)
        assert set(test.labels) == {"still", "shaken"} and not set(train.files) & set(test.files)


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(index=False, sep=";", decimal=","),
        lambda table: table.to_csv(index=False, header=False),
        lambda table: table[["z", "x"]].to_csv(index=False),
        lambda table: table[["x", "z"]].to_csv(index=False, header=False),
    ],
)
def test_a_new_recording_is_classified_however_it_is_saved(tmp_path, model, save):
    table = recording("shaken", 99)
    rows = read_rows(model, saved(tmp_path / "new.csv", save(table))).rows
    first = to_samples(model.frontend, table[["x", "z"]].to_numpy())[None, :64]
    assert np.array_equal(rows[:1], model.frontend.statistics.evaluate(first))
    assert set(model.predict(rows)) == {"shaken"}


def test_a_gap_repeats_the_reading_before_it(tmp_path, model):
    table = recording("shaken", 0)
    table.loc[[1, 7, 8], "x"] = np.nan
    gappy, filled = (saved(tmp_path / f"{at}.csv", t) for at, t in enumerate([table, table.ffill()]))
    assert np.array_equal(read_rows(model, gappy).rows, read_rows(model, filled).rows)


def test_each_channel_gets_a_scale_that_keeps_its_information(tmp_path):
    for label in ("still", "shaken"):
        table = recording(label, 0, 2000)
        table = table.assign(
            pascals=101_325 + table.x, amps=2e-7 * table.x, counts=np.rint(1000 * table.x), unit=len(label)
        )
        table.loc[3, "x"] = 1e30
        saved(tmp_path / label / "0.csv", table)
    frontend = load_dataset(tmp_path).schema.frontend
    assert frontend.channels == ("x", "z", "pascals", "amps", "counts")
    samples = to_samples(frontend, table[list(frontend.channels)].to_numpy())
    assert all(len(set(channel)) > 1000 for channel in samples.T)
    assert samples[3, 0] == 32767 and np.array_equal(samples[:, 4], table.counts)


def test_short_recordings_are_named(tmp_path, model, caplog):
    with pytest.raises(LutsmithError, match="fills a window"):
        read_rows(model, saved(tmp_path / "short.csv", recording("still", 0, 10)))
    assert "short.csv: its 10 samples" in caplog.text
    with pytest.raises(LutsmithError, match="shorter --window"):
        load_dataset(recording_folder(tmp_path / "set", 2), Options(window=200))


WINDOW = WindowFrontend(channels=("a",), exponents=(0,), offsets=(0,), length=8, hop=1)
SOUND, IMAGE = for_words(8000), ImageFrontend(height=8, width=8, colour=True)


@pytest.mark.parametrize(
    ("sound", "damage"),
    [
        (WINDOW, {"length": 10**6}),
        (WINDOW, {"hop": 0}),
        (WINDOW, {"offsets": []}),
        (WINDOW, {"exponents": [5000]}),
        (SOUND, {"fft": 2**30}),
        (SOUND, {"high_hz": 9000}),
        (SOUND, {"steps": 0}),
        (IMAGE, {"height": 10**6}),
        (IMAGE, {"width": -1}),
    ],
)
def test_front_ends_from_files_are_checked(sound, damage):
    assert "\n".join(sound.recipe()).isascii()
    with pytest.raises(InvalidModel):
        replace(sound, **damage)


@pytest.mark.parametrize(
    ("pattern", "group"), [("{}/{}/{}.csv", "folder"), ("{}/{}-{}.csv", "1"), ("{}/{}.{}.csv", "1")]
)
def test_people_are_kept_apart_by_folder_or_by_name(tmp_path, pattern, group):
    for label in ("still", "shaken"):
        for take in range(4):
            saved(tmp_path / pattern.format(label, ("anna", "bo")[take % 2], take), recording(label, take))
    dataset = load_dataset(tmp_path, Options(group=group))
    assert dataset.decisions[-1][1:] == ("group", "'anna', 'bo'")
    assert dataset.train.groups.tolist() == ["bo" in file for file in dataset.train.files]
