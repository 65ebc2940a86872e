"""Subtotals: tables that vote for the same classes are counted once, and their sum joins each class's heap."""

from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import combinations

import numpy as np

from lutsmith.model import Array

_FEWEST_TABLES = 5  # a sum of fewer has about as many digits as it has tables
_DEEPEST = 3  # subtotals within subtotals; each adds levels of logic
_NEIGHBOURS = 16  # classes that may share with each other, which keeps the search linear in the classes


@dataclass(frozen=True)
class Sharing:
    """Heaps are numbered from the classes on through the subtotals. A subtotal joins two earlier heaps."""

    tables: list[Array]  # for each heap, the tables that it counts itself
    joins: list[tuple[int, ...]]  # for each heap, those that take its sum


def share_votes(votes: Array) -> Sharing:
    """For booleans `[tables, classes]`, give the tables that two heaps have in common a heap of their own."""
    tables, classes = votes.shape
    packed = np.packbits(votes.T, axis=1, bitorder="little")
    heaps = [_Heap(int.from_bytes(column.tobytes(), "little")) for column in packed]
    for start in range(0, classes, _NEIGHBOURS):
        _add_subtotals(heaps, list(range(classes)[start : start + _NEIGHBOURS]))
    return Sharing([_positions(heap.tables, tables) for heap in heaps], [heap.joins for heap in heaps])


@dataclass
class _Heap:
    tables: int  # a bit for each
    joins: tuple[int, ...] = ()
    depth: int = 0


def _add_subtotals(heaps: list[_Heap], sharers: list[int]) -> None:
    """Largest overlap first. Overlaps only shrink, so one is counted again only when its turn comes."""
    overlaps: list[tuple[int, int, int]] = []

    def offer(one: int, other: int) -> None:
        if (count := (heaps[one].tables & heaps[other].tables).bit_count()) >= _FEWEST_TABLES:
            heappush(overlaps, (-count, one, other))

    for pair in combinations(sharers, 2):
        offer(*pair)
    while overlaps:
        known, one, other = heappop(overlaps)
        common = heaps[one].tables & heaps[other].tables
        if common.bit_count() < -known:
            offer(one, other)
            continue
        heaps[one].tables ^= common
        heaps[other].tables ^= common
        heaps.append(_Heap(common, (one, other), 1 + max(heaps[one].depth, heaps[other].depth)))
        if heaps[-1].depth < _DEEPEST:
            for sharer in sharers:
                offer(sharer, len(heaps) - 1)
            sharers.append(len(heaps) - 1)


def _positions(member: int, count: int) -> Array:
    packed = np.frombuffer(member.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
