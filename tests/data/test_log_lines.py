"""Lines as loggers write them give the readings of the clean file, or a message that names the cause."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from lutsmith import LutsmithError
from lutsmith.data import load_dataset
from lutsmith.data.recordings import texts

from support.logs import BOOT, UNNAMED, XYZ, as_mat, folder, is_clean, lines, readings
from support.samples import saved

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


def test_sensors_whose_lines_are_mixed_are_not_taken_for_one(tmp_path):
    def mixed(values):
        tags = np.random.default_rng(0).choice(["A,", "G,"], len(values))
        return "".join(tag + line for tag, line in zip(tags, lines(values).splitlines(True), strict=True))

    with pytest.raises(LutsmithError, match=r"are mixed in .* --drop 'column 1'"):
        load_dataset(folder(tmp_path, mixed))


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
