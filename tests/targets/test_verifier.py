import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lutsmith import LutsmithError, export, verify
from lutsmith.errors import MissingTool
from lutsmith.model import Bits, LutBank
from lutsmith.targets.base import Answers, Mismatch, Options
from lutsmith.targets.c.emit import emit_c
from lutsmith.targets.verifier import check_answers

from support.models import changed, integer_inputs, model_of
from support.tools import lutsmith, need

RNG = np.random.default_rng(0)
# The last table's pins 0 and 1 test one input against 50 and 200, so no row gives it the address 2.
MODEL = model_of(
    integer_inputs((6,), 0, 255),
    Bits.on_columns([0, 1, 2, 3, 4, 5, 5], [128, 128, 128, 128, 128, 50, 200]),
    (LutBank([[0, 1, 2], [2, 3, 4], [5, 6, 0]], RNG.random((3, 8)) < 0.5, np.eye(3, dtype=int)),),
    np.zeros(3, int),
    ("a", "b", "c"),
)


@pytest.fixture
def fw(tmp_path):
    need("cc")
    return export(MODEL, tmp_path / "fw").folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def flip(folder, table, entries):
    flipped = MODEL.banks[0].entries.copy()
    flipped[table, entries] ^= True
    other = changed(MODEL, banks=(replace(MODEL.banks[0], entries=flipped),))
    (folder / "model.c").write_text(emit_c(other.network, Options())["model.c"])


def test_it_counts_the_rows_that_it_checked(fw):
    rows = RNG.integers(256, size=(50, 6))
    checked = verify(MODEL, fw, pd.DataFrame(rows))
    assert (checked.data_rows, checked.generated_rows, checked.rows) == (50, 4096, 4146)
    assert verify(MODEL, fw, rows, max_rows=10).rows == 20


@pytest.mark.parametrize("entries", [slice(None), 5], ids=["inverted table", "one entry"])
def test_wrong_entries_are_found_by_running_the_code(fw, entries):
    flip(fw, 1, entries)
    with pytest.raises(Mismatch, match="differs from the model on"):
        verify(MODEL, fw)


def test_an_entry_that_no_row_reaches_is_found_in_the_source(fw):
    flip(fw, 2, 2)
    with pytest.raises(Mismatch, match=r"model\.c differs from the model's code at line \d+"):
        verify(MODEL, fw)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.c", "value >= constant", "value > constant", "differs from the model on"),
        ("model.c", "scores[c] > scores[best]", "scores[c] >= scores[best]", "differs from the model on"),
        ("model_encode.c", "(more | (uint_fast8_t)magnitude)", "1", "encode turns"),
        ("model.h", "MODEL_CLASS_A = 0", "MODEL_CLASS_A = 1", r"model\.h differs"),
        ("model.h", '"b",', '"/* b */",', r"model\.h differs"),
        ("model.c", "return (int)best;", "return best +;", "compiling the code in .* failed: .*error"),
        ("model.c", "return (int)best;", "{ extern void exit(int); exit(0); }", "stopped before it had answered"),
    ],
    ids=["strict comparison", "ties", "rounding", "constant", "label", "no compile", "no output"],
)
def test_faults_in_the_code_are_found(fw, file, old, new, message):
    edit(fw / file, old, new)
    with pytest.raises(LutsmithError, match=message):
        verify(MODEL, fw, max_rows=500)


def test_comments_and_layout_may_change(fw):
    edit(fw / "model.c", "int model_score(", "/* Licence\n */ // and a note\nint\n  model_score (")
    assert verify(MODEL, fw, max_rows=20).rows == 20


def test_an_export_of_another_model_fails(fw):
    with pytest.raises(Mismatch, match="exported from another model"):
        verify(changed(MODEL, labels=("a", "c", "b")), fw)


def test_a_missing_source_fails(fw):
    (fw / "model_encode.c").unlink()
    with pytest.raises(Mismatch, match=r"model_encode\.c is missing"):
        verify(MODEL, fw)


def test_no_answers_are_not_equal_answers():
    with pytest.raises(Mismatch, match="answered 0 of 2 rows"):
        check_answers(MODEL, [np.zeros((2, 6))], Answers(np.zeros((0, 3), int), np.zeros(0, int), "a simulator"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": np.zeros((0, 6))}, "no rows"),
        ({"rows": np.zeros((3, 7))}, "has 7 columns, but the model reads 6"),
        ({"max_rows": 0}, "at least one row"),
        ({"prove": True}, "only Verilog can be proved"),
        ({"simulator": "icarus"}, "simulator does not apply to C"),
    ],
)
def test_bad_arguments_are_named(fw, arguments, message):
    with pytest.raises(LutsmithError, match=message):
        verify(MODEL, fw, **arguments)


def test_a_folder_that_is_no_export_is_named(tmp_path):
    with pytest.raises(LutsmithError, match="give a folder that `lutsmith export` wrote"):
        verify(MODEL, tmp_path)


def test_a_missing_compiler_gets_the_line_that_installs_it(fw, monkeypatch):
    monkeypatch.setenv("PATH", str(fw))
    with pytest.raises(MissingTool, match="sudo apt install build-essential"):
        verify(MODEL, fw)


def test_the_command_fails_without_assertions_too(fw, tmp_path):
    MODEL.save(tmp_path / "m.lut")
    flip(fw, 0, slice(None))
    result = lutsmith("verify", tmp_path / "m.lut", fw, env=os.environ | {"PYTHONOPTIMIZE": "1"})
    assert result.returncode == 1 and result.stdout == ""
    assert "differs from the model on" in result.stderr and "Traceback" not in result.stderr
