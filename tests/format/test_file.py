import os
import pickle
import tracemalloc

import numpy as np
import pytest

from lutsmith import load
from lutsmith.errors import InvalidModel, LutsmithError
from lutsmith.format import container as file
from lutsmith.model import Training
from lutsmith.model.interpreter import interpret
from lutsmith.runtime.convert import from_codes

from support.forgery import rewrite, try_forgery
from support.models import BANK_KINDS, changed, random_codes, random_model


@pytest.fixture
def saved(tmp_path):
    random_model(1, BANK_KINDS).save(tmp_path / "m.lut")
    return tmp_path / "m.lut"


def test_a_saved_model_comes_back_whole(tmp_path):
    for seed in range(30):
        model = random_model(seed)
        model.save(tmp_path / "m.lut")
        loaded = load(tmp_path / "m.lut")
        codes = random_codes(model.inputs, 50)
        assert np.array_equal(loaded.scores(from_codes(model.inputs, codes)), interpret(model.network, codes))
        assert (
            file.to_bytes(loaded.network)
            == file.to_bytes(model.network)
            == file.to_bytes(pickle.loads(pickle.dumps(loaded)).network)
        )


@pytest.mark.parametrize("labels", [(10, 20), (False, True), (1.0, 2.0), ("*/", '温度\n"'), ("1", "01")])
def test_labels_keep_their_type(tmp_path, labels):
    changed(random_model(0, classes=2), labels=labels).save(tmp_path / "m.lut")
    assert [(type(x), x) for x in load(tmp_path / "m.lut").labels] == [(type(x), x) for x in labels]


def test_a_truncated_file_is_refused(saved):
    content = saved.read_bytes()
    for length in (0, 7, 100, len(content) - 1):
        saved.write_bytes(content[:length])
        with pytest.raises(InvalidModel, match="damaged"):
            load(saved)


def test_a_flipped_bit_is_refused(saved):
    content = saved.read_bytes()
    for place in range(0, len(content), len(content) // 300):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with pytest.raises(InvalidModel):
            load(saved)


def test_a_newer_version_asks_for_an_upgrade(saved):
    rewrite(saved, lambda text: text.replace('"version":3', '"version":4,"new":0'))
    with pytest.raises(InvalidModel, match=r"version 4.*upgrade"):
        load(saved)


@pytest.mark.parametrize("seed", range(3))
def test_forged_files_are_refused_or_work_everywhere(tmp_path, seed):
    outcomes = [try_forgery(tmp_path, seed * 150 + case) for case in range(150)]
    assert 5 < sum(outcomes) < 100


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"settings":{}', '"settings":{"a":' + "[" * 100_000 + "]" * 100_000 + "}"),
        ('"stages":[', '"stages":[' + '{"kind":"lut"},' * 100_000),
        ('"packed":{', '"packed":{"x":[1000000000,1000000000],'),
        ('"packed":{', '"packed":{"x":[1000000000],'),
        ('"shape":[', '"shape":[1000000000,'),
    ],
    ids=["nesting", "banks", "entries", "unstored entries", "inputs"],
)
def test_a_file_that_claims_to_be_huge_is_refused_in_little_memory(saved, old, new):
    rewrite(saved, lambda text: text.replace(old, new))
    tracemalloc.start()
    with pytest.raises(InvalidModel, match="damaged"):
        load(saved)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * saved.stat().st_size + (1 << 20)


def test_a_record_of_training_that_json_cannot_hold_does_not_cost_the_model(tmp_path):
    training = Training(settings={"rate": np.float32(0.5)}, losses=(1.0, float("inf"), float("nan")))
    changed(random_model(0), training=training).save(tmp_path / "m.lut")
    assert load(tmp_path / "m.lut").training == Training(settings={"rate": 0.5}, losses=(1.0,))


def test_a_failed_save_keeps_the_earlier_model(saved, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        random_model(2).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_paths_that_cannot_work_are_named(tmp_path):
    with pytest.raises(InvalidModel, match="no model file"):
        load(tmp_path / "absent.lut")
    with pytest.raises(LutsmithError, match="does not exist"):
        random_model(0).save(tmp_path / "absent" / "m.lut")
    with pytest.raises(LutsmithError, match="is a folder"):
        random_model(0).save(tmp_path)
