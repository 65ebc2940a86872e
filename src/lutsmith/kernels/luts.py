"""Directly addressed tables, bit-sliced: a table is a tree of multiplexers over planes, 256 rows at a time."""

from typing import Any

import numpy as np

from lutsmith.kernels.compile import Array, inline, kernel
from lutsmith.kernels.planes import BLOCK, WORDS
from lutsmith.kernels.simd import convert, from_mask, load, splat, store

MAX_GROUP = 32_760  # tables counted together, so that a count fits 16 bits


@inline
def _choose(selector: Any, when_clear: Any, when_set: Any) -> Any:
    return when_clear ^ (selector & (when_clear ^ when_set))


@inline
def _four_pins(pairs: Array, truth: Any, third: Any, fourth: Any) -> Any:
    """Each nibble of `truth` names one of the 16 functions of the first two pins."""
    low = _choose(
        third, load(pairs, (truth & 15) * WORDS, WORDS), load(pairs, (truth >> 4 & 15) * WORDS, WORDS)
    )
    high = _choose(
        third, load(pairs, (truth >> 8 & 15) * WORDS, WORDS), load(pairs, (truth >> 12 & 15) * WORDS, WORDS)
    )
    return _choose(fourth, low, high)


@inline
def look_up(planes: Array, base: int, wires: Array, table: int, truth: int, pairs: Array) -> Any:
    """The output plane of a six-pin table. Bit `i` of the int64 `truth` is entry `i`; `pairs` is 16 planes of scratch."""
    first, second = (
        load(planes, base + wires[table, 0] * WORDS, WORDS),
        load(planes, base + wires[table, 1] * WORDS, WORDS),
    )
    both = first & second
    cells = ((first | second) ^ 0xFFFFFFFF, first ^ both, second ^ both, both)
    for function in range(16):
        plane = splat(np.uint32(0), WORDS)
        for cell in range(4):
            if function >> cell & 1:
                plane |= cells[cell]
        store(pairs, function * WORDS, plane)
    third, fourth = (
        load(planes, base + wires[table, 2] * WORDS, WORDS),
        load(planes, base + wires[table, 3] * WORDS, WORDS),
    )
    fifth, sixth = (
        load(planes, base + wires[table, 4] * WORDS, WORDS),
        load(planes, base + wires[table, 5] * WORDS, WORDS),
    )
    low = _choose(
        fifth, _four_pins(pairs, truth, third, fourth), _four_pins(pairs, truth >> 16, third, fourth)
    )
    high = _choose(
        fifth, _four_pins(pairs, truth >> 32, third, fourth), _four_pins(pairs, truth >> 48, third, fourth)
    )
    return _choose(sixth, low, high)


@inline
def _full_adder(first: Any, second: Any, third: Any) -> tuple[Any, Any]:
    partial = first ^ second
    return partial ^ third, (first & second) | (partial & third)


@inline
def _add_four(outputs: Array, members: Array, at: int, ones: Any, twos: Any) -> tuple[Any, Any, Any]:
    ones, left = _full_adder(
        ones, load(outputs, members[at] * WORDS, WORDS), load(outputs, members[at + 1] * WORDS, WORDS)
    )
    ones, right = _full_adder(
        ones, load(outputs, members[at + 2] * WORDS, WORDS), load(outputs, members[at + 3] * WORDS, WORDS)
    )
    twos, fours = _full_adder(twos, left, right)
    return ones, twos, fours


@inline
def _count(outputs: Array, members: Array, start: int, stop: int, digits: Array) -> int:
    """Count set outputs into binary `digits`, one plane each, by carry-save addition. Returns the digits used."""
    ones = twos = fours = splat(np.uint32(0), WORDS)
    depth = 3
    while (stop - start) >> depth:
        store(digits, depth * WORDS, ones)
        depth += 1
    for at in range(start, stop, 8):
        ones, twos, left = _add_four(outputs, members, at, ones, twos)
        ones, twos, right = _add_four(outputs, members, at + 4, ones, twos)
        fours, carry = _full_adder(fours, left, right)
        for digit in range(3, depth):
            held = load(digits, digit * WORDS, WORDS)
            store(digits, digit * WORDS, held ^ carry)
            carry &= held
    store(digits, 0, ones)
    store(digits, WORDS, twos)
    store(digits, 2 * WORDS, fours)
    return depth


@kernel
def add_lut_votes(
    planes: Array, rows: int, wires: Array, truths: Array, groups: Array, members: Array, scores: Array
) -> None:
    """Add a bank's votes to `scores[classes, rows padded to blocks]`.

    A row of `groups` is (class, weight, start, stop): each table in `members[start:stop]` gives that class that
    weight. Lists are padded to a multiple of eight with the index of a table that is always 0.
    """
    outputs = np.zeros((len(wires) + 1, WORDS), np.uint32)
    pairs, digits = np.empty((16, WORDS), np.uint32), np.empty((16, WORDS), np.uint32)
    for block in range((rows + BLOCK - 1) // BLOCK):
        for table in range(len(wires)):
            plane = look_up(planes, block * planes.shape[1] * WORDS, wires, table, truths[table], pairs)
            store(outputs, table * WORDS, plane)
        for group in range(len(groups)):
            depth = _count(outputs, members, groups[group, 2], groups[group, 3], digits)
            for word in range(min(WORDS, (rows - block * BLOCK + 31) // 32)):
                counts = splat(np.int16(0), 32)
                for digit in range(depth - 1, -1, -1):
                    counts = counts + counts + convert(from_mask(digits[digit, word]), np.int16)
                at = groups[group, 0] * scores.shape[1] + block * BLOCK + 32 * word
                store(scores, at, load(scores, at, 32) + convert(counts, np.int32) * groups[group, 1])
