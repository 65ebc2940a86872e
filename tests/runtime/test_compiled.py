"""Fast prediction against the interpreter."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lutsmith.model.interpreter import interpret
from lutsmith.runtime.convert import from_codes

from support.models import BANK_KINDS, integer_inputs, random_codes, random_model


def assert_agrees(model, codes, threads=1):
    expected = interpret(model.network, codes)
    assert np.array_equal(model.compiled.scores(codes, threads), expected)
    assert np.array_equal(model.compiled.winners(codes, threads), expected.argmax(axis=1))


@pytest.mark.parametrize("kind", BANK_KINDS)
def test_any_number_of_rows(kind):
    for seed in range(8):
        model = random_model(seed, [kind])
        for rows in (0, 1, 5, 6, 33, 257):
            assert_agrees(model, random_codes(model.inputs, rows, seed))


@pytest.mark.parametrize("columns", [15, 16, 17, 100])
def test_rows_of_any_width(columns):
    for seed in range(6):
        model = random_model(seed, columns=columns)
        assert_agrees(model, random_codes(model.inputs, 70))


@pytest.mark.parametrize("kind", BANK_KINDS)
@pytest.mark.parametrize(("classes", "tables"), [(300, 20), (2, 600)])
def test_counts_past_a_byte(kind, classes, tables):
    model = random_model(1, [kind], classes=classes, tables=tables)
    for rows in (2, 40):
        assert_agrees(model, random_codes(model.inputs, rows))


def test_many_rows_on_several_threads_and_from_several_callers():
    model = random_model(3, BANK_KINDS, inputs=integer_inputs((20,), 0, 255))
    codes = random_codes(model.inputs, 30_000)
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(lambda part: assert_agrees(model, part, threads=2), [codes, codes[:9000], codes[:1]]))


def test_chosen_rows():
    model = random_model(4)
    codes, rows = random_codes(model.inputs, 50), np.array([49, 0, 7, 7])
    assert np.array_equal(model.compiled.scores(codes, 1, rows), interpret(model.network, codes[rows]))


def test_raw_rows_give_the_scores_of_their_codes():
    for seed in range(20):
        model = random_model(seed)
        codes = random_codes(model.inputs, 40)
        assert np.array_equal(model.scores(from_codes(model.inputs, codes)), interpret(model.network, codes))
