"""Directly addressed tables, one row at a time. For a few rows, this is quicker than filling planes of 256."""

import numpy as np

from lutsmith.jit.compile import Array, kernel, portable
from lutsmith.jit.simd import convert, load, store

VOTE_LANES = 16


@portable
def passes(codes: Array, row: int, tests: Array, bit: int) -> bool:
    """One bit of one row. See `bit_tests`."""
    value = np.int64(codes[row, np.uint32(tests[bit, 3])])
    for term in range(1, tests[bit, 2]):
        sign = tests[bit, 3 + term] >> 63
        value += (np.int64(codes[row, np.uint32(tests[bit, 3 + term] ^ sign)]) ^ sign) - sign
    return (value >= tests[bit, 0]) & ((value == tests[bit, 0]) | (tests[bit, 1] == 0))


@kernel
def score_single_rows(
    codes: Array, tests: Array, wires: Array, truths: Array, votes: Array, bias: Array, scores: Array
) -> Array:
    """Fill `scores[rows, classes]` and return each row's winner. `votes` is padded to a multiple of `VOTE_LANES`."""
    bits, winners = np.zeros(len(tests) + 1, np.uint8), np.empty(len(codes), np.intp)
    high, totals = np.empty(len(wires) + 1, np.int32), np.empty(VOTE_LANES, np.int32)
    for row in range(len(codes)):
        for bit in range(len(tests)):
            bits[bit] = passes(codes, row, tests, bit)
        count = 0
        for table in range(len(wires)):
            address = 0
            for pin in range(6):
                address |= np.int64(bits[np.uint32(wires[table, pin])]) << pin
            high[np.uint64(count)] = table * votes.shape[1]
            count += truths[table] >> address & 1
        for first in range(0, len(bias), VOTE_LANES):
            totals[:] = 0
            total = load(totals, 0, 16)
            for index in range(count):
                total += convert(load(votes, high[index] + first, 16), np.int32)
            store(totals, 0, total)
            for label in range(first, min(first + VOTE_LANES, len(bias))):
                scores[row, label] = bias[label] + totals[label - first]
        winners[row] = np.argmax(scores[row])
    return winners
