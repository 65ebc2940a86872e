"""Every kind of model, in both architectures, through real simulators and Verilator's linter."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from lutsmith import LutsmithError, export, verify
from lutsmith.errors import MissingTool
from lutsmith.model import AudioFrontend, Bits, LutBank, MintermBank
from lutsmith.runtime.convert import from_codes
from lutsmith.targets.base import Mismatch
from lutsmith.targets.verilog import simulate
from lutsmith.targets.verilog.cuckoo import place_keys

from support.firmware import shaped_model
from support.models import BANK_KINDS, changed, integer_inputs, model_of, random_codes, random_model
from support.tools import need

both = pytest.mark.parametrize("architecture", ["parallel", "serial"])


def check(model, folder, rows=40, **options):
    need("iverilog", "verilator")
    files = export(model, folder, "verilog", **options).files
    data = from_codes(model.inputs, random_codes(model.inputs, rows))
    assert verify(model, folder, data, max_rows=rows, simulator="icarus").data_rows == rows
    sources = [name for name in files if name.endswith(".v") and not name.endswith("_tb.v")]
    top = options.get("prefix", "model") + "_axis"
    lint = ["verilator", "--lint-only", "-Wall", "--default-language", "1364-2005", "--top-module", top, *sources]
    result = subprocess.run(lint, cwd=folder, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def counting_model(classes, votes, columns=8, bias=0):
    """Table `t` passes on column `t % columns`, and gives `votes[t]`."""
    bits = Bits.on_columns(np.arange(columns), np.ones(columns, int))
    bank = LutBank(np.arange(len(votes))[:, None] % columns, np.tile([0, 1], (len(votes), 1)), votes)
    return model_of(integer_inputs((columns,), 0, 1), bits, (bank,), np.full(classes, bias), tuple(range(classes)))


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


@both
@pytest.mark.parametrize("kind", BANK_KINDS)
def test_every_kind_of_bank_is_exact_and_lint_clean(tmp_path, kind, architecture):
    check(random_model(BANK_KINDS.index(kind), [kind], classes=5), tmp_path, architecture=architecture)


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                {"pipeline": 0},
                {"pipeline": 1, "bus_width": 1024},
                {"pipeline": 99},
                {"primitives": "xc7"},
                {"architecture": "serial", "bus_width": 256},
                {"architecture": "serial", "minterms": "logic"},
            ]
        )
    ),
)
def test_options_change_no_answer(tmp_path, seed, options):
    check(random_model(seed, BANK_KINDS, classes=3, tables=3), tmp_path, **options)


@both
@pytest.mark.parametrize(
    "model",
    [
        pytest.param(counting_model(2, np.eye(2, dtype=int).repeat([128, 256], axis=0), columns=2), id="256 votes"),
        pytest.param(counting_model(257, np.eye(257, dtype=int)[::-37]), id="257 classes"),
        pytest.param(counting_model(3, np.array([[-128, 127, 0], [127, -128, 3]]), bias=-(2**29)), id="big votes"),
        pytest.param(counting_model(2, np.array([[0, 1]]), columns=13), id="one table"),
        pytest.param(changed(random_model(1), banks=()), id="no tables"),
    ],
)
def test_awkward_sizes_are_exact(tmp_path, model, architecture):
    check(model, tmp_path, rows=12, architecture=architecture)


def test_minterms_in_logic_span_several_pages(tmp_path):
    minterms = np.arange(0, 4096, 2)
    bank = MintermBank([range(12)], [0, len(minterms)], minterms, minterms[:, None] % [3, 5, 7] == 0, True)
    model = model_of(integer_inputs((12,), 0, 1), Bits.on_columns(range(12), [1] * 12), (bank,), [0] * 3, (0, 1, 2))
    check(model, tmp_path, architecture="serial", minterms="logic")
    assert "page0_1 " in (tmp_path / "model_parts.v").read_text()


@both
def test_the_last_of_40000_columns_is_read(tmp_path, architecture):
    bank = LutBank([[0, 1]], [[0, 1, 1, 0]], [[0, 1]])
    bits = Bits.on_columns([127, 39_999], [100, 7])
    model = model_of(integer_inputs((40_000,), 0, 255), bits, (bank,), [0, 0], (0, 1))
    check(model, tmp_path, rows=6, architecture=architecture, bus_width=1024)


@both
def test_10000_tables_compile_and_are_exact(tmp_path, architecture):
    need("iverilog")
    model = shaped_model(1, "lut", columns=36, bits=300, classes=4, tables=10_000)
    export(model, tmp_path, "verilog", architecture=architecture, bus_width=1024)
    assert verify(model, tmp_path, max_rows=2, simulator="icarus").rows == 2


def test_an_audio_model_carries_its_recipe(tmp_path):
    sizes = {"frame": 256, "hop": 128, "fft": 256, "bands": 8, "coefficients": 2, "span": 0, "steps": 3}
    frontend = AudioFrontend(rate=8000, low_hz=20, high_hz=4000, **sizes)
    export(changed(random_model(0, columns=6), frontend=frontend), tmp_path, "verilog")
    readme = (tmp_path / "README.md").read_text()
    assert "The circuit starts at the inputs" in readme and all(step in readme for step in frontend.recipe())


@both
def test_names_and_labels_stay_text(tmp_path, architecture):
    names = ("clk", "score", "module", "*/ endmodule", 'a\n`include "x"', "verilator lint_off", "温度 | \\")
    model = random_model(2, ["lut"], inputs=replace(integer_inputs((7,), 0, 99), names=names), classes=7)
    check(changed(model, labels=names), tmp_path, architecture=architecture, prefix="module")
    assert '- 6: `"温度 | \\x5c"`' in (tmp_path / "README.md").read_text()


def test_two_models_share_a_design(tmp_path):
    need("iverilog")
    sources = []
    for seed, prefix in enumerate(["left", "right"]):
        exported = export(random_model(seed, BANK_KINDS, tables=2), tmp_path / prefix, "verilog", prefix=prefix)
        sources += [tmp_path / prefix / name for name in exported.files if name.endswith(".v")]
    subprocess.run(["iverilog", "-g2005", "-o", tmp_path / "both", *sources], check=True)


@both
def test_the_folder_tests_itself_with_the_command_in_its_readme(tmp_path, architecture):
    need("iverilog")
    export(random_model(5, ["lut", "soon"]), tmp_path, "verilog", architecture=architecture)
    command = re.search(r"^    (iverilog .*)", (tmp_path / "README.md").read_text(), re.MULTILINE)[1]

    def verdict():
        return subprocess.check_output(command, shell=True, cwd=tmp_path, text=True).splitlines()[-1]

    assert verdict().startswith("PASS")
    edit(tmp_path / "model_expected.hex", r"(.)\n$", lambda last: f"{int(last[1], 16) ^ 1:x}\n")
    assert verdict() == "FAIL: results are wrong"


@both
def test_yosys_simulates_where_no_other_simulator_is_installed(tmp_path, monkeypatch, architecture):
    model = random_model(7, BANK_KINDS, classes=3, tables=1, columns=3)
    export(model, tmp_path, "verilog", architecture=architecture)
    monkeypatch.setenv("PATH", "")
    assert verify(model, tmp_path, max_rows=12).tool.startswith("Yosys")
    monkeypatch.setattr(simulate, "has_yosys", lambda: False)
    with pytest.raises(MissingTool, match="'hardware' extra"):
        verify(model, tmp_path)


def test_verilator_simulates(tmp_path):
    need("verilator", "g++", "make")
    model = random_model(8, ["lut", "signed-minterm"], classes=3, tables=3)
    export(model, tmp_path, "verilog", architecture="serial")
    assert verify(model, tmp_path, max_rows=500, simulator="verilator").tool == "Verilator"


@pytest.mark.parametrize(
    ("architecture", "name", "pattern", "replacement", "message"),
    [
        ("parallel", "model_parts.v", r"64'h(\w+)", r"~64'h\1", "differs from the model on"),
        ("parallel", "model_parts.v", r"assign vote = .*;", "", "undefined bits"),
        ("parallel", "model_core.v", r"out_valid = \w+", "out_valid = 1'b0", "results are missing"),
        ("parallel", "model_axis.v", r"\{scores, class_index\}", "{~scores, class_index}", "the stream gave"),
        ("parallel", "model_expected.hex", r"\n", "0\n", "model_expected.hex differs"),
        ("serial", "model_bank0_votes.hex", r"^\w+", "0", "differs from the model on"),
        ("serial", "model_parts.v", "candidate > best", "candidate >= best", "differs from the model on"),
        ("serial", "model_axis.v", r"\{s_axis_tlast, ", "{1'b0, ", "the stream gave"),
    ],
)
def test_a_damaged_export_fails(tmp_path, architecture, name, pattern, replacement, message):
    need("iverilog")
    model = counting_model(3, np.eye(3, dtype=int).repeat(3, axis=0))
    export(model, tmp_path, "verilog", architecture=architecture)
    edit(tmp_path / name, pattern, replacement)
    with pytest.raises(Mismatch, match=message):
        verify(model, tmp_path, max_rows=60)


def test_a_simulator_that_prints_nothing_fails(tmp_path, monkeypatch):
    model = random_model(0)
    export(model, tmp_path / "rtl", "verilog")
    for name in ("iverilog", "vvp"):
        (tmp_path / name).symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Mismatch, match="no verdict"):
        verify(model, tmp_path / "rtl", max_rows=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bus_width": 24}, "power of two"),
        ({"bus_width": 8}, "codes have 16 bits"),
        ({"pipeline": -1}, "0 or more"),
        ({"architecture": "serial", "pipeline": 2}, "fixed pipeline"),
        ({"minterms": "logic"}, "only the serial"),
        ({"architecture": "systolic"}, "systolic"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(LutsmithError, match=message):
        export(random_model(0, inputs=integer_inputs((3,), -5, 5)), tmp_path, "verilog", **options)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("count", [0, 1, 100, 5000])
def test_cuckoo_tables_hold_clustered_keys_in_little_room(count):
    keys = np.arange(count)[:, None] * 7 >> np.arange(20) & 1
    cuckoo = place_keys(keys)
    ways, slot_bits, _ = cuckoo.masks.shape
    assert len(set(zip(cuckoo.ways, cuckoo.slots, strict=True))) == count
    assert ways << slot_bits <= max(6, 1.6 * count)
