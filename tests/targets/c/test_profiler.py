from dataclasses import replace

import numpy as np
import pytest

from lutsmith import LutsmithError, export, profile
from lutsmith.errors import MissingTool
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.targets.base import Mismatch
from lutsmith.targets.c.chips import CHIPS

from support.firmware import shaped_model, window_model
from support.models import BANK_KINDS, changed, random_model
from support.tools import need

NOPS = '__asm__ volatile("nop");' * 1000
SMALL = shaped_model(0, "shared-lut", columns=8, bits=60, classes=4, tables=30)


@pytest.fixture(autouse=True)
def tools():
    need("avr-gcc", "simavr", "arm-none-eabi-gcc", "qemu-system-arm")


def checked(model, chip, folder):
    found = profile(export(model, folder).folder, chip, max_rows=24)
    assert found.rows >= 24 and 0 < found.flash_bytes <= flash_bytes(model.network)
    return found


def insert_before_return(folder, statement):
    source = folder / "model.c"
    source.write_text(source.read_text().replace("return (int)best;", f"{statement} return (int)best;"))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("family", BANK_KINDS)
def test_every_family_is_exact_on_every_chip(family, chip, tmp_path):
    checked(random_model(BANK_KINDS.index(family), [family]), chip, tmp_path)


@pytest.mark.parametrize("chip", CHIPS)
def test_sensor_windows_are_exact_on_every_chip(chip, tmp_path):
    assert checked(window_model(0, channels=3, length=64), chip, tmp_path).ram_bytes > 64 * (3 + 1) * 2


@pytest.mark.parametrize("bits", [200, 500, 900, 1800, 3000])  # each has wires of another shape
@pytest.mark.parametrize("seed", [1, 2])
def test_the_avr_assembly_is_exact(seed, bits, tmp_path):
    model = shaped_model(seed, ["lut", "shared-lut"][seed % 2], columns=200, bits=bits, classes=10, tables=520)
    checked(model, "atmega328p", tmp_path)
    assert "movw" in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize("chip", ["atmega328p", "cortex-m0"])  # which count votes in different ways
@pytest.mark.parametrize(("classes", "low", "high"), [(3, 0, 1), (13, 0, 1), (10, -2, 1), (10, -4, 3), (16, -8, 7)])
def test_tallies_are_exact_when_full(classes, low, high, chip, tmp_path):
    model = shaped_model(1, "lut", columns=8, bits=60, classes=classes, tables=520)
    bank, votes = model.banks[0], np.random.default_rng(0).integers(low, high + 1, (520, classes))
    votes[:, 1] = high
    entries = bank.entries | (np.arange(520) < 260)[:, None]
    checked(changed(model, banks=(replace(bank, entries=entries, votes=votes),)), chip, tmp_path)
    assert "tallies" in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize(
    ("chip", "delay", "length"),
    [
        ("atmega328p", "__builtin_avr_delay_cycles(150000);", 150_000),
        ("cortex-m0", NOPS, 1000),
        ("cortex-m3", NOPS, 1000),
        ("cortex-m4", NOPS, 1000),
    ],
    ids=list(CHIPS),
)
def test_a_known_delay_is_counted(chip, delay, length, tmp_path):
    before = checked(SMALL, chip, tmp_path)
    insert_before_return(tmp_path, delay)
    assert profile(tmp_path, chip, max_rows=24).cycles - before.cycles == pytest.approx(length, abs=25)


@pytest.mark.parametrize("chip", CHIPS)
def test_a_known_buffer_is_counted(chip, tmp_path):
    stacks = []
    for size in (200, 400):
        folder = export(SMALL, tmp_path / str(size)).folder
        insert_before_return(folder, f"volatile uint8_t *pad = __builtin_alloca({size}); pad[0] = 0;")
        stacks.append(profile(folder, chip, max_rows=4).stack_bytes)
    assert stacks[1] - stacks[0] == 200


@pytest.mark.parametrize("chip", CHIPS)
def test_wrong_answers_fail(chip, tmp_path):
    export(SMALL, tmp_path)
    insert_before_return(tmp_path, "scores[1]++;")
    with pytest.raises(Mismatch, match="differs from the model on 8 of 8 rows"):
        profile(tmp_path, chip, max_rows=8)


@pytest.mark.parametrize(
    ("shape", "memory"), [({"tables": 4000, "columns": 8}, "flash"), ({"tables": 8, "columns": 3000}, "RAM")]
)
def test_a_model_too_large_for_the_chip_is_refused(shape, memory, tmp_path):
    export(shaped_model(0, "lut", classes=3, **shape), tmp_path)
    with pytest.raises(LutsmithError, match=f"bytes of {memory}, and the atmega328p has"):
        profile(tmp_path, "atmega328p")


def test_an_unknown_chip_and_a_missing_tool_are_named(tmp_path, monkeypatch):
    export(SMALL, tmp_path)
    with pytest.raises(LutsmithError, match="choose one of atmega328p, cortex-m0, cortex-m3"):
        profile(tmp_path, "z80")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingTool, match="sudo apt install gcc-avr avr-libc simavr"):
        profile(tmp_path, "atmega328p")
