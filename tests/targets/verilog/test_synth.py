"""`lutsmith synth`, with the real Yosys and nextpnr. tests/model/test_area.py covers the parallel core on xc7."""

import json

import numpy as np
import pytest

from lutsmith import LutsmithError, export, synthesise
from lutsmith.model import Bits, FilterBank
from lutsmith.targets.programs import ProgramFailed
from lutsmith.targets.verilog.families import FAMILIES, Resources
from lutsmith.targets.verilog.synth import count_resources

from support.models import integer_inputs, model_of, random_model
from support.tools import lutsmith

TINY = random_model(0, ["lut"], inputs=integer_inputs((4,), 0, 3), classes=2, tables=4)


def test_a_routed_design_has_a_speed_and_stages_that_add_up(tmp_path):
    export(TINY, tmp_path, "verilog", pipeline=2)
    before = sorted(tmp_path.iterdir())
    figures = json.loads(lutsmith("synth", tmp_path, "--fpga", "ecp5", "--json").stdout)
    assert figures["fits"] and figures["cycles"] == 2 and 50 < figures["fmax_mhz"] < 1000
    assert list(figures["stages"]) == ["encoder", "tables", "counting", "argmax"]
    for name in ("luts", "flip_flops"):
        assert figures[name] == sum(stage[name] for stage in figures["stages"].values()) > 0
    assert sorted(tmp_path.iterdir()) == before


def test_filters_go_to_block_ram_and_too_many_do_not_fit(tmp_path):
    rng = np.random.default_rng(0)
    bank = FilterBank(rng.integers(4, size=(36, 2)), [[5, 600]], rng.random((36, 1024, 2)) < 0.5, "sum")
    model = model_of(integer_inputs((4,), 0, 1), Bits.on_columns(range(4), [1] * 4), (bank,), [0, 0], (0, 1))
    export(model, tmp_path, "verilog", architecture="serial", bus_width=8)
    result = lutsmith("synth", tmp_path, "--fpga", "ice40", "--device", "hx1k")
    assert result.returncode == 1
    assert "does not fit the hx1k: it needs 18 block RAMs of 16" in result.stderr
    assert next(line.split() for line in result.stdout.splitlines() if line.startswith("tables"))[3] == "18"


def test_everything_that_occupies_a_lut_is_counted():
    def cell(kind, **connections):
        return {"type": kind, "connections": connections}

    cells = [cell("LUT3", O=[2]), cell("INV", O=[3]), cell("RAM32M"), cell("SRL16E"), cell("FDRE"), cell("RAMB36E1")]
    cells.append(cell("CARRY4", S=[2, 2, 9, "0"]))  # one LUT drives only one select, and wire 9 has none
    modules = {
        "part": {"attributes": {}, "cells": dict(enumerate(cells))},
        "pins": {"cells": {"axis.core.counting_1": cell("part"), "axis.other": cell("LUT6", O=[2])}},
    }
    used = count_resources(modules, FAMILIES["xc7"])
    assert (used["counting"], used["wrapper"]) == (Resources(9, 1, 2), Resources(1))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"to": "c"}, {}, "--to verilog"),
        ({"to": "verilog"}, {"fpga": "virtex"}, "choose one of xc7, ecp5, ice40"),
        ({"to": "verilog"}, {"device": "25k"}, "no xc7 device '25k'"),
        ({"to": "verilog", "primitives": "xc7"}, {"fpga": "ecp5"}, "export without them"),
        ({"to": "verilog"}, {"timeout": 0.2}, "did not finish"),
    ],
)
def test_mistakes_get_a_remedy(tmp_path, options, arguments, message):
    export(TINY, tmp_path, **options)
    with pytest.raises(LutsmithError, match=message):
        synthesise(tmp_path, **arguments)


def test_it_is_the_files_on_disk_that_are_synthesised(tmp_path):
    export(TINY, tmp_path, "verilog")
    (tmp_path / "model_core.v").write_text("module model_core(")
    with pytest.raises(ProgramFailed, match=r"model_core\.v"):
        synthesise(tmp_path)
    (tmp_path / "model_core.v").unlink()
    with pytest.raises(LutsmithError, match="is missing"):
        synthesise(tmp_path)
