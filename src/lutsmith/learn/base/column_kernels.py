"""Facts about columns. Data can have tens of thousands of them, so these are not Python loops."""

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel

_OUTLIER_GAP = 64  # a few values this many times further out than all the rest are taken for glitches
_GLITCHES = 4  # rows, counting the column's extreme twice
_FINEST_SPLIT = 512


@kernel
def survey_columns(values: Array, least: Array, most: Array, missing: Array, fractional: Array) -> None:
    """Update each column's finite extremes, and its counts of NaNs and of values that are not whole."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            finite = abs(value) < np.inf
            least[column] = value if finite & (value < least[column]) else least[column]
            most[column] = value if finite & (value > most[column]) else most[column]
            missing[column] += value != value
            fractional[column] += finite & (value != np.floor(value))


@inline
def _upper_end(distinct: Array, count: int, sign: int) -> float:
    """The greatest of `sign * distinct[:count]` worth telling apart. Glitches are left to saturate, above the rest."""
    top, few = count - 1 if sign > 0 else 0, max(1, count // 100)
    if count >= 3:
        bottom = sign * distinct[count - 1 - top + sign * (few if count > 4 else 0)]
        for below in range(few, 0, -1):
            value = sign * distinct[top - sign * below]
            if sign * distinct[top - sign * (below - 1)] - bottom > _OUTLIER_GAP * (value - bottom):
                return value + (value - bottom)
    return sign * distinct[top]


@inline
def _floats_suffice(distinct: Array, count: int) -> bool:
    """Whether nearly all of some evenly spaced values, as close as thresholds could be, stay apart as float32."""
    step = (count + _FINEST_SPLIT - 1) // _FINEST_SPLIT
    merged = 0
    for index in range(step, count, step):
        merged += np.float32(distinct[index]) == np.float32(distinct[index - step])
    return 20 * merged <= count // step


@inline
def _has_tail(ordered: Array, least: float, most: float) -> bool:
    """A failed sensor gives one value, however often. Several, in more than a few rows, are a rare state."""
    below = above = 0
    for value in ordered:
        below, above = below + (value < least), above + (value > most)
    return (below > _GLITCHES and ordered[0] < ordered[below - 1]) or (
        above > _GLITCHES and ordered[-1] > ordered[-above]
    )


@kernel
def describe_columns(ordered: Array, facts: Array, gaps: Array) -> None:
    """For each row of `ordered`, whose NaNs come last: the least and greatest ordinary value, the median, whether
    floats tell its values apart, and whether the values past the ordinary ones are too many to be glitches.

    `gaps` gets the distances between evenly spaced distinct values, as many as there are.
    """
    distinct = np.empty(ordered.shape[1])
    for column in range(len(ordered)):
        count = present = 0
        for value in ordered[column]:
            present += value == value
            if value == value and (count == 0 or value > distinct[count - 1]):
                distinct[count] = value
                count += 1
        if count == 0:
            continue
        least, most = -_upper_end(distinct, count, -1), _upper_end(distinct, count, 1)
        facts[column, 0], facts[column, 1], facts[column, 2] = least, most, ordered[column, present // 2]
        facts[column, 3] = _floats_suffice(distinct, count)
        facts[column, 4] = _has_tail(ordered[column, :present], least, most)
        first, stop = 0, count
        while first < count - 1 and distinct[first] < least:
            first += 1
        while stop > first + 1 and distinct[stop - 1] > most:
            stop -= 1
        step = (stop - first + gaps.shape[1] - 1) // gaps.shape[1]
        for index in range((stop - first - 1) // step):
            gaps[column, index] = distinct[first + (index + 1) * step] - distinct[first + index * step]


@inline
def _roundest(below: int, above: int) -> int:
    """The integer in `below + 1 .. above` with the most trailing zeros."""
    if below < 0 <= above:
        return 0
    zeros = 0
    while above >> (zeros + 1) << (zeros + 1) > below:
        zeros += 1
    return above >> zeros << zeros


@kernel
def cut_columns(ordered: Array, highs: Array, cuts: Array, found: Array) -> None:
    """Thresholds `cuts[row, :found[row]]` that split the values up to `highs[row]` in each row of `ordered`.

    Each is as round in binary as its place allows, since round thresholds need fewer gates, and keeps away from
    the values on both sides, which is safest for values not yet seen.
    """
    levels = cuts.shape[1]
    distinct, shares = np.empty(ordered.shape[1], np.int64), np.empty(ordered.shape[1], np.int64)
    for column in range(len(ordered)):
        count = total = run = 0
        for value in ordered[column]:
            if value > highs[column]:
                break
            if count == 0 or value > distinct[count - 1]:
                distinct[count], count, run = value, count + 1, 0
            # No value counts for more than one level, or a column that is mostly zero would get few thresholds.
            run += 1
            total += run <= max(1, ordered.shape[1] // levels)
            shares[count - 1] = total
        found[column] = first = last = 0
        for level in range(min(levels, count - 1)):
            if count <= levels + 1:
                first = last = level
            else:
                while shares[first] * levels < level * shares[count - 2]:
                    first += 1
                while shares[last] * levels < (level + 1) * shares[count - 2]:
                    last += 1
            below, above = distinct[first], distinct[last + 1]
            cut = _roundest(below + (distinct[first + 1] - below) // 4, above - (above - distinct[last]) // 4)
            if found[column] == 0 or cut > cuts[column, found[column] - 1]:
                cuts[column, found[column]] = cut
                found[column] += 1
