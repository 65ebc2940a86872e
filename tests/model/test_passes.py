import numpy as np
import pytest

from lutsmith.model import UNWIRED, Bits, LutBank, passes
from lutsmith.model.interpreter import interpret

from support.models import integer_inputs, model_of, random_codes, random_model

CLEAN_UPS = [
    passes.merge_equal_bits,
    passes.fold_constant_bits,
    passes.simplify_banks,
    passes.fold_constant_tables,
    passes.drop_unused_bits,
    passes.tidy,
]


def lut_model(constants, wires, entries, votes):
    bits = Bits.on_columns(np.arange(len(constants)) % 4, constants)
    return model_of(integer_inputs((4,), 0, 9), bits, (LutBank(wires, entries, votes),), [0, 0], (0, 1)).network


@pytest.mark.parametrize("clean_up", CLEAN_UPS)
def test_clean_ups_keep_scores_and_never_grow_a_model(clean_up):
    for seed in range(80):
        model = random_model(seed).network
        codes = random_codes(model.inputs, 100, seed)
        cleaned = clean_up(model)
        assert np.array_equal(interpret(cleaned, codes), interpret(model, codes)), seed
        assert cleaned.table_bytes <= model.table_bytes


def test_a_table_that_folds_to_a_constant_moves_into_the_bias():
    # The first bit is always set and the second never is, so only entry 1 can be read.
    tidied = passes.tidy(lut_model([0, 10], [[0, 1]], [[0, 1, 0, 0]], [[0, 1]]))
    assert (tidied.banks, len(tidied.bits), tidied.head.bias.tolist()) == ((), 0, [0, 1])


def test_repeated_and_idle_pins_are_dropped():
    same_as_pin_0 = [0, 1] * 4
    tidied = passes.tidy(lut_model([5, 5, 5], [[2, 2, 0], [1, UNWIRED, 0]], [same_as_pin_0] * 2, [[1, 0], [0, 1]]))
    assert tidied.banks[0].wires.tolist() == [[1], [0]]
    assert tidied.bits.columns.tolist() == [[1], [2]]


def test_identical_tables_become_one():
    tidied = passes.tidy(lut_model([5, 5], [[0, 1], [1, 0]], [[0, 1, 1, 0]] * 2, [[1, -1], [1, 0]]))
    assert tidied.banks[0].votes.tolist() == [[2, -1]]
