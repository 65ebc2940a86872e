"""No value, row, column or class is lost, merged or invented on the way from a file."""

import numpy as np
import pandas as pd
import pytest

import lutsmith
from lutsmith import LutsmithError
from lutsmith.data import Options, load_dataset, read_rows

from support.samples import QUICK, figures, picture_bytes, predictions, readings, recording, run, saved, trained

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        ["00E1", "00E2", "00E3"],
        ["1E1", "10E0", "2E0"],
        ["CM7", "Cm7", "C7"],
        ["Na", "K", "Ca"],
        ["NA", "EU", "AS"],
        ["1", "01", "001"],
    ],
    ids=lambda values: values[1],
)
def test_distinct_labels_and_categories_stay_distinct(values, tmp_path):
    table = pd.DataFrame({"kind": np.resize(values, 48), "x": RNG.normal(size=48), "label": np.repeat(values, 16)})
    dataset = load_dataset(saved(tmp_path / "t.csv", table), Options(category="kind"))
    assert dataset.schema.labels == dataset.schema.categories[0] == tuple(sorted(values))
    again = read_rows(trained(dataset), tmp_path / "t.csv", labelled=True)
    assert list(again.labels) == list(table.label) and list(again.rows.kind) == list(table.kind)


def test_merged_spellings_are_pointed_out_and_can_be_kept(caplog):
    table = readings().assign(air=np.resize(["polish", "polish", "Polish"], 120))
    assert load_dataset(table).schema.categories[2] == ("polish",)
    assert "took 'Polish' as other spellings of 'polish'" in caplog.text
    assert load_dataset(table, Options(keep="air")).schema.categories[2] == ("Polish", "polish")


@pytest.mark.parametrize("kinds", [["sum"], ["mean"], ["sum", "mean"], ["mean", "max"]], ids="+".join)
@pytest.mark.parametrize("heading", ["Summe", ""])
def test_rows_of_sums_and_means_are_no_data(kinds, heading, tmp_path, caplog):
    table = pd.DataFrame({"site": ["n", "s"] * 25, "a": RNG.normal(5, 2, 50).round(2), "label": np.arange(50) % 7 % 2})
    footers = table[["a", "label"]].agg(kinds).round(3).assign(site=heading)
    dataset = load_dataset(path := saved(tmp_path / "t.csv", pd.concat([table, footers])))
    assert dataset.schema.labels == (0, 1) and len(dataset.train) == 50 and "of sums or means" in caplog.text
    assert len(read_rows(trained(dataset), path)) == 50


def test_ordinary_last_rows_are_never_taken_for_footers():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        values = [rng.integers(3, size=(12, 3)), rng.normal(size=(30, 2)).round(1), rng.poisson(0.1, (20, 3))][seed % 3]
        table = pd.DataFrame(values).assign(x=np.resize([1, -1], len(values)), label=np.resize(["a", "b"], len(values)))
        assert len(load_dataset(table.rename(columns=str)).train) == len(table)


def test_a_last_line_cut_short_makes_no_class(tmp_path):
    table = readings().sort_values("fault", ascending=False)
    dataset = load_dataset(saved(tmp_path / "t.csv", table.to_csv(index=False, lineterminator="\n")[:-4]))
    assert dataset.schema.labels == ("bearing", "none") and len(dataset.train) == 119


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_predict_gives_a_line_for_each_row_even_an_empty_one(suffix, tmp_path):
    table = readings()[["temp (°C)", "rpm", "fault"]]
    model = lutsmith.train(table, model="bthowen", output=tmp_path / "m.lut")
    new = table[:6].drop(columns="fault").astype(float)
    new.iloc[[0, 3] + [5] * (suffix != "xlsx")] = np.nan
    getattr(new, f"to_{suffix.replace('xlsx', 'excel')}")(path := tmp_path / f"new.{suffix}", index=False)
    lines = predictions(tmp_path / "m.lut", path, "--scores")
    assert [int(line["score none"]) for line in lines] == model.scores(new)[:, 1].tolist()


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (["train", "t.csv", *QUICK], "other.csv"),
        (["train", "arrays", *QUICK], "arrays/x.npy"),
        (["predict", "m.lut", "one"], "one/t.csv"),
        (["predict", "m.lut", "t.csv"], "other.csv"),
        (["report", "m.lut", "t.csv"], "other.csv"),
    ],
)
def test_no_output_replaces_data(command, victim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("t.csv", "other.csv", "one/t.csv"):
        saved(tmp_path / name, readings())
    (tmp_path / "arrays").mkdir()
    np.save("arrays/x.npy", np.eye(20))
    np.save("arrays/y.npy", np.arange(20) % 2)
    run("train", "t.csv", *QUICK, "-o", "m.lut")
    before = (tmp_path / victim).read_bytes()
    with pytest.raises(LutsmithError, match="would be lost"):
        run(*command, "-o", victim)
    assert (tmp_path / victim).read_bytes() == before


def test_an_earlier_output_is_replaced_whatever_its_name(tmp_path):
    data = saved(tmp_path / "t.csv", readings())
    for _ in range(2):
        run("train", data, *QUICK, "-o", tmp_path / "model.bin")
        run("predict", tmp_path / "model.bin", data, "-o", tmp_path / "answers.csv")
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 121


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Id_mA", whole := RNG.integers(0, 900, 120), whole),
        ("Id", whole, whole),
        ("idx_finger", whole, whole),
        ("T", rising := np.sort(RNG.normal(60, 9, 120)).round(2), rising),
        ("conc", np.where(rising < 62, "ND", rising.astype(str)), np.where(rising < 62, np.nan, rising)),
        ("volts", [f"{mv} mV" if mv < 600 else f"{mv / 1000} V" for mv in whole], whole),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sensors_column_is_read_whatever_its_name_or_shape(name, cells, values, tmp_path):
    dataset = load_dataset(saved(tmp_path / "t.csv", readings().assign(**{name: cells})), Options(target="fault"))
    assert np.array_equal(dataset.train.rows[name], values, equal_nan=True)


def test_a_rising_temperature_is_a_channel_and_logs_in_txt_are_a_class(tmp_path):
    for label, name in (("still", "{}.csv"), ("shaken", "LOG0{}.TXT")):
        for take in range(2):
            table = recording(label, take).assign(T_motor=(40 + np.arange(160) / 70).round(1))
            saved(tmp_path / label / name.format(take), table)
    saved(tmp_path / "still" / "notes.txt", "Taken on the bench, with the fan off.\n")
    schema = load_dataset(tmp_path).schema
    assert schema.labels == ("shaken", "still") and schema.frontend.channels == ("x", "z", "T_motor")


def test_a_class_with_no_file_that_can_be_read_is_pointed_out(tmp_path, caplog):
    for label in ("cat", "dog"):
        saved(tmp_path / label / "0.png", picture_bytes(np.zeros((2, 2), np.uint8)))
    saved(tmp_path / "fox" / "0.heic", b"\0")
    assert load_dataset(tmp_path).schema.labels == ("cat", "dog") and "'fox' holds no images" in caplog.text


@pytest.mark.parametrize(
    "form",
    [
        lambda levels: levels.astype(np.uint16),
        lambda levels: levels.astype(np.uint16) + 29_450,
        lambda levels: np.dstack([np.full((*levels.shape, 3), 255), levels]).astype(np.uint8),
    ],
    ids=["dark 16 bits", "thermal", "white on nothing"],
)
def test_pictures_keep_their_contrast(form, tmp_path):
    levels = np.linspace(0, 255, 16).round().reshape(4, 4)
    saved(tmp_path / "a" / "0.png", picture_bytes(form(levels)))
    saved(tmp_path / "b" / "0.png", picture_bytes(form(levels.T.copy())))
    dataset = load_dataset(tmp_path)
    assert np.array_equal(dataset.train.rows, [levels, levels.T])
    trained(dataset).save(tmp_path / "m.lut")
    assert np.array_equal(read_rows(lutsmith.load(tmp_path / "m.lut"), tmp_path / "a").rows, [levels])


def test_a_column_that_is_empty_or_in_other_units_is_pointed_out(tmp_path, caplog):
    damp = RNG.integers(5, 100, 60)
    table = pd.DataFrame({"hum": [f"{value}%" for value in damp], "t": RNG.normal(size=60), "label": damp > 70})
    lutsmith.train(saved(tmp_path / "t.csv", table), model="bthowen", output=tmp_path / "m.lut")
    for cells, said in ((table.hum, ""), ("", "missing throughout"), (damp, "outside the range of training")):
        caplog.clear()
        predictions(tmp_path / "m.lut", saved(tmp_path / "new.csv", table.assign(hum=cells)))
        assert len(caplog.messages) == bool(said) and said in caplog.text


@pytest.mark.parametrize(
    ("encoding", "names", "labels"),
    [
        ("cp1251", ["температура", "влажность", "состояние"], ["авария", "износ"]),
        ("shift_jis", ["温度", "湿度", "状態"], ["ベアリング", "正常"]),
        ("cp1252", ["Température °C", "Durée", "État"], ["cassé", "usé"]),
    ],
)
def test_text_is_decoded_without_being_told_how(encoding, names, labels, tmp_path):
    table = pd.DataFrame(dict(zip(names, [*RNG.normal(size=(2, 40)).round(2), labels * 20], strict=True)))
    schema = load_dataset(saved(tmp_path / "t.csv", table.to_csv(index=False).encode(encoding))).schema
    assert schema.names == tuple(names[:2]) and schema.labels == tuple(labels)


def test_an_encoding_can_be_named(tmp_path):
    data = saved(tmp_path / "t.csv", "x,label\n1,Ж\n2,Ж\n8,Щ\n9,Щ\n".encode("cp866"))
    assert figures("train", data, *QUICK, "--encoding", "cp866", "-o", tmp_path / "m.lut")["labels"] == ["Ж", "Щ"]
    assert figures("evaluate", tmp_path / "m.lut", data, "--encoding", "cp866")["accuracy"] == 1
