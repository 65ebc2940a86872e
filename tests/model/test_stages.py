"""Stages chain by what they take and give, and a back end refuses by name one that it lacks."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from lutsmith import export
from lutsmith.errors import InvalidModel, LutsmithError
from lutsmith.model import Bits, ClassHead, LutBank, Network, Stage
from lutsmith.model.interpreter import interpret
from lutsmith.runtime.model import Model

from support.models import integer_inputs


class Doubled(Stage):
    name, takes, gives = "doubling", "integers", "integers"

    def output(self, given):
        return replace(given, lowest=2 * given.lowest, highest=2 * given.highest)

    def evaluate(self, values):
        return 2 * values.astype(int)


INPUTS, HEAD = integer_inputs((2,), 0, 9), ClassHead([0, 0], ("no", "yes"))
BITS, BANK = Bits.on_columns([0, 1], [15, 3]), LutBank([[0, 1]], [[0, 0, 0, 1]], [[0, 1]])
NETWORK = Network(INPUTS, (Doubled(), BITS, BANK), HEAD)


def test_a_new_stage_needs_nothing_else_to_be_checked_and_interpreted():
    assert interpret(NETWORK, np.array([[8, 2], [7, 2], [8, 1]]))[:, 1].tolist() == [1, 0, 0]
    with pytest.raises(InvalidModel, match="outside the range"):
        Network(INPUTS, (BITS, BANK), HEAD)
    with pytest.raises(InvalidModel, match="lut stage comes before any that gives it bits"):
        Network(INPUTS, (Doubled(), BANK, BITS), HEAD)


@pytest.mark.parametrize(
    ("back_end", "use"),
    [
        ("fast prediction", lambda model, folder: model.predict([[1, 2]])),
        ("a model file", lambda model, folder: model.save(folder / "m.lut")),
        ("C", lambda model, folder: export(model, folder)),
        ("Verilog", lambda model, folder: export(model, folder, "verilog")),
        ("Verilog", lambda model, folder: export(model, folder, "verilog", architecture="serial")),
    ],
)
def test_a_back_end_names_the_stage_that_it_lacks(back_end, use, tmp_path):
    with pytest.raises(LutsmithError, match=f"a doubling stage, which {back_end} cannot"):
        use(Model(NETWORK), tmp_path)
    assert not list(tmp_path.iterdir())


def test_only_axes_named_as_a_pictures_are_read_as_one():
    inputs = integer_inputs((4, 5), 0, 255)
    assert inputs.picture == (4, 5, 1) and replace(inputs, axes=("time", "channel")).picture is None
    assert integer_inputs((1, 4, 5), 0, 255).picture == (4, 5, 1)


def test_the_plain_data_and_its_costs_load_no_library_but_numpy():
    modules = "lutsmith.model.interpreter, lutsmith.model.passes, lutsmith.lower.mcu.flash, lutsmith.lower.fpga.circuit"
    script = f"import sys; before = set(sys.modules); import {modules}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"lutsmith", "numpy"}
