"""Rows that repeat another's values: whole copies, and windows that overlap."""

import math
from functools import lru_cache

import numpy as np

from lutsmith.jit.compile import Array, kernel, read_only
from lutsmith.splits.folds import numbered

_CHUNK_CELLS = 1 << 15
_SAMPLE_CELLS = 1 << 20
_CROWDED = 0.25  # other rows that would equal a row by chance, if its columns were independent
_COMMON_SHARE, _COMMON_TIMES, _FEW_STATES = 0.02, 8, 3
_FEW_LEVELS = 32
_SHORTEST_OVERLAP = 8
_PROBES = 24


def fingerprints(rows: Array, dtype: np.dtype | None = None) -> Array:
    """A uint64 for each row, equal for rows that are equal as `dtype`, which is their own by default.

    It reads a piece at a time, since they may be larger than memory.
    """
    width, dtype = math.prod(rows.shape[1:]), rows.dtype if dtype is None else dtype
    is_codes = dtype in (np.uint8, np.int16, np.int32)
    real = np.float32 if dtype == np.float32 else np.float64
    multipliers = _multipliers(2 * width)
    prints, step = np.empty(len(rows), np.uint64), max(1, _CHUNK_CELLS // width)
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step].reshape(-1, width)
        with np.errstate(invalid="ignore", over="ignore"):
            chunk = chunk.astype(dtype, copy=False)
        if not is_codes:  # adding zero makes the two zeros one
            chunk = np.where(np.isnan(chunk), np.nan, np.add(chunk, 0.0, dtype=real))
            chunk = np.ascontiguousarray(chunk).view(np.int32)
        prints[start : start + step] = fingerprint_rows(read_only(np.ascontiguousarray(chunk)), multipliers)
    return prints


@lru_cache(4)
def _multipliers(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def copy_numbers(rows: Array, classes: Array, prints: Array) -> Array | None:
    """A number for each row, shared with its copies, or `None` if no row has a copy."""
    if np.diff(np.sort(prints)).all() or (alone := recurs_anyway(rows, classes, prints)).all():
        return None
    numbers = numbered(prints)
    numbers = numbered(np.where(alone, -1 - np.arange(len(rows)), numbers))
    return None if numbers.max() + 1 == len(rows) else numbers


def recurs_anyway(rows: Array, classes: Array, prints: Array) -> Array:
    """For each row, whether new data will have its like too, so that a row equal to it is no copy.

    That holds for all if the columns have few values, and for a common state, such as every sensor at rest.
    """
    _, first, kinds, counts = np.unique(prints, return_index=True, return_inverse=True, return_counts=True)
    if _is_crowded(rows, first):
        return np.ones(len(rows), bool)
    is_common = counts >= max(_COMMON_TIMES, _COMMON_SHARE * len(rows))
    for label in np.unique(classes[first[is_common]]):
        own = classes[first] == label
        # Where a class was oversampled, all its rows repeat about equally often.
        is_common[own] &= (counts[own] >= _COMMON_TIMES * np.median(counts[own])) | (own.sum() <= _FEW_STATES)
    return is_common[kinds]


def _is_crowded(rows: Array, distinct: Array) -> bool:
    """Whether rows often agree by chance. `distinct` has the index of one of each kind of row."""
    count = max(200, _SAMPLE_CELLS // math.prod(rows.shape[1:]))
    sample = rows[np.sort(distinct[:: -(-len(distinct) // count)])]
    expected = float(len(distinct))
    for column in sample.reshape(len(sample), -1).T:
        values, counts = np.unique(column.astype(np.float64), return_counts=True)
        expected *= ((counts / len(column)) ** 2).sum()
        if len(values := values[np.isfinite(values)]) > _FEW_LEVELS:
            expected *= len(values) / (np.ptp(values) / np.diff(values).min() + 1)  # the share of levels in use
        if expected < _CROWDED:
            return False
    return True


def overlaps(rows: Array) -> tuple[Array, Array]:
    """Pairs of rows, in any order, of which the second starts with what the first ends with."""
    shapes = [rows] if rows.ndim != 3 else [rows, rows.swapaxes(1, 2)]  # time may be either axis
    for windows in shapes:
        if hop := _hop(windows):
            ends, starts = fingerprints(windows[:, hop:]), fingerprints(windows[:, :-hop])
            numbers = numbered(np.concatenate([starts, ends]))
            # A stretch that many windows share, such as silence, links nothing.
            starter = np.full(len(numbers), -1)
            starter[numbers[: len(rows)]] = np.arange(len(rows))
            later = np.where(np.bincount(numbers) == 2, starter[: numbers.max() + 1], -1)[numbers[len(rows) :]]
            return np.flatnonzero(later >= 0), later[later >= 0]
    return np.empty(0, np.intp), np.empty(0, np.intp)


def _hop(windows: Array) -> int:
    """The least shift at which many rows go on in another, or 0 if there is none."""
    length, channels = windows.shape[1], math.prod(windows.shape[2:])
    head = -(-_SHORTEST_OVERLAP // channels)
    if length < 2 * head or len(windows) < 2 * _PROBES:
        return 0
    heads = fingerprints(windows[:, :head])
    order = np.argsort(heads)
    hops = np.arange(1, min(length - head, length - length // 8) + 1)
    found = np.zeros(length, np.int64)
    for window in windows[np.sort(order[:: len(windows) // _PROBES])]:
        pieces = fingerprints(window[hops[:, None] + np.arange(head)])
        first, last = (np.searchsorted(heads, pieces, side, order) for side in ("left", "right"))
        for at in np.flatnonzero(last - first == 1)[:_PROBES]:
            hop, other = hops[at], windows[order[first[at]]]
            if np.array_equal(window[hop:], other[:-hop], equal_nan=True) and len(np.unique(window[hop:])) > 3:
                found[hop] += 1
                break
    return int(found.argmax()) if 4 * found.max() >= _PROBES else 0


@kernel
def fingerprint_rows(codes: Array, multipliers: Array) -> Array:
    """A uint64 for each row, equal for equal rows."""
    prints = np.empty(len(codes), np.uint64)
    for row in range(len(codes)):
        total = np.uint64(0)
        for column in range(codes.shape[1]):
            total += np.uint64(np.uint32(codes[row, column])) * multipliers[column]
        total = (total ^ total >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        prints[row] = total ^ total >> np.uint64(29)
    return prints
