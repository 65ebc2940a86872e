"""Proofs hold for right circuits, and each stage of a proof catches a fault of its own kind."""

import re

import numpy as np
import pytest

from lutsmith import LutsmithError, export, verify
from lutsmith.model import Bits, LutBank
from lutsmith.targets.base import Mismatch
from lutsmith.targets.verilog.prove import prove

from support.firmware import shaped_model
from support.models import BANK_KINDS, changed, integer_inputs, model_of, random_model


def pixel_model(tables=30):
    rng = np.random.default_rng(0)
    wires = np.array([rng.permutation(20)[:6] for _ in range(tables)])
    bank = LutBank(wires, rng.random((tables, 64)) < 0.5, np.eye(3, dtype=int)[np.arange(tables) % 3])
    bits = Bits.on_columns(np.arange(20), np.full(20, 101))
    return model_of(integer_inputs((20,), 0, 255), bits, (bank,), [0, 1, 0], (0, 1, 2))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (random_model(1, BANK_KINDS, classes=3, tables=2), {}),
        (random_model(4, ["shared-lut"], classes=5), {"pipeline": 0}),
        (random_model(6, ["shared-lut"], classes=2), {"pipeline": 99, "primitives": "xc7"}),
        (changed(random_model(1), banks=()), {}),
        (shaped_model(3, "shared-lut", columns=4, bits=20, classes=4, tables=60), {}),  # with subtotals
    ],
)
def test_a_right_circuit_is_proved(tmp_path, model, options):
    export(model, tmp_path, "verilog", **options)
    assert verify(model, tmp_path, prove=True, max_rows=4).proof.startswith("Proved with Yosys")


def test_one_flipped_entry_that_no_row_reaches_is_caught(tmp_path):
    model = pixel_model()
    export(model, tmp_path, "verilog")
    parts = tmp_path / "model_parts.v"
    parts.write_text(re.sub(r"(t17, 64'h)(\w+)", lambda m: f"{m[1]}{int(m[2], 16) ^ 1 << 41:x}", parts.read_text()))
    with pytest.raises(Mismatch, match="not proved: table 17 differs"):
        verify(model, tmp_path, prove=True, max_rows=3)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("parts", r"x4_1 \| x4_0", "x4_1", r"table \d+ differs"),
        ("parts", r"DIGIT1 = 8'he8", "DIGIT1 = 8'he9", "adds wrongly"),
        ("parts", r": 1'b0;", ": 1'b1;", "argmax can miss"),
        ("parts", r"q <= d;", "if (d[0]) q <= d;", "more than a delay"),
        ("parts", r"posedge clk", "negedge clk", "more than a delay"),
        ("core", r"(\.w1\(\{[^}]*)t3(\b|_)", r"\1t6\2", "other votes for class 0"),
        ("core", r"\.sum\(\{(\w+), (\w+),", r".sum({\2, \1,", "wrong weights"),
        ("core", r"(\.w1\(\{[^}]*t\d+)_r2", r"\1", "different rows"),
        ("core", r"out_valid = \w+", "out_valid = in_valid", "cycles behind"),
        ("core", r"class_index = ", "class_index = ~", "outside its parts"),
    ],
)
def test_each_stage_catches_its_faults(tmp_path, name, pattern, replacement, message):
    model = pixel_model()
    exported = export(model, tmp_path, "verilog", pipeline=6)
    path = tmp_path / f"model_{name}.v"
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)
    with pytest.raises(Mismatch, match=message):
        prove(tmp_path, model.network, exported.options)


def test_nothing_is_claimed_of_the_serial_core(tmp_path):
    model = pixel_model(3)
    export(model, tmp_path, "verilog", architecture="serial")
    with pytest.raises(LutsmithError, match="only the parallel architecture"):
        verify(model, tmp_path, prove=True, max_rows=3)
