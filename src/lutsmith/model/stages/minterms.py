"""The minterm stage: tables that list their tuples."""

from dataclasses import dataclass, replace

import numpy as np

from lutsmith.limits import MAX_TUPLE_SIZE
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.bank import Bank, tuples_of


@dataclass(frozen=True, eq=False)
class MintermBank(Bank):
    """Tables that list only some tuples. Table `t` owns `minterms[starts[t]:starts[t + 1]]`, in rising order.

    A listed tuple gives +1 to each class whose bit is set in its row of `entries`; if `signed`, it gives -1
    to the others. Any other tuple gives nothing.
    """

    starts: Array  # [tables + 1]
    minterms: Array  # [minterms]
    entries: Array  # [minterms, classes]
    signed: bool

    name = "minterm"

    def __post_init__(self) -> None:
        tables, pins = self._freeze_wires(MAX_TUPLE_SIZE)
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

    @property
    def table_bits(self) -> int:  # type: ignore[override]
        return self.entries.size + len(self.minterms) * self.wires.shape[1]

    def table_votes(self, table: int, pins: Array) -> Array:
        listed = slice(self.starts[table], self.starts[table + 1])
        rows, matches = np.nonzero(tuples_of(pins)[:, None] == self.minterms[listed])
        votes = np.zeros((len(pins), self.classes), np.int32)
        votes[rows] = np.where(self.entries[listed][matches], 1, -1 if self.signed else 0)
        return votes

    def constant_votes(self) -> tuple[Array, Array]:
        return np.diff(self.starts) == 0, np.zeros((len(self.wires), self.classes), np.int64)

    def listed_tuples(self) -> tuple[Array, Array]:
        return self.minterm_tables, self.minterms

    def simplified(self) -> MintermBank:
        return self if self.signed else self.keep_minterms(np.asarray(self.entries.any(axis=1)))
