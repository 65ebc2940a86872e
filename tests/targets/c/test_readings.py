"""The entry points that start from readings, on this machine and where `int` has 16 bits and `double` 32."""

import re

import numpy as np
import pandas as pd
import pytest

from lutsmith import export, train, verify
from lutsmith.data import read_rows
from lutsmith.lower.mcu.conversion import pack_conversion
from lutsmith.lower.mcu.layout import features_are_codes
from lutsmith.model import Bits, Inputs, Kind
from lutsmith.targets.base import Mismatch
from lutsmith.targets.c.chips import CHIPS, ask_chip, compile_objects
from lutsmith.targets.c.readings import ReadingChecks
from lutsmith.targets.c.target import ask_host
from lutsmith.targets.probes import probe_codes

from support.firmware import window_model
from support.models import changed, random_model
from support.samples import recording, recording_folder, run, saved
from support.tools import need

# exponent, offset, low, high, blank
ORDINARY = {
    "pressure near 101325": (4, 101325 * 16, -2000, 2000, 0),
    "near 0.2": (14, 0, 0, 16383, 16384),
    "near 2e-7": (34, 0, -8192, 8191, -8193),
    "counter above 2^24": (0, 0, 0, 2**26, 5),
    "coarse": (-9, -3, 0, 1000, 7),
}
EXTREME = {
    "subnormal": (149, 0, -100, 100, 0),
    "beyond every float": (900, 0, -5, 5, 1),
    "below every float": (-900, 0, -5, 5, 1),
    "largest floats": (-120, 0, -300, 300, 1),
    "timestamp": (0, 2**45, 0, 2**31 - 2, 2**31 - 1),
    "full range": (3, -(2**52), -(2**31), 2**31 - 1, 0),
}


def model_of(columns, **steps):
    rules = np.array(list(columns.values())).T
    inputs = Inputs(np.full(len(columns), Kind.REAL), *rules, (len(columns),), tuple(columns), **steps)
    model = random_model(0, ["lut"], inputs=inputs, classes=3)
    return changed(model, bits=Bits.join(model.bits, Bits.on_columns(np.arange(len(inputs)), inputs.high)))


SPARSE = model_of({f"x{column}": (column % 9, column, 0, 100 + column, 7) for column in range(300)})
SCALED = model_of(
    ORDINARY, single=True, centres=np.float32([1e5, 0.3, 0, -7, 1e-3]), gains=np.float32([3, 0.1, -1e-7, 9, 1])
)


def test_known_readings_get_their_known_codes(tmp_path):
    need("cc")
    model = model_of(ORDINARY)
    export(model, tmp_path)
    floats = [[101325.5, 0.7, 2e-7, 2.5, 256], [1e30, -5, np.nan, 3.5, 768], [-np.inf, np.nan, -0.0, np.inf, 257]]
    integers = [[101326, 1, 0, 2**24 + 1, 1280]]
    replies = ask_host(tmp_path, model.network, "model", {"floats": np.array(floats), "integers": np.array(integers)})
    assert replies["floats"][:, 1:].tolist() == [
        [8, 11469, 3436, 2, 3],
        [2000, 0, -8193, 4, 5],
        [-2000, 16384, 0, 2**26, 4],
    ]
    assert replies["integers"].tolist() == [[16, 16383, 0, 2**24 + 1, 5]]


@pytest.mark.parametrize("single", [False, True, [True, False, False, True, True], None], ids=str)
def test_conversion_equals_pythons_even_with_fast_math(single, tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("CFLAGS", "-O2 -ffast-math")
    model = model_of(EXTREME) if single is None else model_of(ORDINARY, single=np.array(single))
    assert "convert 1,024 rows" in verify(model, export(model, tmp_path).folder).notes[0]


@pytest.mark.parametrize("seed", range(8))
def test_window_features_equal_pythons(seed, tmp_path):
    need("cc")
    model = window_model(seed, length=16_384 if seed == 7 else None)
    assert "those for samples" in verify(model, export(model, tmp_path).folder, max_rows=300).notes[1]


def test_those_windows_cover_both_ways_to_codes():
    assert {features_are_codes(window_model(seed).network) for seed in range(7)} == {False, True}


@pytest.mark.parametrize("chip", ["atmega328p", "cortex-m0"])
@pytest.mark.parametrize(
    "model",
    [model_of(ORDINARY), model_of(EXTREME), SCALED, random_model(3, ["lut"], columns=12), window_model(1, 2, 26)],
    ids=["ordinary", "extreme", "scaled", "categories", "windows"],
)
def test_readings_convert_exactly_on_the_chips(model, chip, tmp_path):
    need("avr-gcc", "simavr", "arm-none-eabi-gcc", "qemu-system-arm")
    export(model, tmp_path)
    objects = compile_objects(CHIPS[chip], [tmp_path / "model.c", tmp_path / "model_encode.c"], tmp_path)
    count = 20 if model.frontend else 100
    checks = ReadingChecks(model, probe_codes(model.network, count), count)
    if chip == "atmega328p":
        del checks.requests["doubles"]
    assert checks.check(
        ask_chip(CHIPS[chip], tmp_path, objects, model.network, "model", checks.requests, tmp_path), chip
    )


def test_only_the_columns_that_are_read_have_a_record(tmp_path):
    need("cc")
    model = changed(SPARSE, bits=Bits.on_columns([0, 77, 299], [5, 5, 5]), banks=())
    assert pack_conversion(model.inputs, model.network.is_read).records == 3
    assert verify(model, export(model, tmp_path).folder, max_rows=100).generated_rows == 100


def test_your_own_readings_reach_every_entry_point(tmp_path):
    """A fault that only one reading shows, which no made-up row has."""
    need("cc")
    model = model_of(ORDINARY)
    for function in ("encode", "encode_int", "encode_double"):
        source = export(model, tmp_path / function).folder / "model_encode.c"
        fault = "\\g<0> if (reading == 1234567) return 0;"
        source.write_text(re.sub(rf"model_{function}\(.* reading\)\n{{", fault, source.read_text()))
        with pytest.raises(Mismatch, match=f"^{function} turns 1234567"):
            verify(model, source.parent, [[101325, 0.2, 0, 1234567, 0]])


def test_verify_says_where_a_float_cannot_hold_your_readings(tmp_path, caplog):
    need("cc")
    table = pd.DataFrame({"lat": 50.5 + np.linspace(0, 4e-5, 50), "label": np.arange(50) // 5 % 2})
    model = train(table, holdout=0)
    assert "a float cannot hold 'lat'" in caplog.text and not model.network.firmware.floats
    notes = verify(model, export(model, tmp_path).folder, table).notes
    assert "a float cannot hold your readings of 'lat'" in notes[-1]


def test_a_gap_in_a_recording_repeats_the_reading_before_it_in_c_and_in_python(tmp_path):
    need("cc")
    model = train(recording_folder(tmp_path / "takes"), model="bthowen", window=8, hop=8, holdout=0)
    window, readings = model.frontend, recording("still", 9, samples=16)[["x", "z"]].to_numpy(copy=True)
    readings[[0, 7, 8, 9], 1] = np.nan
    samples = ask_host(export(model, tmp_path / "c").folder, model.network, "model", {"readings": readings})["readings"]
    assert samples[0, 1] == window.blank[1] != 0 and (samples[7:10, 1] == samples[6, 1]).all()
    data = saved(tmp_path / "gaps.csv", pd.DataFrame(readings, columns=["x", "z"]))
    assert np.array_equal(window.statistics.evaluate(samples[:, :2].reshape(2, 8, 2)), read_rows(model, data).rows)
    model.save(tmp_path / "m.lut")
    assert "16 of them yours" in run("verify", tmp_path / "m.lut", tmp_path / "c", "--data", data, "--rows", 50)
