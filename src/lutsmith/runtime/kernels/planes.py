"""Codes to bit planes, the form in which every other kernel reads rows.

Rows are handled in blocks of 256. A *plane* is one bit of all the rows of a block, so one vector instruction
works on 256 rows. Planes are `uint32[blocks, bits + 1, 8]`; the extra plane is zero, for unwired pins.
"""

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import aligned_zeros, convert, load, prefetch, splat, store, to_mask, transpose_tile

BLOCK = 256
WORDS = 8  # of 32 bits in a plane


def block_count(rows: int) -> int:
    return -(-rows // BLOCK)


def new_planes(blocks: int, bits: int) -> Array:
    return aligned_zeros((blocks, bits + 1, WORDS), np.uint32)


@inline
def transpose_rows(codes: Array, rows: Array, starts: Array, columns: Array, at: int) -> None:
    """Put up to 32 of the rows into `columns[:, at:at + 32]`. A short list repeats its last row."""
    width, stride = codes.shape[1], columns.shape[1]
    for row in range(32):
        starts[row] = rows[min(row, len(rows) - 1)] * width
    if width < 16:
        for column in range(width):
            for row in range(32):
                columns[column, at + row] = codes.flat[starts[row] + column]
        return
    for column in range(0, width, 16):
        first = min(column, width - 16)
        transpose_tile(codes, first, starts, columns, first * stride + at, stride)
        # Fetching the rows that come next overlaps the wait for memory with this work.
        for line in range(column // 16 * 8, column // 16 * 8 + 8):
            prefetch(codes, rows[min(32 + line % 32, len(rows) - 1)] * width + line // 32 * 64)


@inline
def compare_columns(columns: Array, tests: Array, words: int, planes: Array, block: int) -> None:
    """Fill the first `words` words of a block's planes. See `bit_tests` for `tests`."""
    for bit in range(len(tests)):
        constant, equals, terms, first = tests[bit, 0], tests[bit, 1], tests[bit, 2], tests[bit, 3] * BLOCK
        if terms == 0:
            for word in range(words):
                planes[block, bit, word] = 0
        elif terms == 1 and not equals:
            for word in range(words):
                planes[block, bit, word] = to_mask(load(columns, first + 32 * word, 32) >= constant)
        elif columns.itemsize == 1:
            _compare_sums(columns, tests, bit, words, planes, block, np.int16)
        else:
            _compare_sums(columns, tests, bit, words, planes, block, np.int64)


@inline
def _compare_sums(columns: Array, tests: Array, bit: int, words: int, planes: Array, block: int, wide: type) -> None:
    for word in range(words):
        sums = convert(load(columns, tests[bit, 3] * BLOCK + 32 * word, 32), wide)
        for term in range(1, tests[bit, 2]):
            column = tests[bit, 3 + term]
            if column >= 0:
                sums += convert(load(columns, column * BLOCK + 32 * word, 32), wide)
            else:
                sums -= convert(load(columns, ~column * BLOCK + 32 * word, 32), wide)
        constant = tests[bit, 0]
        planes[block, bit, word] = to_mask(sums == constant) if tests[bit, 1] else to_mask(sums >= constant)


@kernel
def encode(codes: Array, rows: Array, tests: Array, planes: Array) -> None:
    """The planes of `codes[rows]`. Lanes past the last row hold anything."""
    columns = np.empty((codes.shape[1], BLOCK), codes.dtype)
    starts = np.empty(32, np.int64)
    for block in range((len(rows) + BLOCK - 1) // BLOCK):
        words = min(WORDS, (len(rows) - block * BLOCK + 31) // 32)
        for word in range(words):
            transpose_rows(codes, rows[block * BLOCK + 32 * word :], starts, columns, 32 * word)
        compare_columns(columns, tests, words, planes, block)
        store(planes, (block * planes.shape[1] + len(tests)) * WORDS, splat(np.uint32(0), WORDS))
