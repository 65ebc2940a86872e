"""Recordings as loggers write them give the readings of the clean file, or a message that names the cause."""

import io
import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from lutsmith import LutsmithError, train
from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.loading import completed, read_dataset
from lutsmith.data.recordings import texts
from lutsmith.data.recordings.clocks import is_clock
from lutsmith.workflow.training import prepare

from support.samples import figures, predictions, run, saved, trained

LABELS = ("calm", "rough")


def readings(label, take, steps=100):
    rng = np.random.default_rng([LABELS.index(label), take])
    return rng.normal([0, 0, 1], 0.05 if label == "calm" else 1, (steps, 3)).round(3)


def lines(values, form="{0},{1},{2}", start=0):
    """`form` takes the three readings, the line's number `n`, its milliseconds `ms`, and the time of day `clock`."""
    times = pd.Timestamp("2024-03-05 23:59:59") + pd.to_timedelta(20 * np.arange(start, start + len(values)), "ms")
    return "".join(
        form.format(
            *row, n=start + at, ms=20 * (start + at), clock=time.strftime("%H:%M:%S.%f")[:-3], iso=time.isoformat()
        )
        + "\n"
        for at, (row, time) in enumerate(zip(values.tolist(), times, strict=True))
    )


def folder(root, write, name="{label}/{take}.csv", takes=3):
    for label in LABELS:
        for take in range(takes):
            saved(root / name.format(label=label, take=take), write(readings(label, take)))
    return root


def is_clean(dataset, takes=3):
    found = [(take.label, take.readings) for take in dataset.recordings[0]]
    wanted = [(label, readings(label, take)) for label in LABELS for take in range(takes)]
    return len(found) == len(wanted) and all(
        a == b and np.array_equal(x, y) for (a, x), (b, y) in zip(found, wanted, strict=True)
    )


def as_mat(**arrays):
    savemat(content := io.BytesIO(), arrays)
    return content.getvalue()


BOOT = "ets Jul 29 2019 12:21:46\nrst:0x1 (POWERON_RESET),boot:0x13\nload:0x3fff0030,len:1184,a:1\n\nIMU ready\n"
XYZ, UNNAMED = ("x", "y", "z"), None
FORMS = {  # how a file is written, its channels' names, and the rate that it shows
    "plain": (lines, UNNAMED, None),
    "closing semicolon": (lambda v: lines(v, "{0},{1},{2};"), UNNAMED, None),
    "closing comma": (lambda v: "x,y,z,\n" + lines(v, "{0},{1},{2},"), XYZ, None),
    "tuples": (lambda v: lines(v, "({0}, {1}, {2})"), UNNAMED, None),
    "lists under names": (lambda v: "['x', 'y', 'z']\n" + lines(v, "[{0}, {1}, {2}]"), XYZ, None),
    "keys": (lambda v: lines(v, "x:{0},y:{1},z:{2}"), XYZ, None),
    "keys and tabs": (lambda v: lines(v, "x: {0}\ty: {1}\tz: {2}"), XYZ, None),
    "keys and units": (lambda v: BOOT + lines(v, "x = {0} m/s^2, y = {1} m/s^2, z = {2} m/s^2"), XYZ, None),
    "units": (lambda v: lines(v, "{0}g,{1}g,{2}g"), UNNAMED, None),
    "a tag": (lambda v: lines(v, "DATA: {0},{1},{2}"), UNNAMED, None),
    "a word": (lambda v: lines(v, "$IMU,{0},{1},{2}"), UNNAMED, None),
    "objects": (lambda v: lines(v, '{{"ms": {ms}, "x": {0}, "y": {1}, "z": {2}}}'), XYZ, 50),
    "monitor": (lambda v: "23:59:58.100 -> x,y,z\n" + lines(v, "{clock} -> {0},{1},{2}"), XYZ, 50),
    "monitor and spaces": (lambda v: lines(v, "{clock} -> {0} {1} {2}"), UNNAMED, 50),
    "terminal and keys": (lambda v: lines(v, "[{clock}] x={0} y={1} z={2}"), XYZ, 50),
    "dates": (lambda v: "when,x,y,z\n" + lines(v, "{iso},{0},{1},{2}"), XYZ, 50),
    "boot": (lambda v: BOOT + "x,y,z\n" + lines(v), XYZ, None),
    "boot and no header": (lambda v: BOOT + lines(v), UNNAMED, None),
    "instrument": (
        lambda v: "Model\t9\nDate\t2024/03/05\n***\t\n\nn\tx\ty\tz\tComment\n" + lines(v, "{n}\t{0}\t{1}\t{2}"),
        XYZ,
        None,
    ),
    "units line": (lambda v: "t,x,y,z,Start\nms,g,g,g,0.5\n" + lines(v, "{ms},{0},{1},{2},"), XYZ, 50),
    "comment header": (lambda v: "# x y z\n" + lines(v, "{0:10.3f} {1:10.3f} {2:10.3f}"), XYZ, None),
    "decimal commas": (lambda v: "x;y;z\n" + lines(v, "{0};{1};{2}").replace(".", ","), XYZ, None),
    "quotes": (lambda v: '"x","y","z"\n' + lines(v, '"{0}","{1}","{2}"'), XYZ, None),
    "signs": (lambda v: lines(v, "{0:+.3f}, {1:+.3f}, {2:+.3e}"), UNNAMED, None),
    "a line for each": (lambda v: BOOT + lines(v, ">x:{0}\n>y:{1}\n>z:{2}"), XYZ, None),
    "paragraphs": (lambda v: lines(v, "x: {0}, y: {1} m/s^2\nz: {2} rad/s\n"), XYZ, None),
    "tagged lines": (lambda v: lines(v, "A,{0},{1}\nG,{2},0"), UNNAMED, None),
    "colours": (
        lambda v: "I (29) boot: now in stage two\n" + lines(v, "\x1b[0;32mx={0} y={1} z={2}\x1b[0m"),
        XYZ,
        None,
    ),
    "microseconds": (lambda v: lines(v, "[{clock},000] x: {0} y: {1} z: {2}"), XYZ, 50),
    "a message of three words": (lambda v: "IMU is ready\n" + lines(v, "a/g:\t{0}\t{1}\t{2}"), UNNAMED, None),
    "names in a comment": (lambda v: ";Headers, ms,x,y,z\n" + lines(v, "{ms},{0},{1},{2}"), XYZ, 50),
    "row numbers of R": (lambda v: '"x","y","z"\n' + lines(v, '"{n}",{0},{1},{2}'), XYZ, None),
    "some closing commas": (lambda v: lines(v[:30], "{0},{1},{2},;") + lines(v[30:], "{0},{1},{2};"), UNNAMED, None),
    "minus signs": (lambda v: lines(v).replace("-", "\N{MINUS SIGN}"), UNNAMED, None),
    "nuls": (lambda v: lines(v) + "\0" * 5000, UNNAMED, None),
    "utf-16": (lambda v: ("x,y,z\n" + lines(v)).replace("\n", "\r\n").encode("utf-16"), XYZ, None),
    "byte order mark": (lambda v: ("x,y,z\n" + lines(v)).encode("utf-8-sig"), XYZ, None),
    "returns": (lambda v: lines(v).replace("\n", "\r"), UNNAMED, None),
    "two returns": (lambda v: lines(v).replace("\n", "\r\r\n"), UNNAMED, None),
    "double spacing": (lambda v: lines(v).replace("\n", "\n\n"), UNNAMED, None),
    "cut at both ends": (lambda v: "5,1.0\n" + lines(v) + "0.1,0", UNNAMED, None),
}


@pytest.mark.parametrize("form", FORMS)
def test_lines_give_the_same_readings_however_they_are_dressed(form, tmp_path, monkeypatch):
    write, names, rate = FORMS[form]
    dataset = load_dataset(folder(tmp_path, write))
    frontend = dataset.schema.frontend
    assert is_clean(dataset) and frontend.rate == rate
    assert frontend.channels == names if names else all(name.startswith("column") for name in frontend.channels)
    monkeypatch.setattr(texts, "_PIECE_BYTES", 1000)  # as a large file is read
    assert is_clean(load_dataset(tmp_path))


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (
            "json",
            lambda v: json.dumps(
                {
                    "payload": {
                        "interval_ms": 20,
                        "sensors": [{"name": n, "units": "g"} for n in XYZ],
                        "values": v.tolist(),
                    }
                }
            ),
        ),
        ("json", lambda v: pd.DataFrame(v, columns=XYZ).assign(ms=20 * np.arange(100)).to_json(orient="records")),
        ("mat", lambda v: as_mat(fs=50, **dict(zip(XYZ, v.T, strict=True)))),
        (
            "parquet",
            lambda v: (
                pd.DataFrame(v, columns=XYZ).assign(at=pd.date_range("2024", periods=100, freq="20ms")).to_parquet()
            ),
        ),
        ("lvm", lambda v: "millis\tx\ty\tz\n" + lines(v, "{ms}\t{0}\t{1}\t{2}")),
    ],
)
def test_other_kinds_of_file_are_read(suffix, write, tmp_path):
    dataset = load_dataset(folder(tmp_path, write, "{label}/{take}." + suffix))
    assert is_clean(dataset) and (dataset.schema.frontend.channels, dataset.schema.frontend.rate) == (XYZ, 50)


def test_a_kind_that_is_not_read_is_named(tmp_path):
    with pytest.raises(LutsmithError, match=r"holds no recordings, but 6 \.tdms files"):
        load_dataset(folder(tmp_path, lambda v: v.tobytes(), "{label}/{take}.tdms"))


@pytest.mark.parametrize("noise", [b"-0.62,2.-1.35,0.89,0.49", b"\x81\xfe", b"battery low", b'0.1,"0.2'])
def test_a_damaged_line_is_skipped_and_counted(noise, tmp_path, caplog):
    path = folder(tmp_path, lines) / "rough/1.csv"
    before = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*before[:50], noise, *before[50:]]))
    saved(tmp_path / "rough/7.csv", "")
    assert is_clean(load_dataset(tmp_path))
    [note] = caplog.messages
    assert "skipped 1 line" in note and "rough/1.csv" in note and "1 damaged file" in note and "7.csv is empty" in note


def test_a_failed_reading_is_a_gap(tmp_path):
    path = folder(tmp_path, lines) / "rough/1.csv"
    path.write_text("ovf,0.1,nan\nnan,nan,nan\n".join([lines(np.ones((40, 3)))] * 2))
    gaps = np.argwhere(np.isnan(load_dataset(tmp_path).recordings[0][4].readings))
    assert gaps.tolist() == [[40, 0], [40, 2], [41, 0], [41, 1], [41, 2]]


def test_much_damage_is_an_error(tmp_path):
    def halved(values):
        return lines(values[:10]) + lines(values[10:40], "{0},{1}") + lines(values[40:])

    with pytest.raises(LutsmithError, match=r"0.csv has 30 lines that are unlike its 70 others.*6 of the 6"):
        load_dataset(folder(tmp_path / "lines", halved))
    saved(folder(tmp_path / "class", lines, takes=6) / "odd/0.csv", "nothing here")
    with pytest.raises(LutsmithError, match="its folder has no recording"):
        load_dataset(tmp_path / "class")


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


def labelled_log(subject=0, runs=2):
    takes = [(label, readings(label, 10 * subject + run, 200)) for run in range(runs) for label in LABELS]
    return pd.concat([pd.DataFrame(v, columns=XYZ).assign(state=label, user=subject) for label, v in takes])


def test_a_labelled_log_is_cut_within_runs_and_scored_on_later_stretches(tmp_path, caplog):
    path = saved(tmp_path / "log.csv", labelled_log())
    job = prepare(path, window=32, model="bthowen")
    part, [held] = job.dataset.train, job.folds
    assert job.dataset.schema.frontend.channels == XYZ and len(part) == 4 * 22
    assert (part.starts // 200 == (part.starts + 31) // 200).all() and "later stretches" in caplog.text
    assert all(
        part.starts[held & (part.labels == label)].min() > part.starts[~held & (part.labels == label)].max()
        for label in LABELS
    )
    seen = []
    fit = job.estimator.fit
    job.estimator.fit = lambda rows, labels, groups: seen.append(len(rows)) or fit(rows, labels, groups)
    job.run(print).save(tmp_path / "m.lut")
    assert seen[0] == np.count_nonzero(~held) - 2 * 3  # those that overlap a held one
    assert figures("evaluate", tmp_path / "m.lut", path)["rows"] == 88
    assert len(predictions(tmp_path / "m.lut", path)) == 97
    assert train(labelled_log(), window=32, model="bthowen").frontend.target == "state"


def test_a_folder_of_labelled_logs_is_grouped_by_subject(tmp_path):
    for subject in range(4):
        log = labelled_log(subject)[["user", "state", *XYZ]]
        saved(tmp_path / f"user_{subject}.csv", log.to_csv(index=False, header=False))
    for options in (Options(target="2"), Options()):
        dataset = load_dataset(tmp_path, options)
        assert dataset.schema.labels == LABELS and len(set(dataset.train.groups)) == 4
        assert dataset.schema.frontend.channels == ("column 3", "column 4", "column 5")
    assert load_dataset(tmp_path, Options(target="part 2")).schema.labels == (0, 1, 2, 3)


def test_labels_that_could_be_in_two_places_are_not_guessed(tmp_path):
    for subject in range(2):
        saved(tmp_path / f"wearer{subject}" / "log.csv", labelled_log(subject).rename(columns={"state": "label"}))
    with pytest.raises(LutsmithError, match="--target 'label', --target folder"):
        load_dataset(tmp_path)


def test_a_file_for_each_class_is_scored_on_its_last_takes(tmp_path):
    for label in LABELS:
        saved(
            tmp_path / "set" / f"{label}.csv",
            "x,y,z\n" + "".join(lines(readings(label, at, 50)) + "\n" for at in range(10)),
        )
    shown = run("train", tmp_path / "set", "--window", 50, "--model", "bthowen", "-o", tmp_path / "m.lut")
    assert "20 takes in 2 files, 1,000 time steps" in shown and "calm (10), rough (10)" in shown
    assert "on 4 held-out rows" in shown


def test_each_line_may_be_an_example(tmp_path, caplog):
    load_dataset(folder(tmp_path, lambda v: "x,y,z\n" + lines(v), "{label}.csv", 1))
    assert "--window 1" in caplog.text
    dataset = load_dataset(tmp_path, Options(window=1))
    assert np.array_equal(dataset.train.rows[100:], readings("rough", 0)) and dataset.schema.labels == LABELS
    assert read_rows(trained(dataset), tmp_path, labelled=True).labels.tolist() == dataset.train.labels.tolist()


@pytest.mark.parametrize(
    ("channels", "options"),
    [(1, {}), (3, {}), (3, {"axes": "time,channel", "window": 40}), (3, {"axes": "channel,time", "window": 40})],
)
def test_each_line_may_be_a_window(channels, options, tmp_path):
    order = "F" if options.get("axes") == "channel,time" else "C"
    for label in LABELS:
        windows = [(readings(label, at, 40) + np.array([0, 9, 20]))[:, :channels].ravel(order) for at in range(30)]
        saved(tmp_path / f"{label}.csv", pd.DataFrame(windows).to_csv(index=False, header=False, sep=" "))
    dataset = completed(read_dataset(tmp_path, Options(**options), None, slides=True), Options(), None)
    assert dataset.train.rows.shape == (60, 40, channels)
    assert dataset.train.rows[31] == pytest.approx((readings("rough", 1, 40) + np.array([0, 9, 20]))[:, :channels])
    assert len(read_rows(trained(load_dataset(tmp_path, Options(**options))), tmp_path / "calm.csv")) == 30


def test_names_with_an_id_and_their_label_files(tmp_path):
    names = {"fan_low": "calm", "fan-high": "rough"}
    for part, takes in (("training", 3), ("testing", 1)):
        for name, label in names.items():
            for take in range(takes):
                text = "timestamp,x,y,z\n" + lines(readings(label, take + 5 * takes), "{ms},{0},{1},{2}")
                saved(tmp_path / part / f"{name}.3f{take}a9c.csv", text)
    for options in (Options(), Options(target="1")):
        dataset = load_dataset(tmp_path, options)
        assert dataset.schema.labels == ("fan-high", "fan_low") and len(dataset.test) == 6
    spans = [{"label": "on", "startIndex": 0, "endIndex": 69}, {"label": "off", "startIndex": 70, "endIndex": 99}]
    entries = [
        {"path": path.name, "label": {"type": "label", "label": "off"}} for path in sorted(tmp_path.glob("training/*"))
    ]
    entries[0]["label"], entries[1]["label"] = {"type": "multi-label", "labels": spans}, {"type": "unlabeled"}
    saved(tmp_path / "training/info.labels", json.dumps({"version": 1, "files": entries}))
    takes = load_dataset(tmp_path / "training", Options(window=20)).recordings[0]
    assert [(take.label, len(take.readings)) for take in takes] == [("on", 70), ("off", 30), *[("off", 100)] * 4]


def test_a_phones_sensors_are_joined_on_time_and_its_side_files_skipped(tmp_path, caplog):
    for label in LABELS:
        for take in range(3):
            here = tmp_path / label / f"take {take}"
            for name, rate, late in (("Accelerometer", 200, 0), ("Gyroscope", 100, 0.1), ("Location", 5, 0)):
                seconds = late + np.arange(2 * rate) / rate
                values = {
                    "time": (1.71e18 + 1e9 * seconds).astype(int),
                    "seconds_elapsed": seconds,
                    "x": np.sin(9 * seconds),
                }
                saved(here / f"{name}.csv", pd.DataFrame(values))
            saved(here / "Annotation.csv", "")
            saved(here / "Metadata.csv", "version,platform\n3,android\n")
            saved(here / "meta/time.csv", '"event","experiment time"\n"START",0.0\n"PAUSE",2.0\n')
    dataset = load_dataset(tmp_path)
    frontend, joined = dataset.schema.frontend, dataset.recordings[0][0].readings
    assert (frontend.channels, frontend.rate, len(dataset.recordings[0])) == (
        ("Accelerometer x", "Gyroscope x"),
        100,
        6,
    )
    assert joined[:190, 0] == pytest.approx(joined[:190, 1], abs=1e-6) and len(joined) < 193
    assert "left out 'Location'" in caplog.text and "damaged" not in caplog.text
    assert len(read_rows(trained(dataset), tmp_path / "calm/take 1")) == 8
    assert load_dataset(tmp_path, Options(drop="Gyroscope")).schema.frontend.channels == ("Accelerometer x",)


def test_files_that_only_share_their_names_are_not_sensors(tmp_path):
    for label in LABELS:
        for take, name in enumerate(("anna", "bo", "cy")):
            saved(tmp_path / label / f"{name}.csv", "ms,x,y,z\n" + lines(readings(label, take), "{ms},{0},{1},{2}"))
    assert is_clean(load_dataset(tmp_path))


def test_whole_data_sets_of_series(tmp_path):
    X, y = np.array([readings(label, at, 12).T for at in range(4) for label in LABELS]), np.resize(LABELS, 8)
    rows = [[",".join(map(str, channel)) for channel in series] for series in X.tolist()]
    saved(
        tmp_path / "a.ts",
        "@classLabel true calm rough\n@data\n" + "".join(f"{':'.join(r)}:{c}\n" for r, c in zip(rows, y, strict=True)),
    )
    inner = "".join(f"@attribute t{at} numeric\n" for at in range(12))
    header = f"@relation a\n@attribute s relational\n{inner}@end s\n@attribute c {{calm,rough}}\n@data\n"
    saved(tmp_path / "a.arff", header + "".join("'" + "\\n".join(r) + f"',{c}\n" for r, c in zip(rows, y, strict=True)))
    saved(tmp_path / "a.mat", as_mat(X=X, y=y))
    for name, axes in (("a.ts", None), ("a.arff", None), ("a.mat", "channel,time")):
        dataset = read_dataset(tmp_path / name, Options(axes=axes), None, slides=True)
        assert np.array_equal(dataset.train.rows, X) and dataset.train.labels.tolist() == y.tolist()
        assert dataset.schema.axes == "channel,time"


def test_a_table_that_ends_in_nuls_is_read(tmp_path):
    table = labelled_log()[[*XYZ, "state"]].to_csv(index=False)
    assert len(load_dataset(saved(tmp_path / "a.csv", table + "\0" * 30_000)).train) == 800


def test_overlapping_windows_take_no_more_memory_than_their_samples(tmp_path):
    for label in LABELS:
        saved(tmp_path / f"{label}.csv", pd.DataFrame(readings(label, 0, 20_000), columns=XYZ))
    options = Options(window=1000, hop=1)
    load_dataset(tmp_path)  # which loads what it needs
    tracemalloc.start()
    dataset = completed(read_dataset(tmp_path, options, None, slides=True), options, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(dataset.train) == 2 * 19_001 and peak < 0.05 * 8 * np.prod(dataset.train.rows.shape)


def test_sensors_whose_lines_are_mixed_are_not_taken_for_one(tmp_path):
    def mixed(values):
        tags = np.random.default_rng(0).choice(["A,", "G,"], len(values))
        return "".join(tag + line for tag, line in zip(tags, lines(values).splitlines(True), strict=True))

    with pytest.raises(LutsmithError, match=r"are mixed in .* --drop 'column 1'"):
        load_dataset(folder(tmp_path, mixed))


@pytest.mark.parametrize("name", ["{label}{take}.csv", "{label}_{take}.csv", "{label} ({take}).csv"])
def test_numbered_takes_in_one_folder_are_labelled_by_their_names(name, tmp_path):
    dataset = load_dataset(folder(tmp_path, lines, name))
    assert is_clean(dataset)
    new = read_rows(trained(dataset), tmp_path / name.format(label="rough", take=1), labelled=True)
    assert set(new.labels) == {"rough"}


@pytest.mark.parametrize(
    "write",
    [
        lambda v: re.sub(r"-([\d.]+)", r"(\1)", lines(v)),
        lambda v: lines(v, "1_{ms:03};{0};{1};{2}").replace(".", ",").replace("_", "."),
    ],
    ids=["brackets for a minus", "points between thousands"],
)
def test_numbers_that_would_be_misread_are_refused(write, tmp_path):
    with pytest.raises(LutsmithError, match="cannot be read"):
        load_dataset(folder(tmp_path, write))


def test_files_of_one_folder_may_differ_in_their_headers(tmp_path):
    folder(tmp_path, lambda v: "x,y,z\n" + lines(v))
    saved(tmp_path / "calm/0.csv", "x,y,z\n[g],[g],[g]\n" + lines(readings("calm", 0)))
    saved(tmp_path / "rough/1.csv", "Z,X,Y\n" + lines(readings("rough", 1), "{2},{0},{1}"))
    assert is_clean(load_dataset(tmp_path))


def test_a_class_whose_one_file_cannot_be_read_is_not_dropped(tmp_path):
    folder(tmp_path, lambda v: "x,y,z\n" + lines(v), "{label}.csv", 1)
    saved(tmp_path / "calm.csv", "Z,Y,X\n" + lines(readings("calm", 0), "{2},{1},{0}"))
    assert load_dataset(tmp_path).schema.labels == LABELS
    saved(tmp_path / "odd.csv", "x,y\n" + lines(readings("calm", 1), "{0},{1}"))
    with pytest.raises(LutsmithError, match=r"odd\.csv lacks .* class would be lost"):
        load_dataset(tmp_path)
