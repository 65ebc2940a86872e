"""The AXI4-Stream wrapper, driven by cocotbext-axi's source and sink."""

import re
from pathlib import Path

import numpy as np
import pytest

from lutsmith import export
from lutsmith.model.interpreter import interpret

from support.models import integer_inputs, random_codes, random_model
from support.tools import need, need_module

get_results = need_module("cocotb_tools.check_results").get_results
get_runner = need_module("cocotb_tools.runner").get_runner

BYTES, WORDS = integer_inputs((7,), 0, 255), integer_inputs((5,), -300, 900)


@pytest.mark.parametrize(
    ("inputs", "tables", "options"),
    [
        (BYTES, 5, {"bus_width": 8, "pipeline": 0}),
        (BYTES, 5, {"bus_width": 64, "pipeline": 99}),
        (WORDS, 5, {"bus_width": 32}),
        (BYTES, 1, {"bus_width": 8, "architecture": "serial"}),
        (BYTES, 1, {"bus_width": 128, "architecture": "serial"}),
        (WORDS, 4, {"bus_width": 32, "architecture": "serial"}),
    ],
)
def test_the_wrapper_keeps_the_protocol(tmp_path, monkeypatch, inputs, tables, options):
    need("iverilog")
    model = random_model(3, ["shared-lut", "bloom"], inputs=inputs, classes=3, tables=tables)
    export(model, tmp_path, "verilog", **options)
    readme = (tmp_path / "README.md").read_text()
    width, offset = map(int, re.search(r"`scores\[(\d+)\*k .* add (-?\d+)", readme).groups())
    interval = int(re.search(r"`model_axis` \| a row every (\d+)", readme)[1])
    codes = random_codes(inputs, 30)
    np.savez(
        tmp_path / "case.npz",
        codes=codes,
        scores=interpret(model.network, codes) - offset,
        width=width,
        interval=interval,
    )

    monkeypatch.syspath_prepend(Path(__file__).parent)
    runner = get_runner("icarus")
    sources = [tmp_path / f"model_{part}.v" for part in ("axis", "core", "parts")]
    runner.build(sources=sources, hdl_toplevel="model_axis", build_dir=tmp_path, timescale=("1ns", "1ns"))
    results = runner.test("stream_bench", "model_axis", extra_env={"COCOTB_LOG_LEVEL": "WARNING"})
    assert get_results(results) == (4, 0)
