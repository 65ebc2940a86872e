"""The conversion of readings to codes, as a record for each column."""

from dataclasses import dataclass

import numpy as np

from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.packing.fields import Number


@dataclass(frozen=True)
class Recipes:
    """`data` holds each column's `fields` in order. A field that all columns share takes no bytes."""

    columns: int
    fields: dict[str, Number]
    data: bytes
    blank: Number
    blank_data: bytes
    word: int  # bits of arithmetic that leave room for every reading in range, and for rounding it

    @property
    def record(self) -> int:
        return len(self.data) // self.columns


def pack_recipes(inputs: Inputs) -> Recipes:
    values = {"exponent": inputs.exponents, "offset": inputs.offsets, "low": inputs.low, "high": inputs.high}
    if inputs.categories:
        # A number that stands for no category is an unseen one, whichever side of the list it is on.
        values["below"] = np.where(inputs.kinds == Kind.CATEGORY, inputs.high, inputs.low)
    fields = {name: Number.holding(column) for name, column in values.items()}
    data = np.hstack([fields[name].stored(column) for name, column in values.items()]).tobytes()
    reach = np.abs(inputs.offsets) + np.maximum(-inputs.lowest, inputs.highest) + 2
    narrow = (np.log2(reach) + np.maximum(0, -inputs.exponents) < 30).all()
    blank = Number.holding(inputs.blank)
    return Recipes(len(inputs), fields, data, blank, blank.stored(inputs.blank).tobytes(), 32 if narrow else 64)
