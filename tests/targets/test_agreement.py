"""The interpreter, fast prediction, C and Verilog give the same scores and classes on random models.

LUTSMITH_TEST_MODELS sets how many models are drawn.
"""

import os

import numpy as np
import pytest

from lutsmith import export, verify
from lutsmith.model.convert import from_codes
from lutsmith.model.interpreter import interpret
from lutsmith.model.passes import tidy
from lutsmith.targets.probes import probe_codes

from support.models import random_codes, random_model
from support.tools import need

MODELS = int(os.environ.get("LUTSMITH_TEST_MODELS", "24"))
CIRCUITS = [{}, {"pipeline": 0, "bus_width": 64}, {"architecture": "serial"}]


@pytest.mark.parametrize("seed", range(MODELS))
def test_every_implementation_agrees(seed, tmp_path):
    need("cc", "iverilog")
    large = seed % 8 == 7  # past the sizes at which the C packs its bits and unrolls its loops
    drawn = random_model(seed, tables=[260, 600, 1200][seed % 3] if large else None)
    model = tidy(drawn) if seed % 5 == 0 else drawn
    codes = np.concatenate([probe_codes(model, 100, seed), random_codes(model.inputs, 30, seed)])
    rows, expected = from_codes(model.inputs, codes), interpret(drawn, codes)
    np.testing.assert_array_equal(model.scores(rows), expected)
    np.testing.assert_array_equal(model.predict(rows), model.classes[expected.argmax(axis=1)])

    export(model, tmp_path / "c", to="c")
    assert verify(model, tmp_path / "c", rows, max_rows=len(rows)).data_rows == len(rows)
    if not large:
        export(model, tmp_path / "rtl", to="verilog", **CIRCUITS[seed % len(CIRCUITS)])
        assert verify(model, tmp_path / "rtl", rows, max_rows=33, simulator="icarus").data_rows == 33
