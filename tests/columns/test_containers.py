"""A row gets the same codes from the command and from Python, whatever holds it."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lutsmith
from lutsmith import BthowenClassifier, LUTClassifier, LutsmithError
from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.runtime.convert import to_codes, to_readings

from support.samples import UNTUNED, predictions, readings, saved, trained

NAN = np.nan
TABLE = readings(80)
ROWS = TABLE.drop(columns="fault").iloc[:, ::-1]
CONTAINERS = {
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "columns": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "structured": lambda frame: frame.to_records(index=False),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "string views": lambda frame: frame.astype({"air": pd.ArrowDtype(pa.string_view())}),
    "objects": lambda frame: frame.astype(object).where(frame.notna(), None),
    "text": lambda frame: frame.astype(object).fillna("NA").map(str),
    "other spelling": lambda frame: frame.rename(columns={"temp (°C)": "Temp_°C"}),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_columns_match_by_name_and_a_gap_is_a_gap(container):
    expected = BthowenClassifier().fit(ROWS.iloc[:, ::-1], TABLE.fault)
    assert np.array_equal(expected.decision_function(container(ROWS)), expected.decision_function(ROWS))
    inputs = BthowenClassifier().fit(container(ROWS), TABLE.fault).model_.inputs
    assert np.array_equal(to_codes(inputs, ROWS)[:, ::-1], to_codes(expected.model_.inputs, ROWS))


def test_a_masked_value_is_missing():
    inputs = BthowenClassifier().fit(np.arange(20).reshape(10, 2), [0, 1] * 5).model_.inputs
    assert np.array_equal(to_readings(inputs, np.ma.masked_equal([[1, -999]], -999)), [[1, NAN]], equal_nan=True)


def test_an_array_files_names_are_matched_too(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3)) * [1, 10, 100]
    np.savez(tmp_path / "a.npz", x=x, y=x[:, 0] > 0, feature_names=["a", "b", "c"])
    np.savez(tmp_path / "b.npz", x=x[:, ::-1], feature_names=["c", "b", "a"])
    np.save(tmp_path / "c.npy", np.rec.fromarrays(x.T[[1, 0, 2]], names=["b", "a", "c"]))
    model = trained(load_dataset(tmp_path / "a.npz"))
    for name in ("b.npz", "c.npy"):
        assert np.array_equal(read_rows(model, tmp_path / name).rows, x)


def test_the_command_and_pandas_read_one_file_alike(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "gear": rng.choice(["01", "02", "1.10"], 90),
            "soil": rng.choice(["dry", "dry", "dry.", "Wet", "wet"], 90),
            "region": rng.choice(["NA", "EU", "AS"], 90),
            "gap": [f"{value:.1f} mm" for value in rng.uniform(0, 9, 90)],
            "damp": [f"{value}%" for value in rng.integers(100, size=90)],
            "temp": ["ERR", *rng.normal(size=89).round(2)],
            "oiled": rng.choice(["yes", "no"], 90),
            "label": rng.integers(2, size=90),
        }
    )
    path = saved(tmp_path / "t.csv", table)
    lutsmith.train(path, model="bthowen", category="gear", output=tmp_path / "m.lut")
    model = lutsmith.load(tmp_path / "m.lut")
    codes = to_codes(model.inputs, read_rows(model, path).rows)
    assert [len(np.unique(column)) for column in codes.T[:3]] == [3, 2, 3]
    assert np.array_equal(to_codes(model.inputs, pd.read_csv(path)), codes)


def test_a_word_among_a_frames_numbers_is_a_missing_value(caplog):
    frame = pd.DataFrame({"temp": ["ERR", *map(str, np.linspace(0, 100, 99))]})
    inputs = BthowenClassifier().fit(frame, np.arange(100) > 50).model_.inputs
    assert not inputs.categories and "'ERR' counts as a missing value" in caplog.text
    assert np.array_equal(to_readings(inputs, {"temp": [7.5, "ERR"]}), [[7.5], [NAN]], equal_nan=True)
    with pytest.raises(LutsmithError, match="'temp' of the data: data row 1 has 'hot' where the model reads a number"):
        to_readings(inputs, {"temp": ["hot"]})


@pytest.mark.parametrize("day", [dt.date(2020, 1, 1), pd.Timestamp("2020-01-01", tz="UTC")])
def test_a_column_of_dates_is_left_out(day):
    fitted = BthowenClassifier().fit(ROWS.assign(day=day), TABLE.fault)
    assert fitted.model_.inputs.ignored == ("day",) and fitted.n_features_in_ == 5
    assert np.array_equal(fitted.predict(ROWS.assign(day=day)), fitted.predict(ROWS))


def test_binned_labels_and_numpys_numbers_are_taken():
    binned = ROWS.assign(y=pd.cut(ROWS.rpm, [0, 2000, 4000]))
    assert load_dataset(binned, Options(target="y")).schema.labels == ("(0, 2000]", "(2000, 4000]")
    weights = dict(zip(np.arange(2), np.array([1.0, 20.0]), strict=True))
    fitted = LUTClassifier(class_weight=weights, **UNTUNED).fit(ROWS[:50], np.arange(50) % 2)
    assert fitted.model_.training.settings["class_weight"] == {"0": 1, "1": 20}


@pytest.mark.parametrize("options", [{}, {"decimal": "comma"}])
def test_the_decimal_mark_of_training_settles_new_files(options, tmp_path):
    lines = [f"{rpm:,};{'fast' if rpm > 1500 else 'slow'}\n".replace(",", ".") for rpm in range(500, 3000, 50)]
    lutsmith.train(saved(tmp_path / "t.csv", "rpm;label\n" + "".join(lines)), output=tmp_path / "m.lut", **options)
    new = saved(tmp_path / "new.csv", "rpm;label\n2.850;\n")
    assert read_rows(lutsmith.load(tmp_path / "m.lut"), new).rows.tolist() == [[2850]]
    assert predictions(tmp_path / "m.lut", new)[0]["prediction"] == "fast"
    assert read_rows(lutsmith.load(tmp_path / "m.lut"), saved(new, "rpm,label\n2.850,\n")).rows.tolist() == [[2.85]]
