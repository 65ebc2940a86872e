"""Models saved in format version 1. Every later release must open them, so they are never made again."""

import json
from pathlib import Path

import pytest

from lutsmith import load
from lutsmith.cli.predict import predict
from lutsmith.learn.registry import METHODS

from support.models import BANK_KINDS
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
def test_the_reader_in_the_docs_gives_them_too(kind):
    reader = {}
    exec(examples(ROOT / "docs" / "model-format.md")[-1][1], reader)
    header, arrays = reader["read"](GOLDEN / f"{kind}.lut")
    for case in cases(kind):
        assert reader["classify"](header, arrays, case["row"]) == (case["label"], case["scores"])


TRAINED = GOLDEN / "trained"  # by the first release's `train`, with what its `predict --scores` then wrote
DATA = {"table": "table.csv", "array": "array.npy", "image": "pictures", "audio": "sounds", "window": "recording.csv"}


@pytest.mark.parametrize("model", sorted(TRAINED.glob("*.lut")), ids=lambda path: path.stem)
def test_every_method_and_front_end_reads_files_as_it_always_has(model, tmp_path):
    data = TRAINED / DATA[model.stem.partition("-")[0]]
    for path in (model, tmp_path / "again.lut"):
        load(model).save(tmp_path / "again.lut")
        predict(path, str(data), tmp_path / "scores.csv", scores=True)
        assert (tmp_path / "scores.csv").read_text() == model.with_suffix(".scores.csv").read_text()


def test_there_is_a_trained_model_of_every_method():
    assert {load(path).training.method for path in TRAINED.glob("*.lut")} >= set(METHODS)
