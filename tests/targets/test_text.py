import re

from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith.targets.text import identifiers, quoted

AWKWARD = st.text(st.sampled_from('*/?\\"`\n\r\u202e\0 aA_-1温'), max_size=8)


@settings(derandomize=True, max_examples=300)
@given(AWKWARD)
def test_quoted_text_cannot_leave_a_comment(text):
    inside = quoted(text)[1:-1]
    assert inside.isprintable() and not re.search(r'\*/|/\*|//|\?\?|["`]|\\$', inside)


@settings(derandomize=True)
@given(st.lists(AWKWARD, max_size=12))
def test_identifiers_are_distinct_and_plain(names):
    words = identifiers(names)
    assert len(set(words)) == len(names)
    assert all(re.fullmatch(r"[A-Z0-9]+(_[A-Z0-9]+)*", word) for word in words)


def test_ordinary_text_stays_readable():
    assert quoted("2nd/stall 温度") == '"2nd/stall 温度"'
    assert identifiers(["bearing fault", "Température", -1, ">50K"]) == [
        "BEARING_FAULT",
        "TEMPERATURE",
        "MINUS_1",
        "GT_50K",
    ]


def test_a_word_goes_to_the_name_that_it_spells():
    assert identifiers(["ΔT", "t", "T", "T_1", "a-b", "a_b"]) == ["T_0", "T_1_1", "T", "T_1", "A_B_4", "A_B"]
