"""Finding the candidate bit that would most improve a table if it replaced one of the table's pins.

The search sees a sample of rows, each of which only wants the table to say 0 or to say 1. So it is all counting,
and one vector operation counts a row for 256 candidates.
"""

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import absolute, load, prefetch, splat, store
from lutsmith.learn.lut.state import CANDIDATE_BLOCK, CANDIDATE_WORDS, CELLS, PINS
from lutsmith.runtime.kernels.counting import count_planes, counts_of
from lutsmith.runtime.kernels.planes import BLOCK, WORDS


@kernel
def lay_out_bits(blocks: Array, first: int, planes: Array, packed: Array) -> None:
    """Store encoded blocks twice: `planes[bit, block]`, and the leading bits row by row, in `packed`."""
    square = np.empty((32, WORDS), np.uint32)
    for block in range(len(blocks)):
        for bit in range(blocks.shape[1]):
            plane = load(blocks, (block * blocks.shape[1] + bit) * WORDS, WORDS)
            store(planes, (bit * planes.shape[1] + first + block) * WORDS, plane)
        for word in range(len(packed) * CANDIDATE_WORDS):
            for bit in range(32):
                store(square, bit * WORDS, load(blocks, (block * blocks.shape[1] + word * 32 + bit) * WORDS, WORDS))
            _transpose_bits(square)
            for lane in range(WORDS):
                for row in range(32):
                    packed[
                        word // CANDIDATE_WORDS, (first + block) * BLOCK + lane * 32 + row, word % CANDIDATE_WORDS
                    ] = square[row, lane]


@inline
def _transpose_bits(square: Array) -> None:
    """Transpose eight squares of 32 x 32 bits by swapping ever smaller off-diagonal parts."""
    size, mask = 16, 0xFFFF
    while size:
        for row in range(32):
            if not row & size:
                upper, lower = load(square, row * WORDS, WORDS), load(square, (row + size) * WORDS, WORDS)
                swapped = (upper >> size ^ lower) & mask
                store(square, row * WORDS, upper ^ swapped << size)
                store(square, (row + size) * WORDS, lower ^ swapped)
        size >>= 1
        mask ^= mask << size


@inline
def group_by_cell(picks: Array, counts: Array, cells: Array, members: Array, starts: Array, tallies: Array) -> None:
    """Sort sampled rows into the cells of a table, as lists for `count_planes`.

    `picks[block, :counts[block]]` are rows, complemented if they want a 1. `tallies[0 or 1, cell]` become the
    numbers that want a 0 and a 1. Lists are padded with the row after the last, whose bits are all clear.
    """
    for cell in range(CELLS):
        tallies[0, cell] = tallies[1, cell] = 0
    for row_block in range(len(picks)):
        for index in range(counts[row_block]):
            pick = picks[row_block, index]
            tallies[np.uint64(pick < 0), cells[np.uint64(pick ^ pick >> 31)]] += 1
    starts[0] = 0
    for cell in range(CELLS):
        tallies[2, cell] = starts[cell]
        starts[cell + 1] = starts[cell] + (tallies[0, cell] + tallies[1, cell] + 7) // 8 * 8
        for place in range(max(starts[cell], starts[cell + 1] - 8), starts[cell + 1]):
            members[place] = len(cells) * CANDIDATE_WORDS
    for row_block in range(len(picks)):
        for index in range(counts[row_block]):
            pick = picks[row_block, index]
            row = pick ^ pick >> 31
            cell = cells[np.uint64(row)]
            members[np.uint64(tallies[2, cell])] = row * CANDIDATE_WORDS ^ pick >> 31
            tallies[2, cell] += 1


@inline
def search_candidates(
    packed: Array,
    candidate_block: int,
    members: Array,
    starts: Array,
    tallies: Array,
    digits: Array,
    splits: Array,
    gains: Array,
) -> None:
    """`gains[candidate]`: the sampled rows that the best table with that candidate gets right, less the rest.

    A cell whose rows sum to `t` is worth `|t|`. Split by a candidate into `h` and `t - h`, it is worth
    `max(|t|, |2h - t|)`, and `2h - t` adds up when cells merge because a pin is given up.
    """
    origin = candidate_block * packed.shape[1] * CANDIDATE_WORDS
    for cell in range(CELLS):
        for place in range(starts[cell + 1], starts[min(cell + 2, CELLS)]):
            member = members[np.uint64(place)]
            prefetch(packed, origin + (member ^ member >> 31))
        for half in range(CANDIDATE_BLOCK // BLOCK):
            depth = count_planes(packed, origin + half * WORDS, members, starts[cell], starts[cell + 1], digits)
            for word in range(WORDS):
                counts = counts_of(digits, depth, word)
                at = ((half * WORDS + word) * CELLS + cell) * 32
                store(splits, at, counts + counts - (tallies[0, cell] + tallies[1, cell]))
    for word in range(CANDIDATE_WORDS):
        best = splat(np.int16(0), 32)
        for pin in range(PINS):
            importance = splat(np.int16(0), 32)
            for pair in range(CELLS // 2):
                cell = np.uint64(pair + (pair >> pin << pin))
                other = np.uint64(cell + np.uint64(1 << pin))
                whole = abs(tallies[0, cell] - tallies[1, cell] + tallies[0, other] - tallies[1, other])
                at = word * CELLS * 32
                merged = load(splits, at + np.int64(cell) * 32, 32) + load(splits, at + np.int64(other) * 32, 32)
                importance += max(absolute(merged), whole)
            best = max(best, importance)
        store(gains, word * 32, best)
