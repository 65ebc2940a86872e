import contextlib
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith import load
from lutsmith.errors import InvalidModel, LutsmithError
from lutsmith.model import file
from lutsmith.model.convert import from_codes
from lutsmith.model.interpreter import interpret

from support.models import BANK_KINDS, random_codes, random_model


def rewrite(path, change_header=lambda text: text, change_arrays=lambda arrays: None):
    """Edit a file as an attacker could, with a checksum that matches."""
    text, arrays = file._read(path)
    del arrays["sha256"]
    text = change_header(text)
    change_arrays(arrays)
    safetensors.numpy.save_file(arrays | {"sha256": file._checksum(text, arrays)}, path, {"lutsmith": text})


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
        assert np.array_equal(loaded.scores(from_codes(model.inputs, codes)), interpret(model, codes))
        assert (
            file.to_bytes(loaded) == file.to_bytes(model) == file.to_bytes(pickle.loads(pickle.dumps(loaded)))
        )


@pytest.mark.parametrize("labels", [(10, 20), (False, True), (1.0, 2.0), ("*/", '温度\n"'), ("1", "01")])
def test_labels_keep_their_type(tmp_path, labels):
    replace(random_model(0, classes=2), labels=labels).save(tmp_path / "m.lut")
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
    rewrite(saved, lambda text: text.replace('"version":1', '"version":2,"new":0'))
    with pytest.raises(InvalidModel, match=r"version 2.*upgrade"):
        load(saved)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(data=st.data())
def test_forged_arrays_are_refused_or_are_a_valid_model(tmp_path_factory, data):
    def forge(arrays):
        name = data.draw(st.sampled_from(sorted(arrays)))
        array = arrays[name].copy()
        bounds = np.iinfo(array.dtype)
        if data.draw(st.booleans()):
            array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(
                st.integers(bounds.min, bounds.max)
            )
        else:
            array = data.draw(
                st.sampled_from([array[:-1], array.ravel(), array[:0], array.astype(np.float32)])
            )
        arrays[name] = array

    path = tmp_path_factory.mktemp("forged") / "m.lut"
    random_model(1, BANK_KINDS).save(path)
    rewrite(path, change_arrays=forge)
    with contextlib.suppress(InvalidModel):
        model = load(path)
        codes = random_codes(model.inputs, 20)
        # NumPy checks every index, so agreement shows that the kernels stayed in bounds.
        assert np.array_equal(model.scores(from_codes(model.inputs, codes)), interpret(model, codes))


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
