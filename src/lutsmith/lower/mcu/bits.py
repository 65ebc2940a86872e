"""The bits: how their tests are stored in flash, and where their values go in RAM."""

from dataclasses import dataclass

import numpy as np

from lutsmith.lower.mcu.fields import Number, Pieces, find_runs, narrowest_type, with_headers
from lutsmith.model import Array, Bits, Values

FLAGS = {"equals": 0x80, "plus": 0x40, "minus": 0x20}
_RUN_CODE_BYTES = 24  # what the loop over a run adds to the code
_LOOP_CODE_BYTES = 110  # and what a further loop over tests adds
_MOST_MERGED = 512  # bits; past this, the speed of a loop for each kind of sum is worth its code


@dataclass(frozen=True)
class PackedTests:
    """Bits that one loop tests, in order of column. Bits that share a sum may form a run.

    A run is: the step from the last run's first column, the run's length (if `runs`), each other term's
    distance from that column, and then its constants. Where runs differ in their comparison or in their second
    term, `flags` names the `FLAGS` in the length that tell them apart.
    """

    signs: tuple[int, ...]  # 0 for a second term that depends on the flags
    comparison: str  # of a run without the flag for equality
    flags: tuple[str, ...]
    runs: bool
    value_type: np.dtype
    step: Number
    distance: Number
    constant: Number
    count: int
    data: bytes

    @property
    def longest(self) -> int:
        return _longest_run(self.flags)

    def pieces(self, slots: Slots) -> Pieces:
        size, terms = self.value_type.itemsize, len(self.signs) - 1
        return {
            f"tests of {size} bytes": 1,
            "term": terms,
            "term byte": size * terms,
            f"constant byte of {size}": self.constant.size,
            "constant base": self.constant.base != 0,
            "test runs": self.runs,
            "mixed tests": size * ("equals" in self.flags),
            "flagged term byte": size * len({"plus", "minus"} & set(self.flags)),
            "distance base": terms * (self.distance.base != 0),
            "packed tests": slots.shift_bits > 0,
            "wide column": self.step.size - 1 + terms * max(0, self.distance.size - 1),
        }


@dataclass(frozen=True)
class Slots:
    """An array of `size` bytes that each hold `2**shift_bits` bits, filled from their high end.

    Few bits get a byte each. More share bytes, so that a wire is still one byte and a short shift.
    """

    size: int
    shift_bits: int
    fixed: tuple[int, ...]  # leading bytes that hold a constant 0 and a constant 1, if any pin needs them
    padding: int  # unused places in the first byte that the tests fill
    index: Array  # [the model's bits, then UNWIRED]
    shift: Array


def pack_tests(bits: Bits, given: Values, used: Array, input_type: np.dtype) -> tuple[tuple[PackedTests, ...], Slots]:
    """`used` says of each bit, and last of `UNWIRED`, whether the code reads it."""
    ranges = bits.output(given)
    always = np.append(ranges.lowest, False)
    constant = always | np.append(~ranges.highest, True)
    live = np.flatnonzero(used & ~constant)

    terms = np.lexsort((bits.columns[live], np.array([2, 0, 1])[bits.signs[live]]))  # plus, minus, padding
    columns = np.take_along_axis(bits.columns[live], terms, axis=1)
    signs = np.take_along_axis(bits.signs[live], terms, axis=1)
    tests = Bits(columns, signs, bits.equals[live], bits.constants[live])
    plans = [_grouped(tests, signs)]
    if len(plans[0]) > 1 and len(live) <= _MOST_MERGED and not signs[:, 2:].any():
        plans.append(_grouped(tests, signs[:, :1]))
    packings = [tuple(_packed(tests.take(group), given, input_type) for group in plan) for plan in plans]
    best = int(np.argmin([sum(_cost(part) + _LOOP_CODE_BYTES for part in packed) for packed in packings]))
    order = np.concatenate([np.empty(0, int), *plans[best]])
    return packings[best], _slots(live[order], always, needs_fixed=bool((used & constant).any()))


def _grouped(bits: Bits, keys: Array) -> list[Array]:
    """The bits with equal keys, each group in the order in which it is stored."""
    order = np.lexsort((bits.constants, bits.equals, *bits.signs.T, *bits.columns.T[::-1], *keys.T))
    return np.split(order, find_runs(keys[order], len(bits))[0][1:]) if len(bits) else []


def _cost(tests: PackedTests) -> int:
    return len(tests.data) + _RUN_CODE_BYTES * tests.runs


def _longest_run(flags: tuple[str, ...]) -> int:
    return min((FLAGS[flag] for flag in flags), default=256) - 1


def _packed(bits: Bits, given: Values, input_type: np.dtype) -> PackedTests:
    second = bits.signs[:, :2][:, -1]
    marks = {"equals": bits.equals, "plus": second > 0, "minus": second < 0}
    flags = tuple(flag for flag, marked in marks.items() if marked.any() and not marked.all())
    signs = tuple(np.where(np.ptp(bits.signs, axis=0), 0, bits.signs[0]).tolist())
    (least, most), limits = bits.sum_range(given), np.iinfo(input_type)
    value_type = narrowest_type(min(least.min(), limits.min), max(most.max(), limits.max))
    comparison, constant = "==" if bits.equals.all() else ">=", Number.holding(bits.constants)

    def cut(longest: int) -> PackedTests:
        starts, lengths = find_runs(np.column_stack([bits.columns, bits.signs, bits.equals]), longest)
        columns = bits.columns[starts]
        steps = np.diff(columns[:, 0], prepend=0)
        distances = (columns[:, 1:] - columns[:, :1]) * (bits.signs[starts, 1:] != 0)
        step = _never_empty(steps)  # the loop ends on reaching the end of its bytes
        distance = Number.holding(distances) if distances.size else Number(0)
        flagged = Number(int(longest > 1)).stored(lengths + sum(FLAGS[flag] * marks[flag][starts] for flag in flags))
        headers = step.stored(steps), flagged, distance.stored(distances).reshape(len(starts), -1)
        data = with_headers(constant.stored(bits.constants), starts, *headers)
        return PackedTests(signs, comparison, flags, longest > 1, value_type, step, distance, constant, len(bits), data)

    in_runs = cut(_longest_run(flags))
    return in_runs if flags else min(cut(1), in_runs, key=_cost)


def _never_empty(steps: Array) -> Number:
    return Number.holding(np.append(steps, [0, 1]))


def _slots(computed: Array, always: Array, needs_fixed: bool) -> Slots:
    for shift_bits in range(4):
        fixed = () if not needs_fixed else (0b10,) if shift_bits else (0, 1)
        size = len(fixed) + -(-len(computed) >> shift_bits)
        if size <= (256 if shift_bits else 512):  # sharing bytes between few bits saves less than its code costs
            break
    per_byte = 1 << shift_bits
    padding = -len(computed) % per_byte
    index, shift = always * int(not shift_bits), always * int(shift_bits > 0)
    places = padding + np.arange(len(computed))
    index[computed] = len(fixed) + places // per_byte
    shift[computed] = per_byte - 1 - places % per_byte
    return Slots(size, shift_bits, fixed, padding, index, shift)
