"""Directly addressed tables, bit-sliced: a table is a tree of multiplexers over planes, 256 rows at a time."""

from typing import Any

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import convert, load, splat, store
from lutsmith.runtime.kernels.counting import count_planes, counts_of
from lutsmith.runtime.kernels.planes import BLOCK, WORDS


@inline
def _choose(selector: Any, when_clear: Any, when_set: Any) -> Any:
    return when_clear ^ (selector & (when_clear ^ when_set))


@inline
def _four_pins(pairs: Array, truth: Any, third: Any, fourth: Any) -> Any:
    """Each nibble of `truth` names one of the 16 functions of the first two pins."""
    low = _choose(third, load(pairs, (truth & 15) * WORDS, WORDS), load(pairs, (truth >> 4 & 15) * WORDS, WORDS))
    high = _choose(third, load(pairs, (truth >> 8 & 15) * WORDS, WORDS), load(pairs, (truth >> 12 & 15) * WORDS, WORDS))
    return _choose(fourth, low, high)


@inline
def look_up(planes: Array, base: int, wires: Array, table: int, truth: int, pairs: Array) -> Any:
    """The output plane of a six-pin table. Bit `i` of `truth` is entry `i`; `pairs` is 16 planes of scratch."""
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
    low = _choose(fifth, _four_pins(pairs, truth, third, fourth), _four_pins(pairs, truth >> 16, third, fourth))
    high = _choose(fifth, _four_pins(pairs, truth >> 32, third, fourth), _four_pins(pairs, truth >> 48, third, fourth))
    return _choose(sixth, low, high)


@kernel
def add_lut_votes(
    planes: Array, rows: int, wires: Array, truths: Array, groups: Array, members: Array, base: Array, scores: Array
) -> None:
    """Add a bank's votes to `scores[classes, rows padded to blocks]`.

    A row of `groups` is (class, weight, start, stop): that class gets that weight for each output that
    `members[start:stop]` counts. See `count_planes`. The output after the last table's is zero, for padding.
    """
    outputs = np.zeros((len(wires) + 1, WORDS), np.uint32)
    pairs, digits = np.empty((16, WORDS), np.uint32), np.empty((16, WORDS), np.uint32)
    for label in range(len(base)):
        for row in range(0, rows, 32):
            at = label * scores.shape[1] + row
            store(scores, at, load(scores, at, 32) + base[label])
    for block in range((rows + BLOCK - 1) // BLOCK):
        for table in range(len(wires)):
            plane = look_up(planes, block * planes.shape[1] * WORDS, wires, table, truths[table], pairs)
            store(outputs, table * WORDS, plane)
        for group in range(len(groups)):
            depth = count_planes(outputs, 0, members, groups[group, 2], groups[group, 3], digits)
            for word in range(min(WORDS, (rows - block * BLOCK + 31) // 32)):
                counts = counts_of(digits, depth, word)
                at = groups[group, 0] * scores.shape[1] + block * BLOCK + 32 * word
                store(scores, at, load(scores, at, 32) + convert(counts, np.int32) * groups[group, 1])
