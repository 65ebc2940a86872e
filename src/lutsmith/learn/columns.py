"""Choosing how each column becomes an integer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lutsmith.errors import LutsmithError
from lutsmith.kernels.compile import read_only
from lutsmith.kernels.rows import survey_columns
from lutsmith.kernels.sorted_columns import describe_columns
from lutsmith.limits import MAX_CATEGORIES
from lutsmith.model.arrays import Array, integer_width
from lutsmith.model.convert import as_floats, category_text, column_names, is_frame
from lutsmith.model.inputs import MAX_EXPONENT, MAX_OFFSET, Inputs, Kind

_SAMPLE_CELLS = 1 << 22
_SAMPLE_ROWS = (2_000, 100_000)
_LEARNABLE_BLANKS = 3  # fewer missing values than this teach nothing, so they become a typical value
_GAPS = 64
_REAL_STEPS = 1 << 12  # at least this many codes across a real column
_WIDEST = 31


class _Column(NamedTuple):
    kind: Kind
    exponent: int
    offset: int
    low: int
    high: int
    blank: int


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
    kinds, exponents, offsets, low, high, blank = np.array(columns, np.int64).T
    return Inputs(kinds, exponents, offsets, low, high, blank, shape, **named)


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
    facts, gaps = np.zeros((len(ordered), 3)), np.full((len(ordered), _GAPS), np.inf)
    describe_columns(ordered, facts, gaps)
    # Skewed columns crowd near zero, and their codes must be fine enough to separate the values there.
    narrow_gaps = np.sort(gaps)[np.arange(len(gaps)), np.isfinite(gaps).sum(axis=1) // 8]
    columns = np.column_stack([facts, narrow_gaps, survey.missing, survey.fractional])
    return [_fit_numbers(*column) for column in columns.tolist()]


def _fit_frame(frame: pd.DataFrame) -> Inputs:
    names = column_names(frame)
    if names is not None and len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise LutsmithError(f"two columns are called {repeated!r}; rename one")
    columns, categories = [], {}
    for index, (name, cells) in enumerate(frame.items()):
        numbers = _numbers_or_none(str(name), cells)
        if numbers is None:
            categories[index], column = _fit_category(cells)
        else:
            (column,) = _fit_each(_sample(numbers[:, None]), _survey(numbers[:, None]))
        columns.append(column)
    return _assembled(columns, (len(columns),), names=names, categories=categories)


def _numbers_or_none(name: str, cells: pd.Series) -> Array | None:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    try:
        return as_floats(name, cells)
    except LutsmithError:
        if cells.dtype.kind in "cmM":
            raise
        return None


def _fit_category(cells: pd.Series) -> tuple[tuple[str, ...], _Column]:
    counts = cells.value_counts()
    counts = counts[counts > 0]
    counts = counts.groupby(np.array([category_text(value) for value in counts.index], object)).sum()
    names = tuple(sorted(counts.sort_values(ascending=False, kind="stable").index[:MAX_CATEGORIES]))
    optional = len(cells) - counts.sum() >= _LEARNABLE_BLANKS
    return names, _Column(Kind.CATEGORY, 0, 0, 0, len(names), len(names) + int(optional))


def _fit_numbers(least: float, most: float, median: float, gap: float, missing: float, fractional: float) -> _Column:
    whole = not fractional and most - least < 2**_WIDEST - 2 and max(-least, most) < MAX_OFFSET
    exponent = 0 if whole else _exponent(least, most, gap)
    first, last = math.floor(math.ldexp(least, exponent)), math.ceil(math.ldexp(most, exponent))
    optional = int(missing >= _LEARNABLE_BLANKS)
    # An offset is one more thing for firmware to do, so it must save a whole size of integer.
    plain, moved = integer_width(first, last + optional), integer_width(0, last - first + optional)
    offset = first if plain > _WIDEST or (not whole and moved <= 15 < plain) else 0
    width, signed = (moved, False) if offset else (plain, first < 0)
    low, top = (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
    typical = round(math.ldexp(min(max(median, least), most), exponent)) - offset
    kind = Kind.INTEGER if whole else Kind.REAL
    return _Column(kind, exponent, offset, low, top - optional, top if optional else typical)


def _exponent(least: float, most: float, gap: float) -> int:
    size, span = max(-least, most), most - least
    step = min((span or size or 1.0) / _REAL_STEPS, gap / 4)
    step = max(step, span / 2 ** (_WIDEST - 2), size / 2**50, 2.0**-MAX_EXPONENT)
    return -math.floor(math.log2(step))
