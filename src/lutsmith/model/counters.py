"""Plans for compressor trees, which add up a heap of weighted bits.

A carry chain gives one full adder free with each LUT, provided that one operand of each position is a plain
wire. The LUT's five other pins can then count a few more bits first. The counter that this makes of five
ones and a two takes two LUTs and leaves three bits of six, so a vote costs two thirds of a LUT.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

_LUTS_PER_LEVEL = 0.1  # what one more level of delay must save, times the square root of the number of bits


class Group(NamedTuple):
    """A few neighbouring positions of a counter, one LUT each, and the bits that those LUTs count."""

    ones: int
    twos: int
    addends: tuple[bool, ...]  # for each position, whether one more bit joins on the carry chain
    inverted: tuple[int, int] = (0, 0)  # how many of the ones and twos arrive inverted; addends cannot

    @property
    def counted(self) -> tuple[int, ...]:
        """The bits that pass through the LUTs, for each position."""
        return (self.ones, self.twos, 0)[: len(self.addends)]


@dataclass(frozen=True)
class Counter:
    """A generalised parallel counter: bits of a few weights in, their sum in binary out."""

    groups: tuple[Group, ...]  # least significant first
    carry_in: bool

    @cached_property
    def heights(self) -> tuple[int, ...]:
        """The bits taken from each column, lowest first."""
        taken = [bits + addend for g in self.groups for bits, addend in zip(g.counted, g.addends, strict=True)]
        return (taken[0] + self.carry_in, *taken[1:])

    @cached_property
    def inverted(self) -> tuple[int, ...]:
        """How many of each column's bits arrive inverted."""
        return tuple(bits for group in self.groups for bits in (*group.inverted, 0)[: len(group.addends)])

    @property
    def chained(self) -> bool:
        return self.groups[0].addends[0]

    @cached_property
    def outputs(self) -> int:
        if not self.chained:
            return len(self.heights)
        most = sum(height << position for position, height in enumerate(self.heights))
        return len(self.heights) + (most >> len(self.heights) > 0)

    @property
    def luts(self) -> int:
        # Yosys builds a sum of two bits from LUTs alone.
        return len(self.heights) if self.outputs > 2 else self.outputs


class Heap(NamedTuple):
    """How many bits there are of each weight, lowest first. The sum is taken modulo `2**len(plain)`."""

    plain: tuple[int, ...]
    inverted: tuple[int, ...]


Level = tuple[tuple[int, Counter], ...]  # counters that work side by side, each with its lowest column


@lru_cache(maxsize=4096)
def plan_counters(heap: Heap) -> tuple[Level, ...]:
    """Levels of counters that leave at most one plain bit in each column."""
    level_cost = _LUTS_PER_LEVEL * math.sqrt(sum(heap.plain) + sum(heap.inverted))
    plans = (
        plan
        for shapes in (_EFFICIENT, _EFFICIENT[::-1])
        for share in (1, 1 / 2, 1 / 3, 1 / 4)
        for plan in _plans(heap, shapes, share)
    )
    return min(plans, key=lambda plan: counter_luts(plan) + level_cost * len(plan))


def counter_luts(plan: tuple[Level, ...]) -> int:
    return sum(counter.luts for level in plan for _, counter in level)


def _shape(ones: int, twos: int, *addends: int, carry_in: bool = True) -> Counter:
    return Counter((Group(ones, twos, tuple(map(bool, addends))),), carry_in)


# On Xilinx parts a carry-in takes the pin of the first addend, which must then pass through its LUT. So
# with a carry-in, the first LUT has only five pins.
_MOST_ONES_WITH_CARRY = 4
_EFFICIENT = (_shape(3, 0, 1, 1), _shape(4, 1, 1, 1, 1), _shape(3, 2, 1, 1, 1))
_STARTERS = (_shape(3, 0, 1, 0), _shape(6, 0, 0, 0, 0, carry_in=False))  # these need only one column
_LAST_RESORTS = (
    _shape(3, 2, 1, 1, 0),
    _shape(4, 1, 1, 1, 0),
    _shape(4, 0, 1, 1, 1),
    Counter((Group(1, 0, (True,)), Group(1, 0, (True,))), True),
    *_STARTERS,
    _shape(3, 2, 0, 0, 0, carry_in=False),
    _shape(3, 0, 0, 0, carry_in=False),
)


def _plans(heap: Heap, shapes: tuple[Counter, ...], share: float) -> list[tuple[Level, ...]]:
    """Compress level by level, noting each point from which one more level can finish the sum."""
    plans: list[tuple[Level, ...]] = []
    levels: tuple[Level, ...] = ()
    while True:
        if (last := _last_level(heap)) is not None:
            plans.append((*levels, last) if last else levels)
        draft = _Draft(heap)
        draft.compress(shapes, share)
        if not draft.counters and not draft.take_any(_LAST_RESORTS):
            if last is not None:
                return plans
            draft.invert()
        levels, heap = (*levels, tuple(draft.counters)), draft.result()


class _Draft:
    """A level under construction."""

    def __init__(self, heap: Heap) -> None:
        self.plain, self.inverted = list(heap.plain), list(heap.inverted)
        self.made = [0] * len(self.plain)
        self.counters: list[tuple[int, Counter]] = []

    def height(self, column: int) -> int:
        return self.plain[column] + self.inverted[column]

    def compress(self, shapes: tuple[Counter, ...], share: float) -> None:
        """Efficient counters need a bit from the next column. Where there are too few, wasteful ones make
        some, until `share` of a tall column is being worked on."""
        heights = [self.height(column) for column in range(len(self.plain))]
        for column, height in enumerate(heights):
            if column == len(heights) - 1:
                while self.take(column, _parity(6)):
                    pass
            for shape in shapes:
                while self.height(column) >= 5 and self.take(column, shape):
                    pass
            goal = height - math.ceil(height // 5 * share) * 5 if 2 * height > max(heights) else height
            for shape in _STARTERS:
                while self.height(column) > goal and self.take(column, shape):
                    pass

    def take_any(self, shapes: tuple[Counter, ...]) -> bool:
        columns = [column for column in range(len(self.plain)) if self.height(column) > 2]
        if any(self.take(column, shape) for shape in shapes for column in columns):
            return True
        return any(self.take(column, _parity(min(6, self.height(column)))) for column in columns)

    def invert(self) -> None:
        for column, count in enumerate(self.inverted):
            if count:
                self.take(column, _parity(1))

    def take(self, column: int, shape: Counter) -> bool:
        """Add a counter of this shape, if there are bits for it. Inverted bits go to its LUTs first."""
        span = slice(column, column + len(shape.heights))
        plain, inverted = self.plain[span], self.inverted[span]
        if len(plain) < len(shape.heights):
            return False
        counter = _with_inverted(shape, tuple(min(6, bits) for bits in inverted))
        needed = [height - bits for height, bits in zip(counter.heights, counter.inverted, strict=True)]
        if any(need > have for need, have in zip(needed, plain, strict=True)):
            return False
        self.plain[span] = [have - need for need, have in zip(needed, plain, strict=True)]
        self.inverted[span] = [have - need for need, have in zip(counter.inverted, inverted, strict=True)]
        for output in range(column, min(column + counter.outputs, len(self.made))):
            self.made[output] += 1
        self.counters.append((column, counter))
        return True

    def result(self) -> Heap:
        return Heap(tuple(map(sum, zip(self.plain, self.made, strict=True))), tuple(self.inverted))


def _parity(ones: int) -> Counter:
    """One LUT that drops its carries, for the top column. With one bit it serves as an inverter."""
    return _shape(ones, 0, 0, carry_in=False)


@lru_cache(maxsize=4096)
def _with_inverted(shape: Counter, inverted: tuple[int, ...]) -> Counter:
    groups = []
    for group in shape.groups:
        ones, twos = (*inverted, 0)[:2]
        groups.append(group._replace(inverted=(min(group.ones, ones), min(group.twos, twos))))
        inverted = inverted[len(group.addends) :]
    return Counter(tuple(groups), shape.carry_in)


def _last_level(heap: Heap) -> Level | None:
    """Counters that finish the sum in one level, if any do."""
    draft, column = _Draft(heap), 0
    while column < len(heap.plain):
        height = draft.height(column)
        if height <= 1 and not heap.inverted[column]:
            column += 1
            continue
        alone = height == 1 or (column == len(heap.plain) - 1 and height <= 6)
        shape = _parity(height) if alone else _adder(heap.plain[column:], heap.inverted[column:])
        if shape is None or not draft.take(column, shape):
            return None
        column += shape.outputs
    return tuple(draft.counters)


def _adder(plain: tuple[int, ...], inverted: tuple[int, ...]) -> Counter | None:
    """One carry chain that takes every bit from the first column up to the first empty one."""
    heights = [sum(pair) for pair in zip(plain, inverted, strict=True)] + [0, 0]
    if not plain[0]:
        return None
    carry_in = plain[0] > 1 and heights[0] > 2
    heights[0] -= carry_in
    groups, column = [], 0
    while heights[column]:
        addends = [bits > 0 for bits in (*plain[column : column + 3], 0, 0)[:3]]
        addends[0] &= heights[column] > 1
        ones, twos, fours = (heights[column + at] - addends[at] for at in range(3))
        twos *= ones > 1
        span = (ones + 2 * twos).bit_length()
        most_ones = _MOST_ONES_WITH_CARRY if carry_in and not column else 5
        if ones > most_ones or ones + twos > 5 or span > 3 or (span == 3 and fours):
            return None
        groups.append(Group(ones, twos, tuple(addends[: min(span, len(plain) - column)])))
        column += len(groups[-1].addends)
    return Counter(tuple(groups), carry_in)
