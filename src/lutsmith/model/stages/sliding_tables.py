"""The sliding stage: tables that are applied at every position of a span, and vote by how often they say 1."""

from dataclasses import dataclass

import numpy as np

from lutsmith.limits import MAX_TABLES
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.bank import UNWIRED
from lutsmith.model.stages.base import Stage, Values

PINS = 3
MAX_DELAY = 31  # so that a pin reads from two words of a bit's history
VOTE_BITS, SHIFT_BITS = 4, 3
VOTE_RANGE = (-8, 7)
LOG_BITS = 5  # after the point


def log_count(counts: Array) -> Array:
    """`32 * log2(1 + count)`, drawn straight between the powers of two, and rounded down."""
    numbers = np.asarray(counts, np.int64) + 1
    octaves = np.frexp(numbers)[1].astype(np.int64) - 1
    return ((octaves - 1) << LOG_BITS) + (numbers << LOG_BITS >> octaves)


@dataclass(frozen=True, eq=False)
class SlidingTables(Stage):
    """A pin reads the bit `wires[table, pin]` as it was `delays[table, pin]` positions before.

    A table has one entry set: it says 1 where every wired pin equals its `pattern`. Its *count* is of the positions
    from `spans[table, 0]` up to `spans[table, 1]` at which it does. It adds `votes[table] * log_count(count)`, shifted
    left by `shifts[table]`, to the scores.
    """

    wires: Array  # [tables, pins]; unwired pins come last
    delays: Array  # [tables, pins]
    patterns: Array  # [tables, pins]
    spans: Array  # [tables, 2]
    votes: Array  # [tables, classes]
    shifts: Array  # [tables]

    name, takes, gives = "sliding", "bits", "votes"

    def __post_init__(self) -> None:
        tables, pins = freeze(self, "wires", np.int32, None, PINS).shape
        require(1 <= tables <= MAX_TABLES, f"a bank has between 1 and {MAX_TABLES:,} tables")
        require(freeze(self, "delays", np.uint8, tables, pins) <= MAX_DELAY, f"a delay is at most {MAX_DELAY}")
        require(freeze(self, "shifts", np.uint8, tables) < 1 << SHIFT_BITS, "a table's votes are shifted too far")
        freeze(self, "patterns", np.bool_, tables, pins)
        freeze(self, "spans", np.int32, tables, 2)
        votes = freeze(self, "votes", np.int8, tables, None)
        require((votes >= VOTE_RANGE[0]) & (votes <= VOTE_RANGE[1]), f"a sliding table's vote has {VOTE_BITS} bits")
        require(self.is_wired[:, 0].all() and (self.is_wired[:, :-1] >= self.is_wired[:, 1:]), "a pin is unwired")

    @property
    def is_wired(self) -> Array:
        return self.wires != UNWIRED

    @property
    def classes(self) -> int:
        return self.votes.shape[1]

    @property
    def weights(self) -> Array:
        """The votes, shifted."""
        return self.votes.astype(np.int32) << self.shifts[:, None]

    @property
    def table_bits(self) -> int:  # type: ignore[override]
        return int(self.is_wired.sum()) + len(self.wires) * (SHIFT_BITS + VOTE_BITS * self.classes)

    def take(self, tables: Array) -> SlidingTables:
        return SlidingTables(*(array[tables] for array in vars(self).values()))

    def output(self, given: Values) -> Values:
        require(given.axes == ("time", "bit"), "sliding tables read bits that have positions")
        (length, bits), (starts, stops) = given.shape, self.spans.T
        require((self.wires >= UNWIRED) & (self.wires < bits), "a wire leads to no bit")
        require((starts >= 0) & (starts < stops) & (stops <= length), "a span is empty, or passes the window")
        # A stream has samples from before the window, which an answer must not depend on.
        earliest = (starts[:, None] - self.delays)[self.is_wired]
        exists = earliest.min() >= 0 and given.highest[earliest * bits + self.wires[self.is_wired]]
        require(exists, "a sliding table reads from before its window")
        most = self.weights * log_count(stops - starts)[:, None]
        return Values(("class",), (self.classes,), np.minimum(most, 0).sum(axis=0), np.maximum(most, 0).sum(axis=0))

    def matches(self, table: int, bits: Array) -> Array:
        """What one table says at each position of its span, for bits `[rows, time, bits]`."""
        (start, stop), wired = self.spans[table].tolist(), self.is_wired[table]
        pins = zip(*(of[table, wired].tolist() for of in (self.wires, self.delays, self.patterns)), strict=True)
        return np.all([bits[:, start - delay : stop - delay, wire] == value for wire, delay, value in pins], axis=0)

    def evaluate(self, values: Array) -> Array:
        counts = np.column_stack([self.matches(table, values).sum(axis=1) for table in range(len(self.wires))])
        return (log_count(counts) @ self.weights).astype(np.int32)

    def packed_pins(self) -> Array:
        """Each pin as `wire << 6 | delay << 1 | pattern`, where an unwired one repeats the first."""
        pins = self.wires << 6 | self.delays.astype(np.int32) << 1 | self.patterns
        return np.where(self.is_wired, pins, pins[:, :1])
