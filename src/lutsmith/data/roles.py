"""What each column of a training table is: a number, a category, or something to leave out."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute

from lutsmith.data.cells import BLANKS, BOOLEANS, is_date, listed, plain, shared_unit, tidy
from lutsmith.data.columns import MISSING, Column, Words, as_numbers, as_strings, as_words, cell_number, holds_numbers
from lutsmith.limits import MAX_CATEGORIES, check_limit
from lutsmith.model.arrays import Array

_SAMPLE = 1000
_FEW = 20  # up to this many distinct values are categories, whatever the column is called

_ID_WORDS = {"id", "uuid", "guid", "idx", "unnamed"}
_COUNTER_WORDS = {"index", "row", "number", "no", "nr", "num", "sample", "seq", "serial", "record", "key"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
TIME_WORDS = _DATE_WORDS | {"time", "t", "ts", "millis", "micros", "elapsed", "tick", "ticks"}
_PROSE_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks", "description"}


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's values, or `None` if it is left out, and a few words on why."""

    values: Array | Words | None
    detail: str
    strays: dict[str, int] = field(default_factory=dict)  # words among its numbers
    unit: str = ""  # written after each of its numbers


def read_column(
    name: str, column: Column, decimal: str | None, *, keep: bool = False, category: bool = False
) -> Reading:
    """`name` is empty for a column with a blank heading. `keep` and `category` are the user's overrides."""
    if category or pa.types.is_dictionary(column[0].type):
        return _as_category(name, column, [], keep or category)
    if pa.types.is_temporal(column[0].type) and not keep:
        return Reading(None, "dates or times")
    if all(map(holds_numbers, column)):
        return _as_number(name, column, decimal, keep, pa.types.is_boolean(column[0].type))
    strings = as_strings(column).drop_null()
    picked = strings.take(np.linspace(0, len(strings) - 1, min(_SAMPLE, len(strings))).astype(np.int64))
    cells = [tidy(cell) for cell in picked.to_pylist() if plain(cell) not in BLANKS]
    if len(set(cells)) > _FEW and (unit := shared_unit(cells)):
        return _as_number(name, column, decimal, keep, unit=unit)
    sample = list(map(plain, cells))
    if _mostly_numbers(sample):
        return _as_number(name, column, decimal, keep, bool(sample) and set(sample) <= set(BOOLEANS))
    return _as_category(name, column, sample, keep)


def name_words(name: str) -> list[str]:
    """`PassengerId`, `passenger_id` and `PASSENGER ID (new)` all start with 'passenger', 'id'."""
    return re.findall(r"[^\W\d_]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) or [""]


def gives_label_away(values: Array, classes: Array, levels: Array) -> Array:
    """For each of `values[column, row]`, whether sorting by it all but sorts the labels.

    The rows must come in random order. `levels` counts a column's categories, which may each have a label.
    """
    shares = np.bincount(classes) / len(classes)
    by_chance = len(classes) * (1 - (shares**2).sum())
    unavoidable = np.maximum(np.count_nonzero(shares), levels) - 1
    changes = np.count_nonzero(np.diff(classes[np.argsort(values, kind="stable")]), axis=1)
    return (by_chance > 10 + 4 * unavoidable) & (changes - unavoidable <= 0.01 * by_chance)


def _mostly_numbers(sample: list[str]) -> bool:
    distinct = set(sample)
    words = {text for text in distinct if cell_number(text, ".") is None}
    if not words:
        return True
    share = sum(text in words for text in sample) / len(sample)
    if len(distinct) <= min(12, len(sample) / 4):  # 1, 2, 3 and 4+ are categories
        return share <= 0.01
    return share <= 0.1 or (share < 0.5 and len(words) <= 3)


def _as_number(
    name: str, column: Column, decimal: str | None, keep: bool, boolean: bool = False, unit: str = ""
) -> Reading:
    values, strays = as_numbers(column, decimal, unit)
    absent = np.isnan(values)
    missing = np.count_nonzero(absent)
    present = values[~absent] if missing else values
    if not len(present):
        return Reading(None, "empty")
    low, high = present.min(), present.max()
    if not keep and (reason := "constant" if low == high and not missing else _not_measured(name, present)):
        return Reading(None, reason)
    detail = "no or yes, as 0 or 1" if boolean else f"{_shown(low)} to {_shown(high)} {unit}".rstrip()
    including = f", counting {listed(list(strays), 3)}" if strays else ""
    return Reading(values, detail + (f"; {missing:,} missing{including}" if missing else ""), strays, unit)


def _shown(value: float) -> str:
    return f"{value:.12g}" if value.is_integer() else f"{value:.6g}"


def _not_measured(name: str, values: Array) -> str:
    """Why these numbers only tell rows apart, if they do."""
    words = name_words(name)
    if _DATE_WORDS & {words[0], words[-1]} and values.min() > 20_000:  # spreadsheets count days from 1900
        return "dates or times"
    if len(values) < _FEW:
        return ""
    whole = values[0].is_integer() and bool((values[:_SAMPLE] == np.rint(values[:_SAMPLE])).all())
    if whole and _is_identifier(name, words, values):
        return "an identifier"
    if (values[1:_FEW] < values[: _FEW - 1]).any() or ((steps := np.diff(values)) < 0).any():
        return ""
    if values[0] in (0, 1) and (steps == 1).all():
        return "row numbers"
    is_epoch = any(1e9 < values[0] / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
    if (is_epoch or TIME_WORDS & {words[0], words[-1]}) and np.count_nonzero(steps) >= _FEW - 1:
        return "dates or times"
    return ""


def _is_identifier(name: str, words: list[str], values: Array) -> bool:
    if not name or _ID_WORDS & {words[0], words[-1]} or words in (["sample", "number"], ["serial", "number"]):
        return len(np.unique(values)) > _FEW
    # `sample 3` may as well be a reading, so these names count only if the values are those of a counter.
    if words[-1] not in _COUNTER_WORDS or len(np.unique(values)) < 0.95 * len(values):
        return False
    return bool(np.ptp(values) < 3 * len(values) or (values[1:] >= values[:-1]).all())


def _as_category(name: str, column: Column, sample: list[str], keep: bool) -> Reading:
    strings = as_strings(column)
    if not keep and sample and sum(map(is_date, sample)) >= 0.8 * len(sample):
        return Reading(None, "dates or times")
    distinct = pyarrow.compute.count_distinct(strings).as_py()
    if not keep and distinct > MAX_CATEGORIES:
        return Reading(None, f"an identifier or free text: {distinct:,} different values")
    check_limit(distinct, MAX_CATEGORIES, "categories", "merge some, or leave the column out")
    words = as_words([strings]).unified()
    count, missing = len(words.texts), np.count_nonzero(words.codes == MISSING)
    if not count:
        return Reading(None, "empty")
    if not keep:
        if count == 1 and not missing:
            return Reading(None, "constant")
        filled, named = len(words.codes) - missing, name_words(name)
        spaces = np.mean([text.count(" ") for text in words.texts])
        if (named[-1] in _PROSE_WORDS and spaces >= 1) or (count > _FEW and spaces >= 5):
            return Reading(None, "free text")
        if count == filled >= 10 or (count > _FEW and (3 * count > filled or named[-1] in _ID_WORDS)):
            return Reading(None, f"an identifier or free text: {count:,} different values")
    return Reading(words, listed(words.texts, 4) + (f"; {missing:,} missing" if missing else ""))
