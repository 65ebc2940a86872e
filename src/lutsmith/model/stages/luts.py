"""The lut stage: directly addressed tables."""

from dataclasses import dataclass, replace

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.model.arrays import Array, freeze
from lutsmith.model.stages.bank import UNWIRED, Bank, tuples_of


@dataclass(frozen=True, eq=False)
class LutBank(Bank):
    """Directly addressed tables with one output bit. Where `entries[table, tuple]` is set, the table adds
    `votes[table]` to the scores."""

    entries: Array  # [tables, 2**pins]
    votes: Array  # [tables, classes], small signed integers

    name = "lut"

    def __post_init__(self) -> None:
        tables, pins = self._freeze_wires(MAX_PINS)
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

    @property
    def table_bits(self) -> int:  # type: ignore[override]
        """The entries, and a field for each class's vote unless the tables can be listed by class."""
        voted = self.votes[:, self.votes.any(axis=0) & (self.owners is None)].astype(np.int64)
        return self.entries.size + (voted.size and voted.size * int(np.ptp(voted)).bit_length())

    def table_votes(self, table: int, pins: Array) -> Array:
        return self.entries[table, tuples_of(pins), None] * self.votes[table]

    def constant_votes(self) -> tuple[Array, Array]:
        uniform = (self.entries == self.entries[:, :1]).all(axis=1)
        return uniform | ~self.votes.any(axis=1), self.entries[:, :1] * self.votes

    def listed_tuples(self) -> tuple[Array, Array]:
        return np.divmod(np.arange(self.entries.size), self.entries.shape[1])

    def with_pins_set(self, pins: Array) -> LutBank:
        addresses = np.arange(self.entries.shape[1], dtype=np.uint64) | tuples_of(pins)[:, None]
        return LutBank(np.where(pins, UNWIRED, self.wires), np.take_along_axis(self.entries, addresses, 1), self.votes)

    def simplified(self) -> LutBank:
        return self._with_needed_pins()._merged()

    def _with_needed_pins(self) -> LutBank:
        """Each table gets only the distinct bits that it depends on, in rising order."""
        bank = self._moved_to(_distinct_wires(self.wires))
        flipped = np.arange(bank.entries.shape[1]) ^ 1 << np.arange(bank.wires.shape[1])[:, None]
        matters = (bank.entries[:, None] != bank.entries[:, flipped]).any(axis=2)
        return bank._moved_to(_distinct_wires(np.where(matters, bank.wires, UNWIRED)))

    def _moved_to(self, wires: Array) -> LutBank:
        """The same tables on other wires. An old pin reads the new pin that has its bit, or 0 if none has."""
        carries = (wires[:, :, None] == self.wires[:, None, :]) & (wires != UNWIRED)[:, :, None]
        new_pins = np.arange(1 << wires.shape[1])[:, None] >> np.arange(wires.shape[1]) & 1
        old_addresses = tuples_of(carries).astype(np.intp) @ new_pins.T
        return LutBank(wires, np.take_along_axis(self.entries, old_addresses, axis=1), self.votes)

    def _merged(self) -> LutBank:
        """Identical tables add up their votes, where that makes the bank smaller."""
        tables = np.column_stack([self.wires, self.entries])
        _, first, group = np.unique(tables, axis=0, return_index=True, return_inverse=True)
        votes = np.zeros(self.votes.shape, np.int64)
        np.add.at(votes, first[group.ravel()], self.votes)
        if np.abs(votes).max() > np.iinfo(np.int8).max:
            return self
        merged = replace(self, votes=votes).take(np.sort(first))
        return merged if merged.table_bits < self.table_bits else self


def _distinct_wires(wires: Array) -> Array:
    last = np.iinfo(np.int32).max
    ordered = np.sort(np.where(wires == UNWIRED, last, wires), axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = last
    ordered.sort(axis=1)
    pins = max(1, int((ordered != last).sum(axis=1).max()))
    return np.where(ordered == last, UNWIRED, ordered)[:, :pins]
