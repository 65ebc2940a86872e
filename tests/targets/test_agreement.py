"""The interpreter, fast prediction, C and Verilog give the same scores and classes on random models.

LUTSMITH_TEST_MODELS sets how many models are drawn.
"""

import ctypes
import os
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.layout import plan
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.model.interpreter import interpret
from lutsmith.model.passes import tidy
from lutsmith.runtime.convert import from_codes
from lutsmith.runtime.model import Model
from lutsmith.targets.base import Options
from lutsmith.targets.c.emit import emit_c
from lutsmith.targets.probes import probe_codes
from lutsmith.targets.verilog.design import Design
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.simulate import run_bench

from support.firmware import shaped_model
from support.models import random_codes, random_model, random_signals, sliding_model, spectral_model
from support.tools import need

MODELS = int(os.environ.get("LUTSMITH_TEST_MODELS", "80"))
BATCH = 20  # models for each call of the C compiler
SIMULATED_ROWS = 24
CIRCUITS = [
    {},
    {"architecture": "serial"},
    {"pipeline": 0, "bus_width": 64},
    {"architecture": "serial", "minterms": "logic", "bus_width": 128},
    {"pipeline": 99, "primitives": "xc7"},
    {"architecture": "serial", "bus_width": 64},
    {"pipeline": 2},
]


@dataclass
class Case:
    seed: int
    model: Model
    codes: np.ndarray
    scores: np.ndarray  # by the interpreter

    def check(self, what, scores, classes, rows=None):
        message = f"{what}, seed {self.seed}"
        np.testing.assert_array_equal(scores, self.scores[:rows], message)
        np.testing.assert_array_equal(classes, self.scores[:rows].argmax(axis=1), message)


def draw(seed):
    if seed % 4 == 2:
        model = sliding_model(seed) if seed % 12 != 10 else spectral_model(seed, words=False)
        signals = random_signals(30, *model.inputs.shape, seed).reshape(30, -1)
        codes = np.concatenate([probe_codes(model.network, 40, seed), signals])
        return Case(seed, model, codes, interpret(model.network, codes))
    if seed % 20 == 7:  # past the sizes at which the C packs its bits and unrolls its loops
        drawn = random_model(seed, ["shared-lut" if seed % 40 == 7 else "lut"], classes=3, tables=260 + seed % 300)
    elif seed % 10 == 3:  # enough votes for classes to share subtotals
        drawn = shaped_model(seed, "shared-lut", columns=14, classes=[3, 5, 10][seed % 3], tables=20 + seed % 47)
    else:
        drawn = random_model(seed)
    model = Model(tidy(drawn.network)) if seed % 3 == 0 else drawn
    codes = np.concatenate([probe_codes(model.network, 100, seed), random_codes(model.inputs, 30, seed)])
    codes = np.random.default_rng(seed).permutation(codes)
    return Case(seed, model, codes, interpret(drawn.network, codes))


def check_fast_prediction(case):
    rows = from_codes(case.model.inputs, case.codes)
    case.check("predict", case.model.scores(rows), case.model.predict(rows))  # each label is its position


def check_c(cases, folder):
    for case in cases:
        for name, text in emit_c(case.model.network, Options(prefix=f"m{case.seed}")).items():
            (folder / name).write_text(text)
    (folder / "all.c").write_text("".join(f'#include "m{case.seed}.c"\n' for case in cases))
    subprocess.run(["cc", "-std=c99", "-shared", "-fPIC", "all.c", "-o", "all.so"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "all.so")
    for case in cases:
        slides = case.model.network.slides
        layout, score = plan(case.model.network), library[f"m{case.seed}_score" + "_window" * slides]
        if slides:
            check_pushes(case, library)
        codes, scores = case.codes.astype(layout.input_type), np.zeros(case.scores.shape, layout.score_type)
        case.check("C", scores, [score(row.ctypes, out.ctypes) for row, out in zip(codes, scores, strict=True)])


def check_pushes(case, library):
    """The rows end to end are one stream, whose windows mostly straddle two."""
    window, name = case.model.frontend, f"m{case.seed}"
    stream = case.codes.reshape(-1, len(window.channels))[: 12 * max(window.length, window.hop)]
    state = np.full(ram_bytes(case.model.network), 0xA5, np.uint8)
    library[f"{name}_reset"](state.ctypes)
    answers = np.array([library[f"{name}_push"](state.ctypes, step.ctypes) for step in stream])
    ends = np.arange(window.length, len(stream) + 1, window.hop)
    windows = np.array([stream[end - window.length : end].ravel() for end in ends])
    assert np.array_equal(np.flatnonzero(answers >= 0) + 1, ends), case.seed
    assert np.array_equal(answers[ends - 1], interpret(case.model.network, windows).argmax(axis=1)), case.seed


def check_verilog(case, folder):
    if case.model.network.slides:
        with pytest.raises(
            LutsmithError, match=r"(sliding compare|spectrum) stage, which Verilog cannot express.*--luts"
        ):
            Design(case.model.network, VerilogOptions())
        return
    design = Design(case.model.network, VerilogOptions(prefix=f"m{case.seed}", **CIRCUITS[case.seed % len(CIRCUITS)]))
    for name, text in design.circuit_files().items():
        (folder / name).write_text(text)
    answers = run_bench(design, folder, case.codes[:SIMULATED_ROWS], "icarus")
    case.check("Verilog", answers.scores, answers.classes, SIMULATED_ROWS)


@pytest.mark.parametrize("first", range(0, MODELS, BATCH))
def test_every_implementation_agrees(first, tmp_path):
    need("cc", "iverilog")
    cases = [draw(seed) for seed in range(first, min(MODELS, first + BATCH))]
    check_c(cases, tmp_path)
    for case in cases:
        check_fast_prediction(case)
        check_verilog(case, tmp_path)
