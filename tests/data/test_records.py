"""Ragged text through Arrow, against the standard library's reader."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith.data.tabular.records import split_records


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('a,;"\né', max_size=4), max_size=4), min_size=1, max_size=6), st.sampled_from(",;"))
def test_records_and_their_lines_are_those_of_the_csv_module(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    reader = csv.reader(io.StringIO(text.getvalue()), delimiter=separator)
    expected = [(record, reader.line_num) for record in reader]
    records, ends = split_records(text.getvalue(), separator)
    assert list(zip(records, ends[1:], strict=True)) == expected


def test_spaces_before_a_quote_hide_nothing_and_those_inside_it_stay():
    assert split_records('1,  "a, ""b"",  c"\n', ",")[0] == [["1", 'a, "b",  c']]
    assert split_records('  1   "a  b" 2 \n', " ")[0] == [["1", "a  b", "2"]]


@pytest.mark.parametrize("text", ['1,2\n3,"a\n4,5\n', '1,2,3\n3,"a\n4,5,6\n'])
def test_a_quote_that_is_never_closed_shows(text):
    assert split_records(text, ",")[1] == [0, 1, 4]
