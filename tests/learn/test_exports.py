"""Each of the papers' methods goes from a table to verified C and Verilog with no code of its own."""

import pytest

from lutsmith.learn.registry import DEFAULT_METHOD, METHODS

from support.samples import readings, run, saved
from support.tools import need


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {DEFAULT_METHOD}))
def test_a_trained_model_is_saved_exported_and_verified(method, tmp_path):
    need("cc", "iverilog")
    table, model = saved(tmp_path / "readings.csv", readings()), tmp_path / "m.lut"
    run(
        "train",
        table,
        "--model",
        method,
        "--table-size",
        "64B",
        "--set",
        "bits=3",
        "--set",
        "tuple_size=5",
        "-o",
        model,
    )
    for target in ("c", "verilog"):
        run("export", model, "--to", target, "-o", tmp_path / target)
        run("verify", model, tmp_path / target, "--data", table)
