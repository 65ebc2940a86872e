"""Banks as bytes. A table is its wires and then its content."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lutsmith.lower.mcu.bits import Slots
from lutsmith.lower.mcu.fields import (
    Number,
    Pieces,
    bytes_for,
    field_width,
    find_runs,
    packed_bits,
    packed_fields,
    whole_bytes,
    with_headers,
)
from lutsmith.model import UNWIRED, Array, FilterBank, LutBank, MintermBank
from lutsmith.model.stages.filters import Combine

_UNROLLED_FROM = 256  # tables; from here on, straight-line code is a small share of the flash
_MOST_TALLIES = 16  # classes whose running counts can stay in registers
_FIELD_CODE_BYTES = 48  # what reading wires narrower than a byte adds to the code


@dataclass(frozen=True)
class Wires:
    """A wire is `low` bytes of its slot's index, and a field of `width` bits with the slot's shift and the
    rest of the index. Fields share bytes, and each such byte comes just before the first pin that needs it."""

    pins: int
    low: Number
    width: int
    shift_bits: int
    spills: bool  # whether the field holds part of the index

    @property
    def size(self) -> int:
        return self.pins * self.low.size + whole_bytes(self.pins * self.width)

    def pieces(self, unrolled: bool) -> Pieces:
        if unrolled:
            return {
                "unrolled pin": self.pins,
                "unrolled shift": self.pins * self.shift_bits,
                "unrolled spill": self.pins * self.spills,
                "unrolled odd pin": self.pins * (self.low.size != 1 or self.width not in (0, 1, 2, 4)),
            }
        return {
            "wire fields" if 8 % max(1, self.width) == 0 else "odd wire fields": self.width > 0,
            "wire shift": self.shift_bits > 0,
            "wire spill": self.spills or self.low.size > 1,
        }


@dataclass(frozen=True)
class PackedBank:
    kind: ClassVar[str]  # names its template
    is_simple: ClassVar[bool] = False  # whether its loop is smaller inside its caller than in a function of its own
    tables: int
    wires: Wires
    data: bytes
    unrolled: bool  # whether the code takes the pins one by one, with no loop

    def pieces(self, classes: int) -> Pieces:
        raise NotImplementedError


@dataclass(frozen=True)
class OwnedLuts(PackedBank):
    """Tables that each vote for one class, in runs that begin with their length, class and vote."""

    kind, is_simple = "owned_luts", True
    owner: Number
    vote: Number

    def pieces(self, classes: int) -> Pieces:
        return {"owned tables": 1, "owner byte": self.owner.size, "weights": self.vote != Number(0, 1)}


@dataclass(frozen=True)
class SharedLuts(PackedBank):
    """Tables that end with a field for each class: its vote less `least_vote`.

    If `tallied`, they come in runs that begin with their length, short enough to count votes in bytes.
    """

    kind, is_simple = "shared_luts", True
    tallied: bool
    vote_width: int
    least_vote: int

    def pieces(self, classes: int) -> Pieces:
        is_odd = 8 % self.vote_width > 0
        tally = "one-bit tally" if self.vote_width == 1 else "odd tally" if is_odd else "tally"
        return (
            {"tallied tables": 1, tally: classes} if self.tallied else {"shared tables": 1, "odd vote fields": is_odd}
        )


@dataclass(frozen=True)
class Filters(PackedBank):
    """The hashes, pin by pin, and then tables that hold `plane` bytes of entries for each class."""

    kind = "filters"
    reads: int
    hash: Number
    plane: int
    combine: Combine

    def pieces(self, classes: int) -> Pieces:
        return {"filters": 1, "hash byte": self.hash.size, "several reads": self.reads > 1}


@dataclass(frozen=True)
class Minterms(PackedBank):
    """Tables that hold their length in bytes and then sorted records: a minterm and a bit for each class."""

    kind = "minterms"
    length: Number
    record: int  # bytes
    first_step: int  # of the binary search, in bytes
    signed: bool

    def pieces(self, classes: int) -> Pieces:
        return {"minterms": 1, "long keys": self.wires.pins > 8, "long lists": self.first_step > 127}


def pack_luts(bank: LutBank, slots: Slots) -> PackedBank:
    return (_owned_luts if (np.count_nonzero(bank.votes, axis=1) <= 1).all() else _shared_luts)(bank, slots)


def _wires(wires: Array, slots: Slots) -> tuple[Wires, Array]:
    tables, pins = wires.shape
    index_bits = max(1, (slots.size - 1).bit_length())
    low = 1 if index_bits + slots.shift_bits <= 16 else bytes_for(slots.size - 1)
    if not slots.shift_bits and tables * (pins - whole_bytes(pins * index_bits)) > _FIELD_CODE_BYTES:
        low = 0
    spilt = max(0, index_bits - 8 * low)
    layout = Wires(pins, Number(low), field_width(spilt + slots.shift_bits, pins), slots.shift_bits, spilt > 0)
    index = slots.index[wires]
    fields = packed_fields(slots.shift[wires] | index >> 8 * low << slots.shift_bits, layout.width)
    lows = layout.low.stored(index).reshape(tables, pins * low)
    first_users = np.arange(fields.shape[1]) * 8 // max(1, layout.width)
    order = np.argsort(np.append(first_users, np.repeat(np.arange(pins), low)), kind="stable")
    return layout, np.hstack([fields, lows])[:, order]


def _luts(bank: LutBank, slots: Slots) -> tuple[Wires, Array]:
    """Pins go from last to first, since the code shifts each one in at the bottom of the address."""
    wires, stored = _wires(bank.wires[:, ::-1], slots)
    wired = ((bank.wires != UNWIRED) << np.arange(wires.pins)).sum(axis=1, keepdims=True)
    entries = np.take_along_axis(bank.entries, np.arange(1 << wires.pins) & wired, axis=1)
    return wires, np.hstack([stored, packed_bits(entries)])


def _owned_luts(bank: LutBank, slots: Slots) -> OwnedLuts:
    keys = np.column_stack([(bank.votes != 0).argmax(axis=1), bank.votes.sum(axis=1)])
    order = np.lexsort(keys.T[::-1])
    wires, records = _luts(bank.take(order), slots)
    starts, lengths = find_runs(keys[order], 255)
    owners, votes = keys[order[starts]].T
    owner, vote = Number.holding(owners), Number.holding(votes)
    data = with_headers(records, starts, lengths[:, None], owner.stored(owners), vote.stored(votes))
    return OwnedLuts(len(keys), wires, data, len(keys) >= _UNROLLED_FROM, owner, vote)


def _shared_luts(bank: LutBank, slots: Slots) -> SharedLuts:
    wires, records = _luts(bank, slots)
    least, most = int(bank.votes.min(initial=0)), int(bank.votes.max(initial=0))
    width = field_width((most - least).bit_length(), bank.classes)
    records = np.hstack([records, packed_fields(bank.votes.astype(np.int16) - least, width)])
    unrolled = len(records) >= _UNROLLED_FROM
    tallied = unrolled and bank.classes <= _MOST_TALLIES and most - least < 16
    data = records.tobytes()
    if tallied:
        starts, lengths = find_runs(np.zeros((len(records), 1)), 255 // (most - least))
        data = with_headers(records, starts, lengths[:, None])
    return SharedLuts(len(records), wires, data, unrolled, tallied, width, least)


def pack_filters(bank: FilterBank, slots: Slots) -> Filters:
    wires, stored = _wires(bank.wires, slots)
    planes = packed_bits(bank.entries.transpose(0, 2, 1))
    number = Number(bytes_for(bank.entries.shape[1] - 1))
    tables = np.hstack([stored, planes.reshape(len(planes), -1)])
    data = number.stored(bank.hashes.T).tobytes() + tables.tobytes()
    return Filters(len(tables), wires, data, False, len(bank.hashes), number, planes.shape[2], bank.combine)


def pack_minterms(bank: MintermBank, slots: Slots) -> Minterms:
    wires, stored = _wires(bank.wires, slots)
    digits = bank.minterms.astype("<u8").view(np.uint8).reshape(-1, 8)
    pins = np.unpackbits(digits, axis=1, count=wires.pins, bitorder="little")
    keys = packed_bits(pins)
    order = np.lexsort((*keys.T[::-1], bank.minterm_tables))  # the code compares byte by byte, from the first
    records = packed_bits(np.hstack([pins, bank.entries]))[order]
    counts, size = np.diff(bank.starts), records.shape[1]
    length = Number(max(1, bytes_for(int(counts.max()) * size)))
    data = with_headers(records, bank.starts[:-1], stored, length.stored(counts * size))
    first_step = size << max(0, int(counts.max()).bit_length() - 1)
    return Minterms(len(counts), wires, data, False, length, size, first_step, bank.signed)
