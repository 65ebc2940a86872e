"""Whether a column of training data holds numbers, words or dates."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from lutsmith.columns.arrow import Column, as_strings, holds_numbers
from lutsmith.columns.cells import BOOLEANS, cell_number, is_blank, is_date, plain, shared_unit, tidy

FEW_VALUES = 20  # up to this many distinct values can be categories, however they are written

_SAMPLE = 1000


class ColumnKind(NamedTuple):
    holds: Literal["numbers", "words", "dates"]
    unit: str = ""  # written after the numbers
    boolean: bool = False


def column_kind(column: Column) -> ColumnKind:
    kind = column[0].type
    if pa.types.is_dictionary(kind):
        return ColumnKind("words")
    if pa.types.is_temporal(kind):
        return ColumnKind("dates")
    if all(map(holds_numbers, column)):
        return ColumnKind("numbers", boolean=pa.types.is_boolean(kind))
    cells = sample_cells(column)
    unit = shared_unit(cells)
    if unit and (unit == "%" or len(set(cells)) > FEW_VALUES) and _mostly_numbers(cells, unit):
        return ColumnKind("numbers", unit)
    if _mostly_numbers(cells, ""):
        return ColumnKind("numbers", boolean=bool(cells) and set(map(plain, cells)) <= set(BOOLEANS))
    return ColumnKind("dates" if sum(map(is_date, cells)) >= 0.8 * len(cells) else "words")


def sample_cells(column: Column) -> list[str]:
    """The text of cells from all over a column, without the missing ones."""
    strings = as_strings(column).drop_null()
    picked = strings.take(np.linspace(0, len(strings) - 1, min(_SAMPLE, len(strings))).astype(np.int64))
    return [tidy(cell) for cell in picked.to_pylist() if not is_blank(cell)]


def _mostly_numbers(cells: list[str], unit: str) -> bool:
    distinct = set(cells)
    words = {text for text in distinct if cell_number(text, ".", unit) is None}
    if not words:
        return True
    share = sum(text in words for text in cells) / len(cells)
    if len(distinct) <= min(12, len(cells) / 4):  # 1, 2, 3 and 4+ are categories
        return share <= 0.01
    # An instrument may say `ND`, for not detected, more often than it gives a number.
    return share <= 0.1 or (len(set(map(plain, words))) <= 3 and (share < 0.5 or len(distinct) > FEW_VALUES))
