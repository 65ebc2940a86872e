"""Banks of tables: three ways from a few bits to votes for the classes.

In every bank `wires[table, pin]` names the bit on that pin, and the table's *tuple* is the integer whose
binary digit `pin` is that bit. An `UNWIRED` pin reads 0.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lutsmith.limits import MAX_ENTRIES, MAX_HASHES, MAX_PINS, MAX_TABLES, MAX_TUPLE_SIZE
from lutsmith.model.arrays import Array, freeze, require

UNWIRED = -1

Combine = Literal["sum", "and"]


def _freeze_wires(bank: Bank, most_pins: int) -> tuple[int, int]:
    tables, pins = freeze(bank, "wires", np.int32, None, None).shape
    require(1 <= tables <= MAX_TABLES, f"a bank has between 1 and {MAX_TABLES:,} tables")
    require(1 <= pins <= most_pins, f"a table of a {type(bank).__name__} has between 1 and {most_pins} pins")
    return tables, pins


@dataclass(frozen=True, eq=False)
class LutBank:
    """Directly addressed tables with one output bit. Where `entries[table, tuple]` is set, the table adds
    `votes[table]` to the scores."""

    wires: Array  # [tables, pins]
    entries: Array  # [tables, 2**pins]
    votes: Array  # [tables, classes], small signed integers

    def __post_init__(self) -> None:
        tables, pins = _freeze_wires(self, MAX_PINS)
        freeze(self, "entries", np.bool_, tables, 1 << pins)
        freeze(self, "votes", np.int8, tables, None)

    @property
    def classes(self) -> int:
        return self.votes.shape[1]

    @property
    def owners(self) -> Array | None:
        """Each table's class, if every table gives exactly one vote to one class; otherwise `None`."""
        single = (np.count_nonzero(self.votes, axis=1) == 1) & (self.votes.max(axis=1) == 1)
        return self.votes.argmax(axis=1) if single.all() else None

    def vote_range(self) -> tuple[Array, Array]:
        return np.minimum(self.votes, 0).sum(axis=0), np.maximum(self.votes, 0).sum(axis=0)

    def take(self, tables: Array) -> LutBank:
        return LutBank(self.wires[tables], self.entries[tables], self.votes[tables])


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Hashed tables with one bit per class: Soon filters (`sum`) and Bloom filters (`and`).

    Read `k` is at the XOR of `hashes[k, pin]` over the set pins (an H3 hash). A class gets the sum, or the
    AND, of its bit in the reads.
    """

    wires: Array  # [tables, pins]
    hashes: Array  # [reads, pins]
    entries: Array  # [tables, a power of two, classes]
    combine: Combine

    def __post_init__(self) -> None:
        tables, pins = _freeze_wires(self, MAX_TUPLE_SIZE)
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
        most = len(self.wires) * (len(self.hashes) if self.combine == "sum" else 1)
        return np.zeros(self.classes, np.int64), np.full(self.classes, most)

    def take(self, tables: Array) -> FilterBank:
        return replace(self, wires=self.wires[tables], entries=self.entries[tables])


@dataclass(frozen=True, eq=False)
class MintermBank:
    """Tables that list only some tuples. Table `t` owns `minterms[starts[t]:starts[t + 1]]`, in rising order.

    A listed tuple gives +1 to each class whose bit is set in its row of `entries`; if `signed`, it gives -1
    to the others. Any other tuple gives nothing.
    """

    wires: Array  # [tables, pins]
    starts: Array  # [tables + 1]
    minterms: Array  # [minterms]
    entries: Array  # [minterms, classes]
    signed: bool

    def __post_init__(self) -> None:
        tables, pins = _freeze_wires(self, MAX_TUPLE_SIZE)
        starts = freeze(self, "starts", np.int64, tables + 1)
        minterms = freeze(self, "minterms", np.uint64, None)
        freeze(self, "entries", np.bool_, len(minterms), None)
        spans_all = starts[0] == 0 and starts[-1] == len(minterms)
        require(spans_all and (starts[:-1] <= starts[1:]).all(), "the tables do not partition the minterms")
        require(int(minterms.max(initial=0)) < 1 << pins, "a minterm is wider than its table")
        rising = (minterms[:-1] < minterms[1:]) | (np.diff(self.minterm_tables) > 0)
        require(rising, "a table's minterms must be distinct and in rising order")

    @property
    def classes(self) -> int:
        return self.entries.shape[1]

    @property
    def minterm_tables(self) -> Array:
        """The table that owns each minterm."""
        return np.repeat(np.arange(len(self.wires)), np.diff(self.starts))

    def vote_range(self) -> tuple[Array, Array]:
        most = np.full(self.classes, len(self.wires))
        return -most * self.signed, most

    def keep_minterms(self, kept: Array) -> MintermBank:
        """The bank with only the minterms that the mask `kept` marks."""
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        return replace(self, starts=starts, minterms=self.minterms[kept], entries=self.entries[kept])

    def take(self, tables: Array) -> MintermBank:
        rows = np.concatenate([np.arange(self.starts[table], self.starts[table + 1]) for table in tables])
        starts = np.concatenate([[0], np.cumsum(np.diff(self.starts)[tables])])
        return MintermBank(self.wires[tables], starts, self.minterms[rows], self.entries[rows], self.signed)


Bank = LutBank | FilterBank | MintermBank
