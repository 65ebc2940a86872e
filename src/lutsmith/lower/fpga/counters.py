"""Plans for compressor trees, which add up a heap of weighted bits.

A carry chain gives one full adder free with each LUT, provided that one operand of each position is a plain
wire. The LUT's five other pins can then count a few more bits first. The counter that this makes of five
ones and a two takes two LUTs and leaves three bits of six, so a vote costs two thirds of a LUT.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

_LUTS_PER_LEVEL = 0.1  # what one more level of delay must save, times the square root of the number of bits
_BEAM = 10  # partial plans that the search keeps at each level
_LUTS_PER_BIT, _LEVELS_PER_DOUBLING = 0.7, 1.5  # the search's guess at the work that is left
_SHARES = (1, 1 / 2, 1 / 4, 0)  # of a tall column, that a level must work on
_LARGE_HEAP = 150  # past this many bits the last share is not tried, which keeps the depth logarithmic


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

    @cached_property
    def demands(self) -> tuple[tuple[int, int, int], ...]:
        """Each column, and the plain and the inverted bits taken from it."""
        columns = enumerate(zip(self.heights, self.inverted, strict=True))
        return tuple((column, height - inverted, inverted) for column, (height, inverted) in columns)

    @property
    def chained(self) -> bool:
        return self.groups[0].addends[0]

    @cached_property
    def outputs(self) -> int:
        if not self.chained:
            return len(self.heights)
        most = sum(height << position for position, height in enumerate(self.heights))
        return len(self.heights) + (most >> len(self.heights) > 0)

    @cached_property
    def luts(self) -> int:
        # Yosys builds a sum of two bits from LUTs alone.
        return len(self.heights) if self.outputs > 2 else self.outputs


class Heap(NamedTuple):
    """How many bits there are of each weight, lowest first. The sum is taken modulo `2**len(plain)`."""

    plain: tuple[int, ...]
    inverted: tuple[int, ...]

    @property
    def bits(self) -> int:
        return sum(self.plain) + sum(self.inverted)


Level = tuple[tuple[int, Counter], ...]  # counters that work side by side, each with its lowest column
Plan = tuple[Level, ...]


@lru_cache(maxsize=4096)
def plan_counters(heap: Heap) -> Plan:
    """Levels of counters that leave at most one plain bit in each column, found by a beam search."""
    level_cost = _LUTS_PER_LEVEL * math.sqrt(heap.bits)
    best: tuple[float, Plan] = math.inf, ()
    beam: list[tuple[float, Plan, Heap]] = [(0, (), heap)]
    while beam:
        followers: dict[Heap, tuple[float, Plan, Heap]] = {}
        for cost, plan, left in beam:
            last = _last_level(left)
            if last is not None and (total := cost + counter_luts((last,)) + level_cost * bool(last)) < best[0]:
                best = total, (*plan, last) if last else plan
            for after, level in _next_levels(left):
                total = cost + counter_luts((level,)) + level_cost
                if total < followers.get(after, best)[0]:
                    followers[after] = total, (*plan, level), after
        beam = sorted(followers.values(), key=lambda state: state[0] + _outlook(state[2], level_cost))[:_BEAM]
    return best[1]


def _outlook(heap: Heap, level_cost: float) -> float:
    """A guess at what it will cost to finish."""
    excess = [max(0, plain + inverted - 1) for plain, inverted in zip(*heap, strict=True)]
    return _LUTS_PER_BIT * sum(excess) + level_cost * _LEVELS_PER_DOUBLING * math.log2(2 + max(excess))


def counter_luts(plan: Plan) -> int:
    return sum(counter.luts for level in plan for _, counter in level)


@lru_cache(maxsize=4096)
def sum_digits(heap: Heap) -> tuple[int, ...]:
    """For each column, whether the plan leaves a bit in it."""
    left = list(map(sum, zip(*heap, strict=True)))
    for level in plan_counters(heap):
        for column, counter in level:
            for at in range(column, min(column + counter.outputs, len(left))):
                left[at] += 1 - (*counter.heights, 0)[at - column]
    return tuple(left)


def _shape(ones: int, twos: int, *addends: int, carry_in: bool = True) -> Counter:
    return Counter((Group(ones, twos, tuple(map(bool, addends))),), carry_in)


# On Xilinx parts a carry-in takes the pin of the first addend, which must then pass through its LUT. So
# with a carry-in, the first LUT has only five pins.
_MOST_ONES_WITH_CARRY = 4
_EFFICIENT = (_shape(3, 0, 1, 1), _shape(4, 1, 1, 1, 1), _shape(3, 2, 1, 1, 1))
_PREFERENCES = (_EFFICIENT, _EFFICIENT[::-1], (_EFFICIENT[1], _EFFICIENT[0]))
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


@lru_cache(maxsize=4096)
def _next_levels(heap: Heap) -> list[tuple[Heap, Level]]:
    """Some levels that are worth a try, each with the heap that it leaves."""
    shares = _SHARES[:-1] if heap.bits > _LARGE_HEAP else _SHARES
    drafts = [_Draft(heap).compress(shapes, share) for shapes in _PREFERENCES for share in shares]
    if not all(draft.counters for draft in drafts):
        tall = [column for column, pair in enumerate(zip(*heap, strict=True)) if sum(pair) > 2]
        for column in tall:
            for shape in _LAST_RESORTS if column < len(heap.plain) - 1 else [_parity(3)]:
                drafts.append(_Draft(heap))
                drafts[-1].take(column, shape)
        if not any(draft.counters for draft in drafts):
            drafts.append(_Draft(heap).invert())
    return list({draft.result(): tuple(draft.counters) for draft in drafts if draft.counters}.items())


class _Draft:
    """A level under construction."""

    def __init__(self, heap: Heap) -> None:
        self.plain, self.inverted = list(heap.plain), list(heap.inverted)
        self.made = [0] * len(self.plain)
        self.counters: list[tuple[int, Counter]] = []

    def height(self, column: int) -> int:
        return self.plain[column] + self.inverted[column]

    def compress(self, shapes: tuple[Counter, ...], share: float) -> _Draft:
        """Efficient counters need a bit from the next column. Where there are too few, wasteful ones make
        some, until `share` of a tall column is being worked on."""
        heights = [self.height(column) for column in range(len(self.plain))]
        for column, height in enumerate(heights):
            if self.height(column) < 5:
                continue
            for shape in shapes if column < len(heights) - 1 else [_parity(6)]:
                self.take(column, shape, height)
            if 2 * height > max(heights):
                goal = height - math.ceil(height // 5 * share) * 5
                for shape in _STARTERS:
                    self.take(column, shape, (self.height(column) - goal + 4) // 5)
        return self

    def invert(self) -> _Draft:
        for column, count in enumerate(self.inverted):
            if count:
                self.take(column, _parity(1))
        return self

    def take(self, column: int, shape: Counter, most: int = 1) -> int:
        """Add up to `most` counters of this shape, while there are bits for them, and say how many.
        Inverted bits go to a counter's LUTs first."""
        if column + len(shape.heights) > len(self.plain):
            return 0
        added = 0
        while added < most:
            inverted = self.inverted[column : column + len(shape.heights)]
            counter = _with_inverted(shape, tuple(min(6, bits) for bits in inverted)) if any(inverted) else shape
            count = most - added
            for at, plain, others in counter.demands:
                if plain:
                    count = min(count, self.plain[column + at] // plain)
                if others:
                    count = min(count, inverted[at] // others)
            if not count:
                break
            for at, plain, others in counter.demands:
                self.plain[column + at] -= plain * count
                self.inverted[column + at] -= others * count
            for output in range(column, min(column + counter.outputs, len(self.made))):
                self.made[output] += count
            self.counters += [(column, counter)] * count
            added += count
        return added

    def result(self) -> Heap:
        return Heap(tuple(map(sum, zip(self.plain, self.made, strict=True))), tuple(self.inverted))


@cache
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
