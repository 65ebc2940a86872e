"""The filter stage: hashed tables."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lutsmith.limits import MAX_ENTRIES, MAX_HASHES, MAX_TUPLE_SIZE
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.bank import UNWIRED, Bank

Combine = Literal["sum", "and"]


@dataclass(frozen=True, eq=False)
class FilterBank(Bank):
    """Hashed tables with one bit per class: Soon filters (`sum`) and Bloom filters (`and`).

    Read `k` is at the XOR of `hashes[k, pin]` over the set pins (an H3 hash). A class gets the sum, or the
    AND, of its bit in the reads.
    """

    hashes: Array  # [reads, pins]
    entries: Array  # [tables, a power of two, classes]
    combine: Combine

    name = "filter"

    def __post_init__(self) -> None:
        tables, pins = self._freeze_wires(MAX_TUPLE_SIZE)
        hashes = freeze(self, "hashes", np.int32, None, pins)
        length = freeze(self, "entries", np.bool_, tables, None, None).shape[1]
        require(length.bit_count() == 1, "a filter's length must be a power of two")
        require(2 <= length <= MAX_ENTRIES, f"a filter has between 2 and {MAX_ENTRIES:,} entries")
        require(1 <= len(hashes) <= MAX_HASHES, f"a filter has between 1 and {MAX_HASHES} hashes")
        require((hashes >= 0) & (hashes < length), "a hash points outside its filter")
        require(self.combine in ("sum", "and"), "a filter's reads combine by 'sum' or 'and'")

    @property
    def classes(self) -> int:
        return self.entries.shape[2]

    def vote_range(self) -> tuple[Array, Array]:
        return np.zeros(self.classes, np.int64), np.full(self.classes, len(self.wires) * self._greatest_vote)

    def take(self, tables: Array) -> FilterBank:
        return replace(self, wires=self.wires[tables], entries=self.entries[tables])

    @property
    def reads_per_table(self) -> int:
        return len(self.hashes)

    @property
    def table_bits(self) -> int:  # type: ignore[override]
        return self.entries.size

    @property
    def _greatest_vote(self) -> int:
        return len(self.hashes) if self.combine == "sum" else 1

    def table_votes(self, table: int, pins: Array) -> Array:
        reads = self.entries[table, np.bitwise_xor.reduce(pins[:, None, :] * self.hashes, axis=2)]
        return reads.sum(axis=1) if self.combine == "sum" else reads.all(axis=1)

    def constant_votes(self) -> tuple[Array, Array]:
        uniform = (self.entries == self.entries[:, :1]).all(axis=(1, 2))
        return uniform | (self.wires == UNWIRED).all(axis=1), self.entries[:, 0] * self._greatest_vote
