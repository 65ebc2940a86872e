"""The bytes and the state of C that takes a signal one time step at a time, and what each part of it costs.

Samples gather until there are 32 new time steps, or a window ends. Then every running sum goes over them, and each
bit's history gains up to a word. A table ands its pins' words, and each window that is open counts the ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lutsmith.lower.mcu.fields import Pieces, bytes_for, with_headers
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.model import Array, Network, SlidingBits

BLOCK = 32
BIT_RAM, SUM_RAM = 8, 4
STACK = 136  # the deepest frames on any chip

# Cortex-M0 instructions, as `lutsmith profile` counts them. A learner prices time by these.
_PUSH, _PUSH_CHANNEL, _MOVE = 25, 7, 8.5
_SUM_BLOCK, _SUM, _SUM_ORDER, _BIT_BLOCK, _BIT = 65, 23.5, 6.5, 39, 10
_TABLE_BLOCK, _PIN_BLOCK, _WINDOW_BLOCK, _VOTE, _VOTE_CLASS = 50, 17, 38, 60, 9.5


@dataclass(frozen=True)
class Windows:
    """How a stream is cut."""

    length: int
    hop: int
    channels: int
    classes: int

    @property
    def open(self) -> int:
        """The most that have started and not ended."""
        return -(-self.length // self.hop)

    @property
    def count_bytes(self) -> int:
        return bytes_for(self.length)

    @property
    def table_ram(self) -> int:
        return self.open * self.count_bytes

    def base_ram(self, reach: int) -> int:
        """The samples kept, the caller's time step, the scores, one sum's new values and the stack."""
        return 2 * self.channels * (reach + BLOCK + 2) + 4 * (self.classes + BLOCK) + 16 + STACK

    @property
    def _blocks(self) -> float:
        """In one time step."""
        return -(-self.hop // BLOCK) / self.hop

    def base_time(self, reach: int) -> float:
        return _PUSH + self.channels * (_PUSH_CHANNEL + _MOVE * reach * self._blocks)

    def sum_times(self, bits: SlidingBits) -> Array:
        return _SUM_BLOCK * self._blocks + (_SUM + _SUM_ORDER * bits.orders) * (1 + (bits.widths > 1))

    @property
    def bit_time(self) -> float:
        return _BIT_BLOCK * self._blocks + _BIT

    def table_times(self, pins: Array) -> Array:
        counting = _TABLE_BLOCK + _PIN_BLOCK * pins + _WINDOW_BLOCK * self.open
        return counting * self._blocks + (_VOTE + _VOTE_CLASS * self.classes) / self.hop


@dataclass(frozen=True)
class Stream(SlidingLayout):
    """A sum's record is its `kind`, `source`, `step`, `width` and `bits`, and then a `constant` for each bit."""

    windows: Windows
    bits: SlidingBits

    stack, timed_on = STACK, "Cortex-M0"

    @classmethod
    def of(cls, network: Network) -> Stream:
        bits, tables = network.sliding
        windows = Windows(bits.length, network.signal.hop, bits.channels, tables.classes)
        return cls(tables, network.head.bias, bits.length, windows, bits)

    @property
    def reach(self) -> int:
        """Time steps kept from before the new ones. A sum reads the difference that has just left it, too."""
        return int((self.bits.reaches + (self.bits.widths > 1)).max())

    @property
    def kept_sums(self) -> int:
        """A sum of one difference needs no memory."""
        return int(np.count_nonzero(self.bits.widths > 1))

    @property
    def _values(self) -> dict[str, Array]:
        bits = self.bits
        return {
            "kind": np.bincount(bits.sums) << 3 | bits.rectified << 2 | bits.orders,
            "source": bits.sources,
            "step": bits.steps,
            "width": bits.widths * (bits.widths > 1),
            "constant": bits.constants,
        } | super()._values

    @cached_property
    def sum_data(self) -> bytes:
        firsts = np.searchsorted(self.bits.sums, np.arange(len(self.bits.widths)))
        return with_headers(self._stored("constant"), firsts, *map(self._stored, ("kind", "source", "step", "width")))

    @property
    def bits_size(self) -> int:
        return len(self.sum_data)

    @property
    def ram(self) -> int:
        state = SUM_RAM * self.kept_sums + BIT_RAM * len(self.bits) + self.windows.table_ram * len(self.tables.wires)
        return self.windows.base_ram(self.reach) + state

    @property
    def step_instructions(self) -> float:
        windows = self.windows
        tables = windows.table_times(self.tables.is_wired.sum(axis=1)).sum()
        bits = windows.sum_times(self.bits).sum() + windows.bit_time * len(self.bits)
        return float(windows.base_time(self.reach) + bits + tables)

    @property
    def age_bytes(self) -> int:
        """Of the signed type that counts time steps."""
        return 2 if self.windows.length + self.windows.hop < 2**15 - BLOCK else 4

    def pieces(self) -> Pieces:
        return {
            "stream": 1,
            "stream field byte": sum(number.size for number in self.fields.values()),
            "stream field base": sum(number.size > 0 and number.base != 0 for number in self.fields.values()),
            "stream bias byte": self.fields["bias"].size,
            "kept sums": self.kept_sums > 0,
            "overlapping windows": self.windows.open > 1,
            "wide counts": self.windows.count_bytes > 1,
            "wide ages": self.age_bytes > 2,
            "several channels": self.windows.channels > 1,
            "wide class loops": self.windows.classes > 255,
        }
