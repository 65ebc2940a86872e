"""C that takes one time step at a time, on the host and on each chip."""

import numpy as np
import pytest

from lutsmith import export, profile, verify
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.lower.mcu.stream import Stream
from lutsmith.targets.base import Mismatch
from lutsmith.targets.c.chips import CHIPS

from support.models import random_signals, sliding_model
from support.tools import need

MODEL = sliding_model(3, length=70, hop=20, channels=3, classes=5, tables=60, bits=24)


def recording(steps, seed=0):
    samples = random_signals(steps // 10, 10, 3, seed).reshape(steps, 3)
    readings = MODEL.inputs.time_step.readings(samples)
    readings[[0, 5, 6], 1] = np.nan
    return readings


def test_verify_pushes_whole_recordings_and_lengthens_a_short_one(tmp_path):
    need("cc")
    export(MODEL, tmp_path)
    notes = verify(MODEL, tmp_path, recordings=[recording(1000), recording(30)], max_rows=8).notes
    assert "1,070 of them yours" in notes[-1]


@pytest.mark.parametrize(
    ("right", "wrong", "file"),
    [
        ("state->age = 50;", "state->age = 49;", "model.c"),
        ("counts[0] = counts[1]", "counts[0] = 0", "model.c"),
        ("(unsigned char *)(state + 1)", "(unsigned char *)state->counts", "model.c"),
        ("same > most", "same >= most", "model.h"),
    ],
)
def test_running_the_code_finds_a_fault_that_only_a_stream_shows(tmp_path, right, wrong, file):
    need("cc")
    export(MODEL, tmp_path)
    text = (tmp_path / file).read_text()
    assert right in text
    (tmp_path / file).write_text(text.replace(right, wrong))
    with pytest.raises(Mismatch) as caught:
        verify(MODEL, tmp_path, max_rows=200)
    assert "no checked row shows it" not in str(caught.value)


@pytest.mark.parametrize("chip", CHIPS)
def test_each_chip_gives_pythons_answers_within_the_stated_bounds(chip, tmp_path):
    need("avr-gcc", "simavr", "arm-none-eabi-gcc", "qemu-system-arm")
    export(MODEL, tmp_path)
    # This recording is longer than an AVR's spare flash holds.
    found = profile(tmp_path, chip, recordings=[recording(3500)], max_rows=172 if chip == "atmega328p" else 20)
    assert found.pushes > found.rows * 20 and found.rows == (344 if chip == "atmega328p" else 40)
    assert 0 <= flash_bytes(MODEL.network, chip) - found.sketch_bytes < 700
    assert 0 <= ram_bytes(MODEL.network) - found.ram_bytes < 150
    assert 10 * found.mean_cycles < found.cycles < 25 * found.mean_cycles
    if chip == "cortex-m0":
        assert Stream.of(MODEL.network).step_instructions == pytest.approx(found.mean_cycles, rel=0.3)


def test_verify_runs_on_a_chip_when_asked(tmp_path):
    need("cc", "arm-none-eabi-gcc", "qemu-system-arm")
    export(MODEL, tmp_path)
    notes = verify(MODEL, tmp_path, recordings=[recording(200)], max_rows=10, mcu="cortex-m0").notes
    assert "200 of them yours, on the cortex-m0" in notes[-1]
