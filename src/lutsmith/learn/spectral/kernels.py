"""Softmax cross-entropy through projections and sliding tables, and its gradient. A vector holds 8 rows.

A bit is a ramp from 0 to 1, which training makes steeper, and a table is the product of its pins. Going back, a bit
has a wider, triangular slope, so that projections learn from frames that are not right at their threshold.
"""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import absolute, bits_of, convert, load, splat, store
from lutsmith.learn.augment.spectra import LANES

SLOPE_REACH = 0.75  # in standard deviations of a projection

_ONE_BITS, _OCTAVE = 0x3F800000, 2.0**-23  # of a float32


class Parameters(NamedTuple):
    weights: Array  # [bits, taps * width]
    constants: Array
    places: Array  # [tables, pins]: where a pin is read for position 0, among `[bits, positions, LANES]`
    signs: Array  # [tables, 2 * pins]: a pin is `sign * bit + offset`; the signs come first
    firsts: Array  # each table's first position
    means: Array  # of the tables' log counts
    votes: Array  # [tables, classes]
    bias: Array


class Sums(NamedTuple):
    """Over some rows: the loss's gradients, the loss, and the centred log counts and their squares."""

    weights: Array
    constants: Array
    votes: Array
    bias: Array
    loss: Array
    moments: Array


@inline
def _rows(count: int, size: int) -> Array:
    return np.empty((count, size), np.float32)


@inline
def _three(array: Array, row: int, first: int) -> tuple[Any, Any, Any]:
    return array[row, first], array[row, first + 1], array[row, first + 2]


@inline
def _pin(bits: Array, at: int, sign: Any, offset: Any) -> Any:
    return load(bits, at, LANES) * sign + offset


@inline
def _count(bits: Array, given: Parameters, counts: Array, logs: Array) -> None:
    places, signs, firsts, size = given.places, given.signs, given.firsts, bits.shape[1]
    for table in range(len(places)):
        one, two, three = _three(places, table, 0)
        (a, b, c), (x, y, z) = _three(signs, table, 0), _three(signs, table, 3)
        count = splat(np.float32(1), LANES)
        for at in range(firsts[table] * LANES, size, LANES):
            count += _pin(bits, one + at, a, x) * _pin(bits, two + at, b, y) * _pin(bits, three + at, c, z)
        store(counts, table * LANES, count)
        # A float's bits are its logarithm, drawn straight as the model's is.
        store(logs, table * LANES, convert(bits_of(count) - _ONE_BITS, logs) * _OCTAVE - given.means[table])


@inline
def _spread(bits: Array, given: Parameters, counts: Array, gradients: Array, back: Array) -> None:
    """From the gradients of the log counts to those of the bits."""
    for at in range(0, back.size, LANES):
        store(back, at, splat(np.float32(0), LANES))
    places, signs, firsts, size = given.places, given.signs, given.firsts, bits.shape[1]
    for table in range(len(places)):
        one, two, three = _three(places, table, 0)
        (a, b, c), (x, y, z) = _three(signs, table, 0), _three(signs, table, 3)
        gradient = load(gradients, table * LANES, LANES) / (load(counts, table * LANES, LANES) * np.log(2))
        to_first, to_second, to_third = gradient * a, gradient * b, gradient * c
        for at in range(firsts[table] * LANES, size, LANES):
            first, second, third = _pin(bits, one + at, a, x), _pin(bits, two + at, b, y), _pin(bits, three + at, c, z)
            store(back, one + at, load(back, one + at, LANES) + to_first * second * third)
            store(back, two + at, load(back, two + at, LANES) + to_second * first * third)
            store(back, three + at, load(back, three + at, LANES) + to_third * first * second)


@inline
def _errors(scores: Array, bias: Array, targets: Array, smoothing: float) -> float:
    """Turns scores `[LANES, classes]` into the loss's gradients, and gives the loss."""
    loss = 0.0
    for lane in range(LANES):
        row, most, total = scores[lane], -np.inf, 0.0
        for label in range(len(row)):
            row[label] += bias[label]
            most = max(most, row[label])
        loss += most - row[targets[lane]]
        for label in range(len(row)):
            row[label] = np.exp(row[label] - most)
            total += row[label]
        for label in range(len(row)):
            row[label] = row[label] / total - smoothing / len(row)
        row[targets[lane]] -= 1 - smoothing
        loss += np.log(total)
    return loss


@kernel
def add_gradients(
    values: Array, targets: Array, given: Parameters, steepness: float, smoothing: float, deep: bool, sums: Sums
) -> None:
    """For `values[groups, frames, width, LANES]`. Unless it is `deep`, the projections get no gradients."""
    _, frames, width, _ = values.shape
    count, inputs = given.weights.shape
    positions, tables = frames - inputs // width + 1, len(given.places)
    size = positions * LANES
    recent = _rows(inputs, size)
    heights, bits, back = _rows(count, size), _rows(count, size), _rows(count, size)
    counts, logs = _rows(tables, LANES), _rows(tables, LANES)
    all_logs, errors = _rows(tables, len(targets)), _rows(len(targets), len(given.bias))
    for group in range(len(values)):
        for index in range(inputs):
            for position in range(positions):
                value = load(values, ((group * frames + position) * width + index) * LANES, LANES)
                store(recent, index * size + position * LANES, value)
        np.dot(given.weights, recent, heights)
        for bit in range(count):
            for at in range(bit * size, (bit + 1) * size, LANES):
                height = load(heights, at, LANES) - given.constants[bit]
                store(bits, at, min(max(height * steepness + 0.5, 0), 1))
                store(heights, at, max(absolute(height) * (-1 / SLOPE_REACH**2) + 1 / SLOPE_REACH, 0))
        _count(bits, given, counts, logs)
        for table in range(tables):
            log = load(logs, table * LANES, LANES)
            store(all_logs, table * len(targets) + group * LANES, log)
            store(sums.moments, table * LANES, load(sums.moments, table * LANES, LANES) + log)
            store(
                sums.moments, (tables + table) * LANES, load(sums.moments, (tables + table) * LANES, LANES) + log * log
            )
        own = errors[group * LANES : (group + 1) * LANES]
        np.dot(logs.T, given.votes, own)
        sums.loss[0] += _errors(own, given.bias, targets[group * LANES :], smoothing)
        if deep:
            np.dot(given.votes, own.T, logs)
            _spread(bits, given, counts, logs, back)
            for bit in range(count):
                total = splat(np.float32(0), LANES)
                for at in range(bit * size, (bit + 1) * size, LANES):
                    slope = load(back, at, LANES) * load(heights, at, LANES)
                    store(back, at, slope)
                    total += slope
                store(sums.constants, bit * LANES, load(sums.constants, bit * LANES, LANES) - total)
            np.dot(back, recent.T, sums.weights[group])
    np.dot(all_logs, errors, sums.votes)
    for row in range(len(errors)):
        for label in range(errors.shape[1]):
            sums.bias[label] += errors[row, label]
