"""What the header says about each input."""

from dataclasses import dataclass

import numpy as np

from lutsmith.lower.mcu.fields import find_runs
from lutsmith.model import Inputs, Network
from lutsmith.targets.rules import code_rule, rule_keys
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
    example_code: int
    missing: int
    categories: list[tuple[str, str]]  # word and comment, the unseen category last


def describe_columns(network: Network) -> list[Column]:
    inputs = network.inputs
    named = inputs.names is not None or len(inputs) <= _MOST_NAMED or bool(inputs.categories)
    if named:
        starts, lengths = np.arange(len(inputs)), np.ones(len(inputs), int)
    else:
        starts, lengths = find_runs(rule_keys(inputs), len(inputs))
    words = identifiers(map(inputs.name, range(len(inputs)))) if named else []
    # One pool of words for all columns, since "a b" + "c" and "a" + "b c" would be spelt alike.
    choices = {column: (*names, "unseen") for column, names in inputs.categories.items()}
    pool = iter(identifiers(f"{words[c][:20]} {name}" for c, names in choices.items() for name in names))
    typical = np.where(inputs.optional, (inputs.low.astype(np.int64) + inputs.high) // 2, inputs.blank)
    readings = inputs.readings(np.array([inputs.low, inputs.high, typical])).T.tolist()
    columns = []
    for first, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        comments = [*map(quoted, inputs.categories[first]), "any other"] if first in choices else []
        columns.append(
            Column(
                first,
                first + length - 1,
                words[first] if named else None,
                quoted(inputs.name(first)),
                ("a category" if comments else _rule(inputs, first, *readings[first][:2]))
                + ("; not read" if named and not network.is_read[first] else ""),
                f"{float(f'{min(max(readings[first][2], -1e38), 1e38):.6g}')!r}f",
                int(typical[first]),
                int(inputs.blank[first]),
                [(next(pool), comment) for comment in comments],
            )
        )
    return columns


def _rule(inputs: Inputs, column: int, least: float, most: float) -> str:
    rule = code_rule(inputs, column)
    reach = "" if rule in ("x", "round(x)") else f" (x in {least:.7g}..{most:.7g})"
    return f"{rule}, in {inputs.low[column]}..{inputs.high[column]}{reach}"
