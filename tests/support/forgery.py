"""Model files that are edited at random and given a checksum that matches, so that every other check is reached."""

import json
import math
import random

import numpy as np
import safetensors.numpy

from lutsmith import load
from lutsmith.data.media.audio import for_words
from lutsmith.errors import InvalidModel
from lutsmith.format import container as file
from lutsmith.model import Evaluation, ImageFrontend, TabularFrontend, Training, WindowFrontend
from lutsmith.model.interpreter import interpret
from lutsmith.report.baselines import Entry, majority
from lutsmith.report.page import render
from lutsmith.report.scores import Score
from lutsmith.runtime.convert import from_codes
from lutsmith.workflow.evaluation import recorded_score

from support.models import changed, integer_inputs, random_codes, random_model
from support.samples import run

NUMBERS = (0, 1, -1, 2, 7, 64, 255, 256, 65_536, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, -(2**63), 2**64, 10**400)
VALUES = (*NUMBERS, 0.5, -0.0, 1e308, 5e-324, None, True, "", "sum", "lut", "\0", "\ud800", [], {}, [[]], [0], ["a"])
FRONTENDS = (
    (None, None),
    (TabularFrontend(target="y", columns=("a", "y"), separator=";", decimal=","), None),
    (ImageFrontend(height=3, width=2, colour=True), (3, 2, 3)),
    (for_words(8000), (for_words(8000).steps, for_words(8000).coefficients)),
    (WindowFrontend(channels=("x",), exponents=(3,), offsets=(0,), length=16, hop=4), (11,)),
)


def rewrite(path, change_header=lambda text: text, change_arrays=lambda arrays: None):
    text, arrays = file._read(path)
    del arrays["sha256"]
    text = change_header(text)
    change_arrays(arrays)
    safetensors.numpy.save_file(arrays | {"sha256": file._checksum(text, arrays)}, path, {"lutsmith": text})


def try_forgery(folder, seed):
    """Whether a forged file loads. If it does, it must predict as the interpreter does, and be shown."""
    draw, path = random.Random(seed), folder / "forged.lut"
    frontend, shape = draw.choice(FRONTENDS)
    model = random_model(seed % 50, inputs=shape and integer_inputs(shape, 0, 255))
    trial = Evaluation("0" * 16, ((0, 0, 5), (1, 0, 2)))
    training = Training("lut", {"sweeps": 3}, (4,) * len(model.labels), (0.7, 0.2), 0.9, trial)
    path.write_bytes(file.to_bytes(changed(model, frontend=frontend, training=training).network))
    if draw.random() < 0.5:
        rewrite(path, lambda text: _forged_header(draw, text))
    else:
        rewrite(path, change_arrays=lambda arrays: _forge_array(draw, arrays))
    try:
        model = load(path)
    except InvalidModel:
        return False
    codes = random_codes(model.inputs, 20)
    # NumPy checks every index, so agreement shows that the kernels stayed in bounds.
    assert np.array_equal(model.compiled.scores(codes, 1), interpret(model.network, codes))
    assert np.isfinite(model.predict_proba(from_codes(model.inputs, codes))).all()
    assert "classes" in run("info", path)
    if seed % 5 == 0:
        score = recorded_score(model) or Score(len(model.labels), ((0, 0, 1),))
        assert "Accuracy" in render(model, "", "", [Entry("", score), majority(model, score)])
    return True


def _forged_header(draw, text):
    header = json.loads(text)
    owner, key = header, draw.choice([*header, "inputs", "inputs", "training", "training", "frontend", "frontend"])
    while isinstance(owner[key], dict | list) and owner[key] and draw.random() < 0.85:
        owner = owner[key]
        key = draw.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
    match draw.randrange(5), owner[key]:
        case 0, _:
            del owner[key]
        case 1, list(items):
            owner[key] = draw.choice([items * 2, items[::-1], [*items, 1]])
        case 1 | 2, int() | float():
            owner[key] = draw.choice([owner[key] + 1, owner[key] - 1, *NUMBERS])
        case _:
            owner[key] = draw.choice(VALUES)
    return json.dumps(header)


def _forge_array(draw, arrays):
    name = draw.choice(sorted(arrays))
    array = arrays.pop(name).copy()
    if array.size and array.dtype.kind != "f" and draw.random() < 0.6:
        bounds, at = np.iinfo(array.dtype), draw.randrange(array.size)
        value = draw.choice([int(array.flat[at]) + 1, int(array.flat[at]) - 1, *NUMBERS])
        array.flat[at] = min(max(value, bounds.min), bounds.max)
        arrays[name] = array
    elif array.dtype.kind == "f" and draw.random() < 0.6:
        array.flat[draw.randrange(array.size)] = draw.choice([0, 1.5, -3e38, 1e-45, math.nan, math.inf])
        arrays[name] = array
    elif draw.random() < 0.9:
        retyped = array.astype(draw.choice([np.float32, np.int64, np.uint64, np.uint8, np.int8]))
        shapes = [
            array[:-1],
            array[:0],
            array.T,
            array[..., :-1],
            array[..., :0],
            array.reshape(math.prod(array.shape), 1),
        ]
        arrays[name] = np.ascontiguousarray(draw.choice([retyped, retyped, np.concatenate([array, array]), *shapes]))
