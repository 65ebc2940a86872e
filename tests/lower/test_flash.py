import numpy as np
import pytest

from lutsmith.lower.mcu.chips import mcus_for
from lutsmith.lower.mcu.flash import flash_breakdown, flash_bytes
from lutsmith.lower.mcu.layout import lay_out
from lutsmith.model import Bits, LutBank
from lutsmith.targets.c.chips import CHIPS

from support.firmware import any_model, linked_flash, shaped_model
from support.models import changed, integer_inputs, model_of
from support.tools import need


def six_pin_tables(count, votes):
    """`count` tables over 200 bits: 25 thresholds on each of 8 bytes."""
    rng = np.random.default_rng(0)
    bits = Bits.on_columns(np.arange(200) // 25, 1 + np.arange(200) % 25 * 10)
    bank = LutBank(np.resize(np.arange(200), (count, 6)), rng.random((count, 64)) < 0.5, np.resize(votes, (count, 4)))
    return model_of(integer_inputs((8,), 0, 255), bits, (bank,), np.zeros(4, int), (0, 1, 2, 3))


@pytest.mark.parametrize("seed", range(9000, 9030))  # the costs were fitted to other seeds
def test_the_bound_holds_on_every_chip(seed):
    need("avr-gcc", "arm-none-eabi-gcc")
    model = any_model(seed)
    for chip in map(CHIPS.get, set(mcus_for(model.network)) - {("cortex-m3", "cortex-m4")[seed % 2]}):
        if flash_bytes(model.network) <= chip.flash:
            assert linked_flash(model, chip) <= flash_bytes(model.network, chip.name) <= flash_bytes(model.network)


@pytest.mark.parametrize("chip", ["atmega328p", "cortex-m0"])
def test_the_bound_is_close_for_a_small_model(chip):
    need("avr-gcc", "arm-none-eabi-gcc")
    model = six_pin_tables(100, [1, -1, 0, -2])
    assert 0 <= flash_bytes(model.network, chip) - linked_flash(model, CHIPS[chip]) < 120


def test_sums_and_single_inputs_share_one_loop_in_a_small_model():
    model = six_pin_tables(10, [1, 0, 0, 1])
    pairs = Bits([[0, 1], [0, 1], [2, 3]], [[1, -1], [1, 1], [1, -1]], [False] * 3, [5, 200, 9])
    (tests,) = lay_out(changed(model, bits=Bits.join(pairs, model.bits)).network).tests
    assert (tests.count, tests.flags) == (60, ("plus", "minus"))


def test_the_data_is_counted_exactly():
    parts = flash_breakdown(six_pin_tables(100, [1, -1, 0, -2]).network)
    assert (parts["tables"], parts["wires"], parts["thresholds"]) == (100 * (8 + 1), 100 * 6, 200 + 8 * 2)


def test_votes_for_one_class_take_no_bytes_for_each_table():
    assert flash_breakdown(six_pin_tables(100, [0, 3, 0, 0]).network)["tables"] == 100 * 8 + 1


def test_bits_that_no_table_reads_cost_nothing():
    model = six_pin_tables(100, [1, -1, 0, -2])
    padded = changed(model, bits=Bits.join(model.bits, Bits.on_columns(np.arange(8), np.full(8, 255))))
    assert flash_bytes(padded.network) == flash_bytes(model.network)


def test_every_model_has_a_bound():
    models = [*map(any_model, range(200)), shaped_model(0, "lut", columns=40_000, bits=70_000, tables=12_000)]
    assert all(flash_breakdown(model.network)["code"] > 0 for model in models)
