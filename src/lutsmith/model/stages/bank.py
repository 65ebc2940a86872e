"""What banks of tables share. A bank is a lookup and a weighted sum, fused: from bits to votes for the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lutsmith.limits import MAX_TABLES
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.base import Stage, Values

UNWIRED = -1


@dataclass(frozen=True, eq=False)
class Bank(Stage):
    """`wires[table, pin]` names the bit on that pin, and an `UNWIRED` pin reads 0.

    A table's *tuple* is the integer whose binary digit `pin` is that bit.
    """

    wires: Array  # [tables, pins]

    takes, gives = "bits", "votes"

    def _freeze_wires(self, most_pins: int) -> tuple[int, int]:
        tables, pins = freeze(self, "wires", np.int32, None, None).shape
        require(1 <= tables <= MAX_TABLES, f"a bank has between 1 and {MAX_TABLES:,} tables")
        require(1 <= pins <= most_pins, f"a table of a {self.name} stage has between 1 and {most_pins} pins")
        return tables, pins

    def output(self, given: Values) -> Values:
        require((self.wires >= UNWIRED) & (self.wires < len(given)), "a wire leads to no bit")
        return Values(("class",), (self.classes,), *self.vote_range())

    def evaluate(self, values: Array) -> Array:
        bits, votes = np.pad(values, ((0, 0), (0, 1))), np.zeros((len(values), self.classes), np.int32)
        for table, wires in enumerate(self.wires):
            votes += self.table_votes(table, bits[:, wires])
        return votes

    @property
    def classes(self) -> int:
        raise NotImplementedError

    @property
    def reads_per_table(self) -> int:
        return 1

    def table_votes(self, table: int, pins: Array) -> Array:
        """One table's votes, `[rows, classes]`, for booleans `[rows, pins]`."""
        raise NotImplementedError

    def vote_range(self) -> tuple[Array, Array]:
        """The least and the most that all the tables can give each class."""
        raise NotImplementedError

    def constant_votes(self) -> tuple[Array, Array]:
        """Which tables always vote the same, and every table's votes for the all-zero tuple."""
        raise NotImplementedError

    def take(self, tables: Array) -> Bank:
        raise NotImplementedError

    def listed_tuples(self) -> tuple[Array, Array]:
        """The table and the tuple of each entry that has a tuple of its own."""
        return np.empty(0, np.intp), np.empty(0, np.intp)

    def with_pins_set(self, pins: Array) -> Self:
        """A bank with the same votes, given a mask of the pins that are always set."""
        return self

    def simplified(self) -> Self:
        """A bank with the same votes, and no more table content."""
        return self


def tuples_of(pins: Array) -> Array:
    """Booleans over the last axis as one uint64 each."""
    return (pins.astype(np.uint64) << np.arange(pins.shape[-1], dtype=np.uint64)).sum(axis=-1)
