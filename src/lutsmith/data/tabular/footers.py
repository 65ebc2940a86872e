"""Rows of sums or means under the data. They are known by their arithmetic, whatever their heading."""

from collections.abc import Sequence

import numpy as np

from lutsmith.columns.arrow import Column, as_numbers
from lutsmith.errors import LutsmithError
from lutsmith.model import Array

_MOST_FOOTERS = 4
_FEWEST_ROWS = 5
_MOST_COLUMNS = 16
_CHANCE = 1e-4  # that a row of data would pass for a footer


def footer_rows(columns: Sequence[Column], decimal: str | None) -> int:
    """How many of the last rows are the first footer, or lie under it."""
    rows = sum(map(len, columns[0]))
    chances = np.ones((_MOST_FOOTERS, 2))  # of each row under test, as a sum and as a mean
    misses = np.zeros((_MOST_FOOTERS, 2), int)
    for column in columns[:: -(-len(columns) // _MOST_COLUMNS)] if rows > _FEWEST_ROWS + _MOST_FOOTERS else ():
        try:
            if np.isnan(as_numbers([column[-1][-2 * _MOST_FOOTERS :]], decimal)[0]).all():
                continue
            values = as_numbers(column, decimal)[0]
        except LutsmithError:
            continue
        for back in np.flatnonzero(np.isfinite(values[: -_MOST_FOOTERS - 1 : -1])):
            above = values[: -back - 1]
            if len(above := above[np.isfinite(above)]) >= _FEWEST_ROWS:
                found = np.array(_chances(above, values[-back - 1]))
                chances[back] *= np.where(np.isnan(found), 1, found)
                misses[back] += np.isnan(found)
        if misses.min() > 1:
            break
    # One cell may be something else, such as a count of the rows.
    is_footer = (chances < np.choose(misses.clip(max=2), [_CHANCE, _CHANCE**2, 0])).any(axis=1)
    return int(np.flatnonzero(is_footer).max(initial=-1)) + 1


def _chances(above: Array, value: float) -> tuple[float, float]:
    """How often a row of data would match the sum, and the mean, as closely. NaN if the value does not."""
    digits = next((places for places in range(9) if round(value, places) == value), 9)
    tolerance = 0.51 * 10.0**-digits + 1e-9 * abs(value)
    reach = np.ptp(above)
    is_outside = not above.min() - reach <= value <= above.max() + reach
    near = np.count_nonzero(np.abs(above - value) <= tolerance)
    density = near / len(above) if near else min(1 / len(above), 2 * tolerance / (reach or 1))
    chance = _CHANCE / 10 if is_outside else density
    return tuple(chance if abs(each - value) <= tolerance else np.nan for each in (above.sum(), above.mean()))  # type: ignore[return-value]
