"""What each column of the training data is: a number, a category, or something to leave out."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute

from lutsmith.columns.arrow import MISSING, Column, Words, as_numbers, as_strings, as_words
from lutsmith.columns.cells import plain
from lutsmith.columns.kinds import FEW_VALUES, ColumnKind, column_kind
from lutsmith.limits import MAX_CATEGORIES, check_limit
from lutsmith.model import Array
from lutsmith.notes import listed

_SAMPLE = 1000

_ID_WORDS = {"id", "uuid", "guid", "idx", "unnamed"}
_COUNTER_WORDS = {"index", "row", "number", "no", "nr", "num", "sample", "seq", "serial", "record", "key"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_WORDS = _DATE_WORDS | {"time", "t", "ts", "millis", "micros", "elapsed", "tick", "ticks"}
_SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "person", "user", "speaker", "volunteer", "animal"}
_TAKE_WORDS = {"session", "recording", "take", "trial", "experiment"}
_NAMING_WORDS = _ID_WORDS | {"", "name", "code", "number", "no", "nr", "num", "index"}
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
    kind = ColumnKind("words") if category else column_kind(column)
    if kind.holds == "dates" and not keep:
        return Reading(None, "dates or times")
    if kind.holds == "numbers":
        return _as_number(name, column, decimal, keep, kind)
    return _as_category(name, column, keep or category, as_written=keep)


def group_rank(name: str, column: Column, is_left_out: bool, labels: Array) -> int | None:
    """Whether a column names the subject (0), the take (1) or something else (2) that several rows come from."""
    words = set(name_words(name)) - _NAMING_WORDS
    rank = next((at for at, kind in enumerate((_SUBJECT_WORDS, _TAKE_WORDS)) if words and words <= kind), 2)
    if (rank == 2 and not (is_left_out and name_words(name)[-1] in _ID_WORDS)) or pa.types.is_nested(column[0].type):
        return None
    if not 1 < pyarrow.compute.count_distinct(as_strings(column)).as_py() < 0.95 * len(labels):
        return None
    names = as_words(column)
    are_names = not any(re.fullmatch(r"-.*|[0-9]*[.,][0-9]*[1-9]", text) for text in names.texts[:_SAMPLE])
    is_complete = 10 * np.count_nonzero(names.codes == MISSING) <= len(labels)
    # One that changes from row to row while the label stays counts the samples of each take.
    is_counter = rank == 2 and np.mean((np.diff(names.codes) != 0) & (labels[1:] == labels[:-1])) > 0.9
    is_counter = is_counter and np.mean(np.diff(as_numbers(column, ".")[0]) == 1) > 0.9
    return rank if are_names and is_complete and not is_counter else None


def names_subject(name: str) -> bool:
    """Whether a column names who, or which take, a row comes from."""
    words = set(name_words(name)) - _NAMING_WORDS
    return bool(words) and words <= _SUBJECT_WORDS | _TAKE_WORDS


def names_time(name: str) -> bool:
    """A capital `T` is a temperature, as in `T_motor`, unless its unit says otherwise."""
    words = name_words(name)
    is_temperature = re.search(r"(?<![A-Za-z])T(?![A-Za-z])", name) and not {"s", "ms", "us", "sec"} & set(words)
    return bool(_TIME_WORDS & {words[0], words[-1]} - ({"t"} if is_temperature else set()))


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


def _as_number(name: str, column: Column, decimal: str | None, keep: bool, kind: ColumnKind) -> Reading:
    _, unit, boolean = kind
    values, strays = as_numbers(column, decimal, unit)
    absent = np.isnan(values)
    missing = np.count_nonzero(absent)
    present = values[~absent] if missing else values
    if not len(present):
        return Reading(None, "empty")
    low, high = present.min(), present.max()
    if not keep and (reason := "constant" if low == high and not missing else _not_measured(name, present)):
        return Reading(None, reason)
    detail = "no or yes, as 0 or 1" if boolean else f"{_shown(low)} to {_shown(high)} {unit.strip('%')}".rstrip()
    including = f", counting {listed(list(strays), 3)}" if strays else ""
    return Reading(values, detail + (f"; {missing:,} missing{including}" if missing else ""), strays, unit)


def _shown(value: float) -> str:
    return f"{value:.12g}" if value.is_integer() else f"{value:.6g}"


def _not_measured(name: str, values: Array) -> str:
    """Why these numbers only tell rows apart, if they do."""
    words = name_words(name)
    if _DATE_WORDS & {words[0], words[-1]} and values.min() > 20_000:  # spreadsheets count days from 1900
        return "dates or times"
    if len(values) < FEW_VALUES:
        return ""
    whole = values[0].is_integer() and bool((values[:_SAMPLE] == np.rint(values[:_SAMPLE])).all())
    if whole and _is_identifier(name, words, values):
        return "an identifier"
    if (values[1:FEW_VALUES] < values[: FEW_VALUES - 1]).any() or ((steps := np.diff(values)) < 0).any():
        return ""
    if values[0] in (0, 1) and (steps == 1).all():
        return "row numbers"
    is_epoch = any(1e9 < values[0] / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
    if (is_epoch or names_time(name)) and np.count_nonzero(steps) >= FEW_VALUES - 1:
        return "dates or times"
    return ""


def _is_identifier(name: str, words: list[str], values: Array) -> bool:
    is_named = words[-1] in _ID_WORDS or words[0] == "unnamed" or words in (["sample", "number"], ["serial", "number"])
    # `Id` is also a motor's or a transistor's current, whose values are neither all different nor in runs.
    is_current = name.strip() == "Id" and (values.min() < 0 or _is_scattered(values))
    if not name or (is_named and not is_current):
        return len(np.unique(values)) > FEW_VALUES
    # `sample 3` may as well be a reading, so these names count only if the values are those of a counter.
    if not (words[-1] in _COUNTER_WORDS or words[0] in _ID_WORDS) or len(np.unique(values)) < 0.95 * len(values):
        return False
    return bool(np.ptp(values) < 3 * len(values) or (values[1:] >= values[:-1]).all())


def _is_scattered(values: Array) -> bool:
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(counts) < 0.98 * len(values) and np.ptp(counts) > 0 and np.mean(np.diff(values) == 0) < 0.25)


def _as_category(name: str, column: Column, keep: bool, as_written: bool) -> Reading:
    strings = as_strings(column)
    distinct = pyarrow.compute.count_distinct(strings).as_py()
    if not keep and distinct > MAX_CATEGORIES:
        return Reading(None, f"an identifier or free text: {distinct:,} different values")
    check_limit(distinct, MAX_CATEGORIES, "categories", "merge some, or leave the column out")
    words = as_words([strings])
    count, missing = len(words.texts), np.count_nonzero(words.codes == MISSING)
    if not count:
        return Reading(None, "empty")
    if not keep:
        if count == 1 and not missing:
            return Reading(None, "constant")
        filled, named = len(words.codes) - missing, name_words(name)
        spaces = np.mean([text.count(" ") for text in words.texts])
        if (named[-1] in _PROSE_WORDS and spaces >= 1) or (count > FEW_VALUES and spaces >= 5):
            return Reading(None, "free text")
        if count == filled >= 10 or (count > FEW_VALUES and (3 * count > filled or named[-1] in _ID_WORDS)):
            return Reading(None, f"an identifier or free text: {count:,} different values")
    words = words if as_written else words.unified(f"column {name!r}")
    return Reading(words, listed(words.texts, 4) + (f"; {missing:,} missing" if missing else ""))
