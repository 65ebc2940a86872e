"""Where the labels, takes and groups of recordings are found, and how those are scored."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from lutsmith import LutsmithError, train
from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.loading import completed, read_dataset
from lutsmith.workflow.training import prepare

from support.logs import LABELS, XYZ, as_mat, folder, is_clean, lines, readings
from support.samples import figures, predictions, run, saved, trained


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


@pytest.mark.parametrize("name", ["{label}{take}.csv", "{label}_{take}.csv", "{label} ({take}).csv"])
def test_numbered_takes_in_one_folder_are_labelled_by_their_names(name, tmp_path):
    dataset = load_dataset(folder(tmp_path, lines, name))
    assert is_clean(dataset)
    new = read_rows(trained(dataset), tmp_path / name.format(label="rough", take=1), labelled=True)
    assert set(new.labels) == {"rough"}


def test_a_class_whose_one_file_cannot_be_read_is_not_dropped(tmp_path):
    folder(tmp_path, lambda v: "x,y,z\n" + lines(v), "{label}.csv", 1)
    saved(tmp_path / "calm.csv", "Z,Y,X\n" + lines(readings("calm", 0), "{2},{1},{0}"))
    assert load_dataset(tmp_path).schema.labels == LABELS
    saved(tmp_path / "odd.csv", "x,y\n" + lines(readings("calm", 1), "{0},{1}"))
    with pytest.raises(LutsmithError, match=r"odd\.csv lacks .* class would be lost"):
        load_dataset(tmp_path)


def test_a_table_that_ends_in_nuls_is_read(tmp_path):
    table = labelled_log()[[*XYZ, "state"]].to_csv(index=False)
    assert len(load_dataset(saved(tmp_path / "a.csv", table + "\0" * 30_000)).train) == 800
