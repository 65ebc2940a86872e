"""The bytes of sliding tables and their biases, which are the same whatever makes their bits."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from lutsmith.lower.mcu.fields import Number, Pieces, packed_fields, whole_bytes
from lutsmith.model import Array, SlidingTables
from lutsmith.model.stages.sliding_tables import SHIFT_BITS, VOTE_BITS


@dataclass(frozen=True)
class SlidingLayout:
    """A table's record is a byte of its pins, shift and whether it stops early; its `pin`s, `start` and any `stop`;
    and its votes."""

    tables: SlidingTables
    bias_values: Array
    positions: int  # in a window

    input_type, score_type = np.dtype(np.int16), np.dtype(np.int32)
    stack: ClassVar[int]  # bytes in the deepest frames on any chip
    timed_on: ClassVar[str]  # the core whose `step_instructions` are estimated

    @property
    def bits_size(self) -> int:
        """Bytes of all that makes the bits."""
        raise NotImplementedError

    @property
    def ram(self) -> int:
        """A bound for any chip."""
        raise NotImplementedError

    @property
    def step_instructions(self) -> float:
        """An estimate for the average time step."""
        raise NotImplementedError

    def pieces(self) -> Pieces:
        raise NotImplementedError

    @property
    def stops_early(self) -> Array:
        return self.tables.spans[:, 1] < self.positions

    @property
    def _values(self) -> dict[str, Array]:
        tables, (starts, stops) = self.tables, self.tables.spans.T
        return {"pin": tables.packed_pins()[tables.is_wired], "start": starts, "stop": stops, "bias": self.bias_values}

    @cached_property
    def fields(self) -> dict[str, Number]:
        return {name: Number.holding(values) for name, values in self._values.items()}

    def _stored(self, name: str) -> Array:
        return self.fields[name].stored(self._values[name])

    @cached_property
    def bias_data(self) -> bytes:
        return self._stored("bias").tobytes()

    @cached_property
    def table_data(self) -> bytes:
        tables, pin, stops_early = self.tables, self.fields["pin"], self.stops_early
        first = tables.is_wired.sum(axis=1) << SHIFT_BITS + 1 | stops_early << SHIFT_BITS | tables.shifts
        parts: list[tuple[Array, Array | bool]] = [
            (first[:, None].astype(np.uint8), True),
            (pin.stored(tables.packed_pins()).reshape(len(first), -1), tables.is_wired.repeat(pin.size, axis=1)),
            (self._stored("start"), True),
            (self._stored("stop"), stops_early[:, None]),
            (packed_fields(tables.votes.astype(np.int64) + (1 << VOTE_BITS - 1), VOTE_BITS), True),
        ]
        is_stored = np.hstack([np.broadcast_to(stored, part.shape) for part, stored in parts])
        return np.hstack([part for part, _ in parts])[is_stored].tobytes()

    @property
    def size(self) -> int:
        return len(self.bias_data) + self.bits_size + len(self.table_data)

    @property
    def breakdown(self) -> dict[str, int]:
        tables = len(self.bias_data) + len(self.tables.wires) * (1 + whole_bytes(VOTE_BITS * self.tables.classes))
        return {"tables": tables, "wires": self.size - self.bits_size - tables, "thresholds": self.bits_size}
