"""Integers as bytes. Every function here works on all the records of a section at once."""

from dataclasses import dataclass

import numpy as np

from lutsmith.model import Array

Pieces = dict[str, int]  # how many times some code has each piece in `PIECE_BYTES`


@dataclass(frozen=True)
class Number:
    """A field of `size` little-endian bytes that is added to `base`. A constant takes no bytes."""

    size: int
    base: int = 0

    @classmethod
    def holding(cls, values: Array) -> Number:
        least, most = int(values.min()), int(values.max())
        size = bytes_for(most - least)
        return cls(size, 0 if least >= 0 and bytes_for(most) == size else least)

    def stored(self, values: Array) -> Array:
        """Bytes, `[values, size]`."""
        words = (np.ravel(values).astype(np.int64) - self.base).astype("<u8")
        return words.view(np.uint8).reshape(-1, 8)[:, : self.size]


def narrowest_type(least: int, most: int) -> np.dtype:
    types = map(np.dtype, ("uint8", "int8", "int16", "uint16", "int32", "int64"))
    return next(t for t in types if np.iinfo(t).min <= least and most <= np.iinfo(t).max)


def bytes_for(most: int) -> int:
    return whole_bytes(most.bit_length())


def whole_bytes(bits: int) -> int:
    return -(-bits // 8)


def field_width(needed: int, count: int) -> int:
    """The width for `count` fields: one that divides a byte, and so reads faster, where that is free."""
    aligned = next(width for width in (0, 1, 2, 4, 8) if width >= needed)
    return aligned if whole_bytes(aligned * count) == whole_bytes(needed * count) else needed


def packed_bits(bits: Array) -> Array:
    """The last axis as bytes, lowest bit first."""
    return np.packbits(bits, axis=-1, bitorder="little")


def packed_fields(values: Array, width: int) -> Array:
    """Each row of `values` as fields of `width` bits, padded to whole bytes."""
    digits = values[:, :, None] >> np.arange(width) & 1
    return packed_bits(digits.reshape(len(values), -1).astype(np.uint8))


def find_runs(keys: Array, longest: int) -> tuple[Array, Array]:
    """The start and length of each run of equal rows, cut so that none is longer than `longest`."""
    positions = np.arange(len(keys))
    changes = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    within = positions - np.maximum.accumulate(positions * changes)
    starts = np.flatnonzero(within % longest == 0)
    return starts, np.diff(starts, append=len(keys))


def with_headers(records: Array, starts: Array, *headers: Array) -> bytes:
    """The records, with row `i` of the headers in front of record `starts[i]`."""
    header = np.hstack(headers).astype(np.uint8)
    places = np.repeat(starts * records.shape[1], header.shape[1])
    return np.insert(records.ravel(), places, header.ravel()).tobytes()
