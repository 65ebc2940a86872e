"""Hashed tables: addresses from planes, and votes from addresses.

Classes are handled in groups of 16. An entry's bits for one group are a 16-bit *mask*, so a bank's content is
`uint16[groups, tables * entries]`.
"""

from typing import Any

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import aligned_zeros, convert, from_mask, load, splat, store
from lutsmith.runtime.kernels.planes import BLOCK, WORDS

LANES = 16
_RUN = 2000  # tables summed in 16 bits before widening: 16 reads of each still fit
NO_DROPOUT = np.full(1, 0xFFFF, np.uint16)


def class_masks(entries: Array) -> Array:
    """Booleans `[..., classes]` as masks `[groups, everything else]`."""
    flat = entries.reshape(-1, entries.shape[-1])
    packed = np.zeros((len(flat), 2 * -(-flat.shape[1] // LANES)), np.uint8)
    packed[:, : -(-flat.shape[1] // 8)] = np.packbits(flat, axis=1, bitorder="little")
    return np.ascontiguousarray(packed.view("<u2").T)


def new_addresses(reads: int, blocks: int) -> Array:
    # An odd number of cache lines between reads keeps them from competing for one cache set.
    return aligned_zeros((reads, blocks * BLOCK + 32), np.uint16)


def hash_taps(hashes: Array) -> Array:
    """H3 is linear, so each binary digit of an address is the XOR of some pins. `taps[read, digit]` lists them:
    first how many, then which."""
    digits = max(1, int(hashes.max()).bit_length())
    used = (hashes[:, None, :] >> np.arange(digits)[:, None] & 1).astype(bool)
    return np.concatenate([used.sum(axis=2, keepdims=True), np.argsort(~used, axis=2, kind="stable")], axis=2)


@kernel
def hash_tuples(planes: Array, rows: int, wires: Array, taps: Array, addresses: Array) -> None:
    """`addresses[table * reads + read, row]`."""
    reads, depth = taps.shape[0], taps.shape[1]
    pins, digits = np.empty((wires.shape[1], WORDS), np.uint32), np.zeros((16, WORDS), np.uint32)
    for block in range((rows + BLOCK - 1) // BLOCK):
        for table in range(len(wires)):
            for pin in range(wires.shape[1]):
                store(
                    pins,
                    pin * WORDS,
                    load(planes, (block * planes.shape[1] + wires[table, pin]) * WORDS, WORDS),
                )
            for read in range(reads):
                for digit in range(depth):
                    parity = splat(np.uint32(0), WORDS)
                    for tap in range(1, 1 + taps[read, digit, 0]):
                        parity ^= load(pins, taps[read, digit, tap] * WORDS, WORDS)
                    store(digits, digit * WORDS, parity)
                for word in range(min(WORDS, (rows - block * BLOCK + 31) // 32)):
                    address = convert(_byte_of(digits, 0, word), np.uint16)
                    if depth > 8:
                        address |= convert(_byte_of(digits, 8, word), np.uint16) << 8
                    store(
                        addresses,
                        (table * reads + read) * addresses.shape[1] + block * BLOCK + 32 * word,
                        address,
                    )


@inline
def _byte_of(digits: Array, first: int, word: int) -> Any:
    """Eight planes as one byte for each of 32 rows."""
    value = splat(np.uint8(0), 32)
    for digit in range(7, -1, -1):
        value = value + value + convert(from_mask(digits[first + digit, word]), np.uint8)
    return value


@inline
def row_votes(
    masks: Array,
    length: int,
    addresses: Array,
    row: int,
    tables: tuple[int, int],
    reads: int,
    summed: bool,
    kept: Array,
    phase: int,
) -> Any:
    """One row's votes for a group of classes, from a range of tables.

    Table `t` counts for the classes in `kept[(phase + t) % len(kept)]`, which is how dropout works.
    """
    votes = splat(np.int32(0), LANES)
    wrap = np.uint64(len(kept) - 1)
    for start in range(tables[0], tables[1], _RUN):
        run = splat(np.int16(0), LANES)
        for table in range(start, min(start + _RUN, tables[1])):
            keep = kept[np.uint64(phase + table) & wrap]
            every = keep
            for read in range(reads):
                mask = masks[np.uint64(table * length + addresses[np.uint64(table * reads + read), np.uint64(row)])]
                every &= mask
                if summed:
                    run += convert(from_mask(np.uint16(mask & keep)), np.int16)
            if not summed:
                run += convert(from_mask(np.uint16(every)), np.int16)
        votes += convert(run, np.int32)
    return votes


@kernel
def add_filter_votes(addresses: Array, rows: int, masks: Array, reads: int, summed: bool, scores: Array) -> None:
    """Add a bank's votes to `scores[classes, rows]`."""
    tables = len(addresses) // reads
    length = masks.shape[1] // tables
    votes = np.empty(LANES, np.int32)
    for group in range(len(masks)):
        content = masks[group]
        # A few tables at a time, so that their entries and addresses stay in the fastest cache.
        for first in range(0, tables, 64):
            span = (first, min(first + 64, tables))
            for row in range(rows):
                store(votes, 0, row_votes(content, length, addresses, row, span, reads, summed, NO_DROPOUT, 0))
                for lane in range(min(LANES, len(scores) - group * LANES)):
                    scores[group * LANES + lane, row] += votes[lane]
