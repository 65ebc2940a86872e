"""What the header says about each input."""

import math
from dataclasses import dataclass

import numpy as np

from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.packing.fields import find_runs
from lutsmith.targets.text import identifiers, quoted

_MOST_NAMED = 64  # more inputs than this, if they have no names, are described in ranges


@dataclass(frozen=True)
class Column:
    first: int
    last: int
    word: str | None  # ends the names of the column's constants; a range of columns has none
    name: str
    rule: str
    example: str  # a reading in the middle of the range, as a C literal
    missing: int
    categories: list[tuple[str, str]]  # word and comment, the unseen category last


def describe_columns(inputs: Inputs) -> list[Column]:
    named = inputs.names is not None or len(inputs) <= _MOST_NAMED or bool(inputs.categories)
    if named:
        starts, lengths = np.arange(len(inputs)), np.ones(len(inputs), int)
    else:
        starts, lengths = find_runs(inputs.recipe.T, len(inputs))
    words = identifiers(map(inputs.name, range(len(inputs)))) if named else []
    # One pool of words for all columns, since "a b" + "c" and "a" + "b c" would be spelt alike.
    choices = {column: (*names, "unseen") for column, names in inputs.categories.items()}
    pool = iter(identifiers(f"{words[c][:20]} {name}" for c, names in choices.items() for name in names))
    columns = []
    for first, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        comments = [*map(quoted, inputs.categories[first]), "any other"] if first in choices else []
        columns.append(
            Column(
                first,
                first + length - 1,
                words[first] if named else None,
                quoted(inputs.name(first)),
                "a category" if comments else _rule(inputs, first),
                _example(inputs, first),
                int(inputs.blank[first]),
                [(next(pool), comment) for comment in comments],
            )
        )
    return columns


def _rule(inputs: Inputs, column: int) -> str:
    exponent, offset = int(inputs.exponents[column]), int(inputs.offsets[column])
    low, high = int(inputs.low[column]), int(inputs.high[column])
    scaled = f"round(x * 2^{exponent})" if exponent else "round(x)" if inputs.kinds[column] == Kind.REAL else "x"
    rule = scaled + (f" {'-' if offset > 0 else '+'} {abs(offset)}" if offset else "") + f", in {low}..{high}"
    if not exponent and not offset:
        return rule
    return f"{rule} (x in {_reading(inputs, column, low):.7g}..{_reading(inputs, column, high):.7g})"


def _reading(inputs: Inputs, column: int, code: int) -> float:
    return math.ldexp(code + int(inputs.offsets[column]), -int(inputs.exponents[column]))


def _example(inputs: Inputs, column: int) -> str:
    middle = (int(inputs.low[column]) + int(inputs.high[column])) // 2
    reading = _reading(inputs, column, middle if inputs.optional[column] else int(inputs.blank[column]))
    return f"{float(f'{min(max(reading, -1e38), 1e38):.6g}')!r}f"
