import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith.columns.cells import decimal_mark, is_date, match, name_key, parse_number, word_key
from lutsmith.errors import LutsmithError


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 12 ", 12),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("1,234,567", 1234567),
        ("\N{MINUS SIGN}3.5", -3.5),
        ("(3.5)", -3.5),
        ("3.5-", -3.5),
        ("2E-7", 2e-7),
        ("\N{FULLWIDTH DIGIT FOUR}2", 42),
        ("45%", 0.45),
        ("$5.25", 5.25),
        ("0x1F", 31),
        ("-inf", -math.inf),
    ],
)
@pytest.mark.parametrize("decimal", [".", ",", None])
def test_a_number_with_one_reading_does_not_depend_on_the_decimal_mark(text, number, decimal):
    assert parse_number(text, decimal) == number


@pytest.mark.parametrize("text", ["", "NA", "n/a", "?", "#DIV/0!", "-", "null", "NaN"])
def test_missing_values_are_never_zero(text):
    assert math.isnan(parse_number(text))


@pytest.mark.parametrize("text", ["about 3", "1.2.3", "12,34,5", "2024-01-31", "3 4", "1_000", "e5", "9" * 500])
def test_other_text_is_not_a_number(text):
    assert parse_number(text) is None


def test_a_number_with_two_readings_follows_the_file_or_is_refused():
    assert (parse_number("1,234", "."), parse_number("1,234", ",")) == (1234, 1.234)
    assert (parse_number("1.234", "."), parse_number("1.234", ",")) == (1.234, 1234)
    with pytest.raises(LutsmithError, match="--decimal"):
        parse_number("1,234", None)


@pytest.mark.parametrize(
    ("cells", "separator", "mark"),
    [
        (["1,234", "0,5"], "\t", ","),
        (["1,234", "0.5"], ";", "."),
        (["1,234"], ";", ","),
        (["1,234"], ",", "."),
        (["1.234"], ";", "."),
        (["1,234"], "\t", None),
        (["31.01.2024", "7"], ";", None),
    ],
)
def test_the_decimal_mark_comes_from_evidence_before_custom(cells, separator, mark):
    assert decimal_mark([cells], separator) == mark


@settings(derandomize=True, max_examples=200)
@given(st.floats(allow_nan=False))
def test_every_float_reads_back_exactly_in_both_conventions(value):
    assert parse_number(repr(value), ".") == value == parse_number(repr(value).replace(".", ","), ",")


def test_dates_are_told_from_codes():
    assert all(map(is_date, ["2024-01-31", "31.01.2024", "1/31/24 10:00", "31 Jan 2024", "Jan 31, 2024", "10:15:00"]))
    assert not any(map(is_date, ["1st-4th", "10-20", "A/5 21171", "1.5"]))


def test_an_exact_spelling_wins_and_an_unclear_one_matches_nothing():
    assert match(["a", "A", " DRY. ", "3.0"], ["A", "a", "dry", "3"], word_key) == [1, 0, 2, 3]
    assert match(["AB"], ["Ab", "aB"], word_key) == [None]
    assert match(["body_mass_g", "x+"], ["Body Mass (g)", "x-"], name_key) == [0, None]
