"""The bits: how their tests are stored in flash, and where their values go in RAM."""

from dataclasses import dataclass

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.banks import LutBank
from lutsmith.model.bits import Bits
from lutsmith.model.core import Model
from lutsmith.model.packing.fields import Number, find_runs, with_headers

EQUALS_FLAG = 0x80
_RUN_CODE_BYTES = 16  # what the loop over a run adds to the code


@dataclass(frozen=True)
class PackedTests:
    """Bits whose sums have the same signs, in order of column. Bits that share a sum may form a run.

    A run is: the step from the last run's first column, each other term's distance from that column, the
    run's length (if `runs`, and with `EQUALS_FLAG` where comparisons are mixed), and then its constants.
    """

    signs: tuple[int, ...]
    comparisons: tuple[str, ...]  # ">=", "==" or both
    runs: bool
    step: Number
    distance: Number
    constant: Number
    count: int
    data: bytes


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


def pack_tests(model: Model) -> tuple[tuple[PackedTests, ...], Slots]:
    bits = model.bits
    least, most = bits.sum_range(model.inputs)
    always = np.append(~bits.equals & (bits.constants <= least), False)
    constant = always | np.append(bits.constants > most, True)
    used = np.zeros(len(bits) + 1, bool)  # the last place is UNWIRED
    for bank in model.banks:
        # A directly addressed table is stored so that it ignores its unwired pins.
        used[bank.wires[bank.wires >= 0] if isinstance(bank, LutBank) else bank.wires] = True
    live = np.flatnonzero(used & ~constant)

    terms = np.lexsort((bits.columns[live], np.array([2, 0, 1])[bits.signs[live]]))  # plus, minus, padding
    columns = np.take_along_axis(bits.columns[live], terms, axis=1)
    signs = np.take_along_axis(bits.signs[live], terms, axis=1)
    order = np.lexsort((bits.constants[live], bits.equals[live], *columns.T[::-1], *np.abs(signs).T, *signs.T))
    ordered = Bits(columns[order], signs[order], bits.equals[live[order]], bits.constants[live[order]])
    starts = find_runs(ordered.signs, len(live))[0] if len(live) else []
    groups = np.split(np.arange(len(live)), starts)[1:]
    needs_fixed = bool((used & constant).any()) or (bool(model.banks) and not len(live))
    return tuple(_packed(ordered.take(group)) for group in groups), _slots(live[order], always, needs_fixed)


def _packed(bits: Bits) -> PackedTests:
    comparisons = tuple("==" if equals else ">=" for equals in np.unique(bits.equals))
    mixed = len(comparisons) > 1
    constant = Number.holding(bits.constants)

    def cut(longest: int) -> PackedTests:
        starts, lengths = find_runs(np.column_stack([bits.columns, bits.equals]), longest)
        columns = bits.columns[starts]
        steps, distances = np.diff(columns[:, 0], prepend=0), columns[:, 1:] - columns[:, :1]
        step = _never_empty(steps)  # the loop ends on reaching the end of its bytes
        distance = Number.holding(distances) if distances.size else Number(0)
        headers = [step.stored(steps), distance.stored(distances).reshape(len(starts), -1)]
        if longest > 1:
            headers.append((lengths | EQUALS_FLAG * (mixed & bits.equals[starts]))[:, None])
        data = with_headers(constant.stored(bits.constants), starts, *headers)
        signs = tuple(bits.signs[0].tolist())
        return PackedTests(signs, comparisons, longest > 1, step, distance, constant, len(bits), data)

    if mixed:
        return cut(EQUALS_FLAG - 1)
    return min(cut(1), cut(255), key=lambda tests: len(tests.data) + _RUN_CODE_BYTES * tests.runs)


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
