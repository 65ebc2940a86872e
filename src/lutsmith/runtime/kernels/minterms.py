"""Tables that list their tuples: whole tuples from planes, and finding them in the lists."""

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import convert, from_mask, load, splat, store
from lutsmith.runtime.kernels.filters import LANES
from lutsmith.runtime.kernels.planes import BLOCK, WORDS


@kernel
def read_tuples(planes: Array, rows: int, wires: Array, tuples: Array) -> None:
    """`tuples[table, row]`, as uint64. Its rows must be padded to a multiple of 32."""
    pins = wires.shape[1]
    for block in range((rows + BLOCK - 1) // BLOCK):
        for table in range(len(wires)):
            for word in range(min(WORDS, (rows - block * BLOCK + 31) // 32)):
                whole = splat(np.uint64(0), 32)
                for first in range(0, pins, 16):
                    piece = splat(np.uint16(0), 32)
                    for pin in range(min(first + 16, pins) - 1, first - 1, -1):
                        piece = piece + piece + convert(from_mask(planes[block, wires[table, pin], word]), np.uint16)
                    whole |= convert(piece, np.uint64) << first
                store(tuples, table * tuples.shape[1] + block * BLOCK + 32 * word, whole)


@inline
def slot_of(key: int, size: int) -> int:
    """Where to start looking for a uint64 in an open-addressed hash table."""
    return np.int64((key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32))


@kernel
def index_minterms(starts: Array, minterms: Array) -> Array:
    """One hash table of positions in `minterms` for each list, end to end. A list of n has 4n + 1 slots."""
    slots = np.full(4 * len(minterms) + len(starts), -1, np.int32)
    for table in range(len(starts) - 1):
        base, size = 4 * starts[table] + table, 4 * (starts[table + 1] - starts[table]) + 1
        for position in range(starts[table], starts[table + 1]):
            slot = slot_of(minterms[position], size)
            while slots[base + slot] >= 0:
                slot = slot + 1 if slot + 1 < size else 0
            slots[base + slot] = position
    return slots


@kernel
def find_minterms(tuples: Array, rows: int, starts: Array, minterms: Array, slots: Array, found: Array) -> None:
    """`found[table, row]`: the position in `minterms` of the row's tuple, or -1."""
    for table in range(len(tuples)):
        base, size = 4 * starts[table] + table, 4 * (starts[table + 1] - starts[table]) + 1
        for row in range(rows):
            slot = slot_of(tuples[table, row], size)
            while slots[base + slot] >= 0 and minterms[slots[base + slot]] != tuples[table, row]:
                slot = slot + 1 if slot + 1 < size else 0
            found[table, row] = slots[base + slot]


@kernel
def add_minterm_votes(found: Array, rows: int, masks: Array, signed: bool, scores: Array) -> None:
    """Add a bank's votes to `scores[classes, rows]`. `masks` ends with a zero, which position -1 reads."""
    votes = np.empty((rows, LANES), np.int32)
    for group in range(len(masks)):
        votes[:] = 0
        for table in range(len(found)):
            for row in range(rows):
                set_bits = convert(from_mask(masks[group, found[table, row]]), np.int32)
                if signed:
                    set_bits = set_bits + set_bits - np.int32(found[table, row] >= 0)
                store(votes, row * LANES, load(votes, row * LANES, LANES) + set_bits)
        for lane in range(min(LANES, len(scores) - group * LANES)):
            for row in range(rows):
                scores[group * LANES + lane, row] += votes[row, lane]
