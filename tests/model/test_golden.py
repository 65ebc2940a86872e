"""Models saved in earlier format versions. Every later release must open them, so they are never made again."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from lutsmith import load
from lutsmith.cli.predict import predict
from lutsmith.learn.registry import METHODS
from lutsmith.runtime.convert import from_codes
from lutsmith.targets.probes import probe_codes

from support.models import BANK_KINDS, changed, random_model
from support.pages import ROOT, examples

GOLDEN = Path(__file__).with_name("golden")


def cases(kind):
    return [json.loads(line) for line in (GOLDEN / f"{kind}.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("kind", BANK_KINDS)
def test_a_saved_model_gives_the_answers_that_it_always_has(kind):
    model, rows = load(GOLDEN / f"{kind}.lut"), [case["row"] for case in cases(kind)]
    assert model.scores(rows).tolist() == [case["scores"] for case in cases(kind)]
    assert list(map(repr, model.predict(rows).tolist())) == [repr(case["label"]) for case in cases(kind)]


@pytest.mark.parametrize("kind", BANK_KINDS)
def test_the_reader_in_the_docs_gives_them_too(kind, tmp_path):
    classify = documented_reader(load(GOLDEN / f"{kind}.lut"), tmp_path)
    for case in cases(kind):
        assert classify(case["row"]) == (case["label"], case["scores"])


@pytest.mark.parametrize("seed", [0, 1, 2, 3, "scaled"])
def test_the_reader_in_the_docs_follows_every_step_of_the_conversion(seed, tmp_path):
    model = random_model(9 if seed == "scaled" else seed, columns=12)
    if seed == "scaled":
        centres, gains = np.random.default_rng(0).normal(size=(2, 12)).astype(np.float32)
        inputs = replace(model.inputs, kinds=1, categories={}, single=True, centres=centres, gains=gains)
        model = changed(model, inputs=inputs)
    rows, classify = from_codes(model.inputs, probe_codes(model.network, 64)), documented_reader(model, tmp_path)
    assert [classify(row)[1] for row in rows.tolist()] == model.scores(rows).tolist()


def documented_reader(model, folder):
    reader = {}
    exec(examples(ROOT / "docs" / "model-format.md")[-1][1], reader)
    model.save(folder / "m.lut")
    return partial(reader["classify"], *reader["read"](folder / "m.lut"))


TRAINED = GOLDEN / "trained"  # by a release's `train`, with what its `predict --scores` then wrote
DATA = {"table": "table.csv", "array": "array.npy", "image": "pictures", "audio": "sounds", "window": "recording.csv"}
DATA |= {"signal": "take.csv"}  # in version 2


@pytest.mark.parametrize("model", sorted(TRAINED.glob("*.lut")), ids=lambda path: path.stem)
def test_every_method_and_front_end_reads_files_as_it_always_has(model, tmp_path):
    data = TRAINED / DATA[model.stem.partition("-")[0]]
    for path in (model, tmp_path / "again.lut"):
        load(model).save(tmp_path / "again.lut")
        predict(path, str(data), tmp_path / "scores.csv", scores=True)
        assert (tmp_path / "scores.csv").read_text() == model.with_suffix(".scores.csv").read_text()


def test_there_is_a_trained_model_of_every_method():
    assert {load(path).training.method for path in TRAINED.glob("*.lut")} >= set(METHODS)
