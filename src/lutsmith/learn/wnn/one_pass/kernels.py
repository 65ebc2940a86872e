"""Counting how often each class's rows reach each table entry, which is all that one-pass methods learn."""

from typing import NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, kernel


class Tally(NamedTuple):
    """Table `t` has seen `tuples[starts[t]:starts[t + 1]]`, in rising order, so many times each."""

    starts: Array  # int64
    tuples: Array  # uint64
    counts: Array  # uint32


@kernel
def merge_tallies(first: Tally, second: Tally) -> Tally:
    """The sum of two tallies. Either may list a tuple several times in a row."""
    starts = np.zeros(len(first.starts), np.int64)
    tuples = np.empty(len(first.tuples) + len(second.tuples), np.uint64)
    counts = np.empty(len(tuples), np.uint32)
    left = right = size = 0
    for table in range(len(starts) - 1):
        left_end, right_end = first.starts[table + 1], second.starts[table + 1]
        while left < left_end or right < right_end:
            if right == right_end or (left < left_end and first.tuples[left] <= second.tuples[right]):
                value, count = first.tuples[left], first.counts[left]
                left += 1
            else:
                value, count = second.tuples[right], second.counts[right]
                right += 1
            if size > starts[table] and tuples[size - 1] == value:
                counts[size - 1] += count
            else:
                tuples[size], counts[size] = value, count
                size += 1
        starts[table + 1] = size
    return Tally(starts, tuples[:size].copy(), counts[:size].copy())


@kernel
def locate_tuples(part: Tally, whole: Tally) -> Array:
    """Where each tuple of `part` is in `whole`, which lists them all."""
    places = np.empty(len(part.tuples), np.int64)
    for table in range(len(part.starts) - 1):
        place = whole.starts[table]
        for index in range(part.starts[table], part.starts[table + 1]):
            while whole.tuples[place] != part.tuples[index]:
                place += 1
            places[index] = place
    return places


@kernel
def count_addresses(
    addresses: Array, targets: Array, reads: int, conservative: bool, counts: Array, first: int, last: int
) -> None:
    """Insert rows into tables `first:last` of counting Bloom filters, `counts[class, table, entry]`.

    A conservative insertion raises only the counters that are lowest. Otherwise all are raised. Either way a
    counter is raised once, even if several hashes reach it.
    """
    before = np.empty(reads, np.uint32)
    for table in range(first, last):
        for row in range(len(targets)):
            label, least = np.uint32(targets[row]), np.uint32(0xFFFFFFFF)
            for read in range(reads):
                before[read] = counts[label, table, addresses[table * reads + read, row]]
                least = min(least, before[read])
            for read in range(reads):
                raised = max(before[read], least + 1) if conservative else before[read] + 1
                counts[label, table, addresses[table * reads + read, row]] = raised


@kernel
def least_counts(addresses: Array, counts: Array, responses: Array) -> None:
    """`responses[table, row]`: the lowest of the counters that a row reads in `counts[table, entry]`."""
    reads = len(addresses) // len(counts)
    for table in range(len(counts)):
        for row in range(responses.shape[1]):
            least = counts[table, addresses[table * reads, row]]
            for read in range(1, reads):
                least = min(least, counts[table, addresses[table * reads + read, row]])
            responses[table, row] = least


@kernel
def bleached_scores(responses: Array, thresholds: Array) -> Array:
    """`[rows, thresholds]`: how many of `responses[table, row]` reach each of the rising thresholds."""
    levels = np.zeros(thresholds[-1] + 1, np.uint32)
    for index in range(len(thresholds)):
        levels[thresholds[index] : thresholds[min(index + 1, len(thresholds) - 1)] + 1] = index + 1
    reached = np.zeros((responses.shape[1], len(thresholds) + 1), np.int32)
    for first in range(0, len(reached), 64):
        for table in range(len(responses)):
            for row in range(first, min(first + 64, len(reached))):
                reached[row, levels[min(responses[table, row], len(levels) - 1)]] += 1
    for row in range(len(reached)):
        for index in range(len(thresholds) - 1, 0, -1):
            reached[row, index] += reached[row, index + 1]
    return reached[:, 1:]
