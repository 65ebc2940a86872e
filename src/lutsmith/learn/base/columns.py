"""Choosing how each column becomes an integer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lutsmith.columns.arrow import Words, as_numbers, as_words, holds_numbers, naming_column
from lutsmith.columns.cells import decimal_mark
from lutsmith.columns.frames import arrow_column, column_names, is_frame
from lutsmith.columns.kinds import column_kind, sample_cells
from lutsmith.errors import LutsmithError
from lutsmith.jit.compile import read_only
from lutsmith.learn.base.column_kernels import describe_columns, survey_columns
from lutsmith.limits import MAX_CATEGORIES
from lutsmith.model import Array, Inputs, Kind
from lutsmith.model.arrays import integer_width
from lutsmith.model.axes import usual_axes
from lutsmith.model.inputs import (
    MAX_EXPONENT,
    MAX_OFFSET,
    MAX_PRECISION,
    MAX_SINGLE,
    MAX_SINGLE_EXPONENT,
    compand,
)
from lutsmith.notes import listed, note

_SAMPLE_CELLS = 1 << 22
_SAMPLE_ROWS = (2_000, 100_000)
_LEARNABLE_BLANKS = 3  # fewer missing values than this teach nothing, so they become a typical value
_GAPS = 64
_REAL_STEPS = 1 << 12  # at least this many codes across a real column
_WIDEST = 31
_LEAST_PRECISION = 7
_READ_AS_MISSING = ("NA", "None", "null", "NULL")  # by pandas, even where they name a category


class _Column(NamedTuple):
    kind: Kind
    exponent: int
    offset: int
    low: int
    high: int
    blank: int
    single: bool = True
    precision: int = 0


class _Survey(NamedTuple):
    """What is known of every value in each of some columns."""

    least: Any
    most: Any
    missing: Any
    fractional: Any


def fit_inputs(rows: Any) -> Inputs:
    """The conversion for a data frame, or for an array whose first axis is the rows."""
    if is_frame(rows):
        return _fit_frame(rows)
    if rows.dtype.kind not in "biuf":
        return _fit_frame(pd.DataFrame(rows.reshape(len(rows), -1)))
    shape = rows.shape[1:]
    if rows.dtype == np.uint8:
        return _bytes_with_medians(rows)
    survey, sample = _survey(rows), _sample(rows)
    if len(shape) > 1:
        # Pixels share one conversion, so that they can be moved and subtracted.
        whole = _Survey([survey.least.min()], [survey.most.max()], [survey.missing.max()], [survey.fractional.sum()])
        return _assembled(_fit_each(sample.reshape(-1, 1), whole) * sample.shape[1], shape)
    return _assembled(_fit_each(sample, survey), shape)


def _assembled(columns: Sequence[_Column], shape: tuple[int, ...], **named: Any) -> Inputs:
    kinds, exponents, offsets, low, high, blank, single, precisions = np.array(columns, np.int64).T
    inputs = Inputs(
        kinds, exponents, offsets, low, high, blank, shape, axes=usual_axes(shape), precisions=precisions, **named
    )
    ends = np.abs(inputs.readings(np.array([inputs.lowest - 1, inputs.highest + 1]))).max(axis=0)
    return replace(inputs, single=(single > 0) & (ends < MAX_SINGLE) & (exponents <= MAX_SINGLE_EXPONENT))


def _bytes_with_medians(rows: Array) -> Inputs:
    sample = np.sort(_sample(rows).T, axis=1, kind="stable")
    medians = sample[:, sample.shape[1] // 2].tolist()
    return _assembled([_Column(Kind.INTEGER, 0, 0, 0, 255, median) for median in medians], rows.shape[1:])


def _sample(rows: Array) -> Array:
    width = math.prod(rows.shape[1:])
    count = int(np.clip(_SAMPLE_CELLS // width, *_SAMPLE_ROWS))
    if len(rows) > count:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
    return rows.reshape(len(rows), width)


def _survey(rows: Array) -> _Survey:
    width = math.prod(rows.shape[1:])
    survey = _Survey(np.full(width, np.inf), np.full(width, -np.inf), *np.zeros((2, width), np.int64))
    real = np.float32 if rows.dtype == np.float32 else np.float64
    step = max(1, (1 << 20) // width)
    for start in range(0, len(rows), step):
        survey_columns(read_only(np.ascontiguousarray(rows[start : start + step], real).reshape(-1, width)), *survey)
    return survey


def _fit_each(sample: Array, survey: _Survey) -> list[_Column]:
    """The extremes join the sample, so that glitches are seen even if it missed them."""
    ordered = np.empty((sample.shape[1], len(sample) + 2))
    ordered[:, :-2], ordered[:, -2], ordered[:, -1] = sample.T, survey.least, survey.most
    ordered[np.isinf(ordered)] = np.nan
    np.clip(ordered, -1e250, 1e250, out=ordered).sort(axis=1)
    facts, gaps = np.tile([0.0, 0, 0, True, False], (len(ordered), 1)), np.full((len(ordered), _GAPS), np.inf)
    describe_columns(ordered, facts, gaps)
    # Skewed columns crowd near zero, and their codes must be fine enough to separate the values there.
    narrow_gaps = np.sort(gaps)[np.arange(len(gaps)), np.isfinite(gaps).sum(axis=1) // 8]
    columns = []
    for values, row in zip(ordered, np.column_stack([facts, narrow_gaps, *survey[2:]]).tolist(), strict=True):
        least, most, median, single, has_tail, gap, missing, fractional = row
        optional = missing >= _LEARNABLE_BLANKS
        if has_tail or most - least > gap * 2 ** (_WIDEST - 4):
            column = _fit_companded(values[~np.isnan(values)], least, most, gap, optional)
        else:
            column = _fit_numbers(least, most, median, gap, optional, fractional)
        columns.append(column._replace(single=bool(single)))
    return columns


def _fit_frame(frame: pd.DataFrame) -> Inputs:
    names = column_names(frame)
    if names is not None and len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise LutsmithError(f"two columns are called {repeated!r}; rename one")
    pieces, kinds = {}, {}
    for name, (_, cells) in zip(names or map(str, frame.columns), frame.items(), strict=True):
        with naming_column(name, "the data"):
            pieces[name] = [arrow_column(cells)]
            kinds[name] = column_kind(pieces[name])
    dates = tuple(name for name, [piece] in pieces.items() if pa.types.is_temporal(piece.type))
    if dates and (names is None or len(dates) == len(names)):
        raise LutsmithError(f"column {dates[0]!r} holds dates or times; remove it, or convert it to numbers")
    if dates:
        note(f"left out {listed(dates)}: dates or times")
    written = (pieces[name] for name, kind in kinds.items() if kind.holds == "numbers")
    decimal = decimal_mark((sample_cells(piece) for piece in written if not holds_numbers(piece[0])), "") or "."
    columns, categories, units, missing_words = [], {}, dict[int, str](), set[str]()
    for at, name in enumerate(name for name in kinds if name not in dates):
        with naming_column(name, "the data"):
            if kinds[name].holds != "numbers":
                # A pandas category was chosen on purpose, so it stays as it is spelt.
                words, chosen = as_words(pieces[name]), pa.types.is_dictionary(pieces[name][0].type)
                categories[at], column = _fit_category(words if chosen else words.unified(f"column {name!r}"))
            else:
                numbers, strays = as_numbers(pieces[name], decimal, kinds[name].unit)
                (column,) = _fit_each(_sample(numbers[:, None]), _survey(numbers[:, None]))
                units |= {at: kinds[name].unit} if kinds[name].unit else {}
                missing_words |= strays.keys()
                if strays:
                    note(f"column {name!r} holds numbers, so {listed(list(strays))} counts as a missing value")
        columns.append(column)
    return _assembled(
        columns,
        (len(columns),),
        names=names and tuple(name for name in names if name not in dates),
        categories=categories,
        ignored=dates,
        units=units,
        missing_words=tuple(sorted(missing_words)),
        decimal=decimal,
    )


def _fit_category(words: Words) -> tuple[tuple[str, ...], _Column]:
    counts = words.counts
    commonest = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))]
    names = tuple(sorted(words.texts[at] for at in commonest))
    optional = len(words.codes) - counts.sum() >= _LEARNABLE_BLANKS
    typical = next((names.index(name) for name in _READ_AS_MISSING if name in names), len(names))
    return names, _Column(Kind.CATEGORY, 0, 0, 0, len(names), len(names) + 1 if optional else typical)


def _fit_numbers(least: float, most: float, median: float, gap: float, optional: bool, fractional: float) -> _Column:
    whole = not fractional and most - least < 2**_WIDEST - 2 and max(-least, most) < MAX_OFFSET
    exponent = 0 if whole else _exponent(least, most, gap)
    first, last = math.floor(math.ldexp(least, exponent)), math.ceil(math.ldexp(most, exponent))
    # An offset is one more thing for firmware to do, so it must save a whole size of integer.
    plain, moved = integer_width(first, last + optional), integer_width(0, last - first + optional)
    offset = first if plain > _WIDEST or (not whole and moved <= 15 < plain) else 0
    typical = round(math.ldexp(min(max(median, least), most), exponent)) - offset
    ends = _code_range(first - offset, last - offset, typical, optional)
    return _Column(Kind.INTEGER if whole else Kind.REAL, exponent, offset, *ends)


def _fit_companded(ordered: Array, least: float, most: float, gap: float, optional: bool) -> _Column:
    """For values of many sizes, which evenly spaced codes could not all tell apart."""
    distinct = np.unique(ordered[(ordered >= least) & (ordered <= most)])
    marks = distinct[:: -(-len(distinct) // _GAPS)]
    gaps, sizes = np.diff(marks), np.abs(marks[1:])
    largest = max(-ordered[0], ordered[-1])
    step = max(gaps.min(initial=largest) / 16, min(gap, largest) * 2.0**-24, largest * 2.0**-800, 2.0**-MAX_EXPONENT)
    exponent = -math.floor(math.log2(step))
    # Codes keep the digits that tell near values apart.
    digits = np.log2(np.quantile(np.append(sizes / gaps, 1), 0.9)) + 4
    octaves = max(1.0, math.log2(largest) + exponent)
    precision = int(min(max(digits, _LEAST_PRECISION), MAX_PRECISION, _WIDEST - 3 - math.log2(octaves)))
    ends = np.ldexp(ordered[[0, -1, len(ordered) // 2]], exponent)
    first, last, typical = compand(ends, np.array(precision)).astype(int).tolist()
    room = 1 << precision  # an octave
    high = max(0, last) + room
    blank = high + 1 if optional else typical
    return _Column(Kind.REAL, exponent, 0, first - room if first < 0 else 0, high, blank, precision=precision)


def _code_range(first: int, last: int, typical: int, optional: bool) -> tuple[int, int, int]:
    """Low, high and blank. Codes fill their bits, so that readings past those of training still differ."""
    width = integer_width(first, last + optional)
    low, top = (-(1 << width - 1), (1 << width - 1) - 1) if first < 0 else (0, (1 << width) - 1)
    return low, top - optional, top if optional else typical


def _exponent(least: float, most: float, gap: float) -> int:
    size, span = max(-least, most), most - least
    step = min((span or size or 1.0) / _REAL_STEPS, gap / 4)
    step = max(step, span / 2 ** (_WIDEST - 2), size / 2**50, 2.0**-MAX_EXPONENT)
    return -math.floor(math.log2(step))
