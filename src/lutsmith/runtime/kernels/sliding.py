"""Counting sliding tables. A vector holds 16 rows, and each of its words 32 positions of one bit."""

from typing import Any

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import absolute, bits_of, convert, count_ones, load, select, splat, store
from lutsmith.model.stages.sliding_tables import LOG_BITS

LANES = 16
_TOGETHER = 4  # frames that share a weight once it is loaded
_FLOAT_DIGITS, _FLOAT_BIAS = 23, 127


@inline
def aligned(size: int, dtype: type) -> Array:
    """Zeros of four bytes each, on a cache line."""
    raw: Array = np.zeros(size + LANES, dtype)
    start = np.int64(-np.int64(raw.ctypes.data) % 64 // 4)
    return raw[start : start + size]


@inline
def logarithm(numbers: Any, digits: int) -> Any:
    """To base 2 with `digits` after the point, drawn straight, of numbers up to 2^24: a float's leading bits."""
    return (bits_of(convert(numbers, np.float32)) >> _FLOAT_DIGITS - digits) - (_FLOAT_BIAS << digits)


@inline
def _accumulate(samples: Array, plan: Array, channels: int, length: int, totals: Array) -> None:
    """`totals[t + 1]` is the sum of one running sum's differences up to position `t`. It may wrap."""
    source, step, order, rectified, first = plan[0], plan[1] * LANES, plan[2], plan[3], plan[5] - plan[4] + 1
    total = splat(np.int32(0), LANES)
    store(totals, first * LANES, total)
    for time in range(first, length):
        at = (time * channels + source) * LANES
        value = load(samples, at, LANES)
        if order == 1:
            value -= load(samples, at - step, LANES)
        elif order == 2:
            value += load(samples, at - 2 * step, LANES) - (load(samples, at - step, LANES) << 1)
        elif order == 3:
            middle = load(samples, at - 2 * step, LANES) - load(samples, at - step, LANES)
            value += (middle << 1) + middle - load(samples, at - 3 * step, LANES)
        total += absolute(value) if rectified else value
        store(totals, (time + 1) * LANES, total)


@inline
def _compare(values: Array, constant: int, reach: int, length: int, words: Array, at: int) -> None:
    ones, below = splat(np.uint32(0xFFFFFFFF), LANES), np.int32(constant - 1)
    for word in range(reach >> 5, (length + 31) >> 5):
        bits = splat(np.uint32(0), LANES)
        for back in range(32):  # subtracting all ones sets the lowest bit
            bits = bits + bits - select(load(values, (32 * word + 31 - back) * LANES, LANES) > below, ones, 0)
        store(words, (at + word) * LANES, bits)


@inline
def _read(words: Array, pitch: int, pin: int, word: int) -> Any:
    """Ones where a pin has the value that its table looks for."""
    at, delay = ((pin >> 6) * pitch + word) * LANES, pin >> 1 & 31
    return (load(words, at + LANES, LANES) << delay | load(words, at, LANES) >> 1 >> 31 - delay) ^ (pin & 1) - 1


@inline
def _gather(codes: Array, rows: Array, first: int, lanes: Array) -> None:
    for lane in range(min(LANES, len(rows) - first)):
        row = codes[rows[first + lane]]
        for column in range(len(row)):
            lanes[np.uint64(column * LANES + lane)] = row[column]


@inline
def _count(words: Array, pitch: int, pins: Array, spans: Array, logs: Array, first: int) -> None:
    for table in range(len(pins)):
        start, stop = spans[table, 0], spans[table, 1]
        first_pin, second_pin, third_pin = pins[table, 0], pins[table, 1], pins[table, 2]
        number, last = splat(np.uint32(1), LANES), (stop - 1) >> 5
        for word in range(start >> 5, last + 1):
            inside = (-1 << max(0, start - 32 * word)) & (0xFFFFFFFF >> max(0, 32 * word + 32 - stop))
            found = _read(words, pitch, first_pin, word) & _read(words, pitch, second_pin, word)
            number += count_ones(found & _read(words, pitch, third_pin, word) & inside)
        store(logs, table * logs.shape[1] + first, convert(logarithm(convert(number, np.int32), LOG_BITS), logs))


@kernel
def count_tables(
    codes: Array, rows: Array, channels: int, sums: Array, constants: Array, pins: Array, spans: Array, logs: Array
) -> None:
    """Fill `logs[table, row]`, whose rows are padded to `LANES`, with the log counts of `codes[rows]`.

    A row of `sums` is the source, step, order, rectified, width and reach, and where its bits end.
    """
    length = codes.shape[1] // channels
    pitch = (length + 63) >> 5  # each bit has a spare word first, for delays to read
    samples, words = aligned(codes.shape[1] * LANES, np.int32), aligned(len(constants) * pitch * LANES, np.uint32)
    totals, values = aligned((length + 1) * LANES, np.int32), aligned(32 * pitch * LANES, np.int32)
    for first in range(0, len(rows), LANES):
        _gather(codes, rows, first, samples)
        bit = 0
        for plan in sums:
            _accumulate(samples, plan, channels, length, totals)
            width, reach = plan[4], plan[5]
            for time in range(reach + 1, length + 1):
                value = load(totals, time * LANES, LANES) - load(totals, (time - width) * LANES, LANES)
                store(values, (time - 1) * LANES, value)
            while bit < plan[6]:
                _compare(values, constants[bit], reach, length, words, bit * pitch + 1)
                bit += 1
        _count(words, pitch, pins, spans, logs, first)


@kernel
def count_projected(
    values: Array, rows: Array, taps: int, weights: Array, constants: Array, pins: Array, spans: Array, logs: Array
) -> None:
    """The same, for a spectrum's `values[rows]` and bits that are projections."""
    width = weights.shape[1] // taps
    length = values.shape[1] // width
    pitch = (length + 63) >> 5
    bands = aligned((length + _TOGETHER) * width * LANES, np.int32)
    words, sums = aligned(len(constants) * pitch * LANES, np.uint32), aligned(32 * (pitch + 1) * LANES, np.int32)
    for first in range(0, len(rows), LANES):
        _gather(values, rows, first, bands)
        for bit in range(len(constants)):
            for time in range(taps - 1, length, _TOGETHER):
                one = two = three = four = splat(np.int32(0), LANES)
                at, step = (time + 1 - taps) * width * LANES, width * LANES
                for weight in weights[bit]:
                    one += load(bands, at, LANES) * weight
                    two += load(bands, at + step, LANES) * weight
                    three += load(bands, at + 2 * step, LANES) * weight
                    four += load(bands, at + 3 * step, LANES) * weight
                    at += LANES
                for later, total in enumerate((one, two, three, four)):
                    store(sums, (time + later) * LANES, total)
            _compare(sums, constants[bit], taps - 1, length, words, bit * pitch + 1)
        _count(words, pitch, pins, spans, logs, first)


@kernel
def add_sliding_votes(logs: Array, weights: Array, scores: Array) -> None:
    """`weights` are `[classes, tables]`."""
    for first in range(0, logs.shape[1], LANES):
        for label in range(len(weights)):
            score = load(scores, label * scores.shape[1] + first, LANES)
            for table in range(len(logs)):
                score += convert(load(logs, table * logs.shape[1] + first, LANES), scores) * weights[label, table]
            store(scores, label * scores.shape[1] + first, score)
