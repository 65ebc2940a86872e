"""Counting, in each of 256 lanes, the planes of a list that are set: carry-save addition, five operations a plane."""

from typing import Any

import numpy as np

from lutsmith.jit.compile import Array, inline
from lutsmith.jit.simd import convert, from_mask, load, splat, store
from lutsmith.runtime.kernels.planes import WORDS

MAX_COUNT = 32_760  # planes in one list, so that a count fits 16 bits


@inline
def _member(source: Array, base: int, member: Any) -> Any:
    inversion = member >> 31
    return load(source, base + (member ^ inversion), WORDS) ^ inversion


@inline
def _full_adder(first: Any, second: Any, third: Any) -> tuple[Any, Any]:
    partial = first ^ second
    return partial ^ third, (first & second) | (partial & third)


@inline
def _add_four(source: Array, base: int, members: Array, at: Any, ones: Any, twos: Any) -> tuple[Any, Any, Any]:
    ones, left = _full_adder(
        ones, _member(source, base, members[np.uint64(at)]), _member(source, base, members[np.uint64(at + 1)])
    )
    ones, right = _full_adder(
        ones, _member(source, base, members[np.uint64(at + 2)]), _member(source, base, members[np.uint64(at + 3)])
    )
    twos, fours = _full_adder(twos, left, right)
    return ones, twos, fours


@inline
def count_planes(source: Array, base: int, members: Array, start: int, stop: int, digits: Array) -> int:
    """Write the counts in binary, one plane of `digits` for each digit, and return how many digits that is.

    `members[start:stop]` are places in `source`, from `base`; a complemented place counts its plane inverted.
    Their number must be a multiple of eight.
    """
    ones = twos = fours = splat(np.uint32(0), WORDS)
    depth = 3
    while (stop - start) >> depth:
        store(digits, depth * WORDS, ones)
        depth += 1
    for at in range(start, stop, 8):
        ones, twos, left = _add_four(source, base, members, at, ones, twos)
        ones, twos, right = _add_four(source, base, members, at + 4, ones, twos)
        fours, carry = _full_adder(fours, left, right)
        for digit in range(3, depth):
            held = load(digits, digit * WORDS, WORDS)
            store(digits, digit * WORDS, held ^ carry)
            carry &= held
    store(digits, 0, ones)
    store(digits, WORDS, twos)
    store(digits, 2 * WORDS, fours)
    return depth


@inline
def counts_of(digits: Array, depth: int, word: int) -> Any:
    """The numbers that up to 16 planes of binary digits spell, as int16, for one word of 32 lanes."""
    low = high = splat(np.uint8(0), 32)
    for digit in range(min(depth, 8) - 1, -1, -1):
        low = low + low + convert(from_mask(digits[np.uint64(digit), np.uint64(word)]), np.uint8)
    for digit in range(depth - 1, 7, -1):
        high = high + high + convert(from_mask(digits[np.uint64(digit), np.uint64(word)]), np.uint8)
    return convert(low, np.int16) | convert(high, np.int16) << 8
