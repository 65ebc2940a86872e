"""The entry points that start from readings, on this machine and where `int` has 16 bits and `double` 32."""

import numpy as np
import pytest

from lutsmith import export, verify
from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.packing.layout import features_are_codes
from lutsmith.targets.c.chips import CHIPS, ask_chip, compile_objects
from lutsmith.targets.c.readings import check_readings, reading_requests
from lutsmith.targets.c.target import ask_host
from lutsmith.targets.probes import probe_codes

from support.firmware import window_model
from support.models import random_model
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


def model_of(columns):
    recipes = np.array(list(columns.values())).T
    inputs = Inputs(np.full(len(columns), Kind.REAL), *recipes, (len(columns),), tuple(columns))
    return random_model(0, ["lut"], inputs=inputs, classes=3)


def test_known_readings_get_their_known_codes(tmp_path):
    need("cc")
    model = model_of(ORDINARY)
    export(model, tmp_path)
    floats = [[101325.5, 0.7, 2e-7, 2.5, 256], [1e30, -5, np.nan, 3.5, 768], [-np.inf, np.nan, -0.0, np.inf, 257]]
    integers = [[101326, 1, 0, 2**24 + 1, 1280]]
    replies = ask_host(tmp_path, model, "model", {"floats": np.array(floats), "integers": np.array(integers)})
    assert replies["floats"][:, 1:].tolist() == [
        [8, 11469, 3436, 2, 3],
        [2000, 0, -8193, 4, 5],
        [-2000, 16384, 0, 2**26, 4],
    ]
    assert replies["integers"].tolist() == [[16, 16383, 0, 2**24 + 1, 5]]


@pytest.mark.parametrize("columns", [ORDINARY, EXTREME], ids=["ordinary", "extreme"])
def test_conversion_equals_pythons_even_with_fast_math(columns, tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("CFLAGS", "-O2 -ffast-math")
    model = model_of(columns)
    assert "convert 1,024 rows" in verify(model, export(model, tmp_path).folder).notes[0]


@pytest.mark.parametrize("seed", range(8))
def test_window_features_equal_pythons(seed, tmp_path):
    need("cc")
    model = window_model(seed, length=16_384 if seed == 7 else None)
    assert "window entry point" in verify(model, export(model, tmp_path).folder, max_rows=300).notes[1]


def test_those_windows_cover_both_ways_to_codes():
    assert {features_are_codes(window_model(seed)) for seed in range(7)} == {False, True}


@pytest.mark.parametrize("chip", ["atmega328p", "cortex-m0"])
@pytest.mark.parametrize(
    "model",
    [model_of(ORDINARY), model_of(EXTREME), random_model(3, ["lut"], columns=12), window_model(1, 2, 26)],
    ids=["ordinary", "extreme", "categories", "windows"],
)
def test_readings_convert_exactly_on_the_chips(model, chip, tmp_path):
    need("avr-gcc", "simavr", "arm-none-eabi-gcc", "qemu-system-arm")
    export(model, tmp_path)
    objects = compile_objects(CHIPS[chip], [tmp_path / "model.c", tmp_path / "model_encode.c"], tmp_path)
    requests = reading_requests(model, probe_codes(model, 100), 100)
    replies = ask_chip(CHIPS[chip], tmp_path, objects, model, "model", requests, tmp_path)
    assert check_readings(model, requests, replies, chip)
