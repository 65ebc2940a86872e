"""The conversion of readings to codes, as a record for each column that the model reads."""

from dataclasses import dataclass

import numpy as np

from lutsmith.lower.mcu.fields import Number, bytes_for
from lutsmith.model import Array, Inputs, Kind
from lutsmith.model.inputs import MAX_SINGLE, MAX_SINGLE_EXPONENT

_SEARCH_CODE_BYTES = 64


@dataclass(frozen=True)
class Conversion:
    """`data` holds `records` records, each of its `key` and then its `fields`. A field that all share takes no bytes.

    With a key, which is the column's number, only the columns that are read have a record, and it is searched for.
    """

    columns: int
    records: int
    key: Number | None
    fields: dict[str, Number]
    data: bytes
    word: int  # bits of arithmetic that leave room for every reading in range, and for rounding it
    extreme: bool  # whether a float's subnormal numbers or its largest ones have codes of their own
    single: bool | bytes  # whether wider readings are first rounded to floats: for all columns, or a bit for each

    @property
    def record(self) -> int:
        return len(self.data) // self.records


def pack_conversion(inputs: Inputs, is_read: Array | None = None) -> Conversion:
    """A column that is not read gets whichever record costs nothing."""
    read = np.arange(len(inputs)) if is_read is None else np.flatnonzero(is_read)
    read = read if len(read) else np.zeros(1, np.intp)
    values = {"blank": inputs.blank}
    if inputs.is_scaled:
        values |= {"centre": inputs.centres.view(np.uint32), "gain": inputs.gains.view(np.uint32)}
    values["exponent"] = inputs.exponents
    if inputs.precisions[read].any():
        values["precision"] = inputs.precisions
    values |= {"offset": inputs.offsets, "low": inputs.low, "high": inputs.high}
    if (inputs.kinds[read] == Kind.CATEGORY).any():
        # A number that stands for no category is an unseen one, whichever side of the list it is on.
        values["below"] = np.where(inputs.kinds == Kind.CATEGORY, inputs.high, inputs.low)
    fields = {name: Number.holding(column[read]) for name, column in values.items()}
    size, key = sum(number.size for number in fields.values()), Number(bytes_for(len(inputs) - 1))
    is_sparse = len(read) * (size + key.size) + _SEARCH_CODE_BYTES < len(inputs) * size
    listed = read if is_sparse else read[np.searchsorted(read, np.arange(len(inputs))).clip(max=len(read) - 1)]
    parts = [key.stored(read)] * is_sparse + [fields[name].stored(column[listed]) for name, column in values.items()]
    reach = np.abs(inputs.offsets) + np.maximum(-inputs.lowest, inputs.highest) + 2
    ends = np.abs(inputs.unscaled_readings(np.array([inputs.lowest - 1, inputs.highest + 1])))
    single = inputs.single[read]
    return Conversion(
        columns=len(inputs),
        records=len(listed),
        key=key if is_sparse else None,
        fields=fields,
        data=np.hstack(parts).tobytes(),
        word=32 if reach[read].max() < 2**29 else 64,
        extreme=bool(ends[:, read].max() >= MAX_SINGLE or inputs.exponents[read].max() > MAX_SINGLE_EXPONENT),
        single=bool(single[0]) if np.ptp(single * 1) == 0 else np.packbits(inputs.single, bitorder="little").tobytes(),
    )
