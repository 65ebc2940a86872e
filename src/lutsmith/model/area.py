"""How many six-input LUTs the parallel circuit takes, without running a tool.

The Verilog target builds the very plans that are counted here, and fences each level of logic so that
synthesis can only drop LUTs from it. For directly addressed tables the count is therefore an upper bound on
what `lutsmith synth --fpga xc7` reports. Filters and minterm lists are left to synthesis, so their tables
are an estimate.
"""

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED, Bank, FilterBank, LutBank, MintermBank
from lutsmith.model.bits import Bits
from lutsmith.model.core import Model
from lutsmith.model.counters import counter_luts, plan_counters
from lutsmith.model.heaps import ScoreFormat, heaps
from lutsmith.model.inputs import Inputs
from lutsmith.model.tournament import argmax_luts

STAGES = ("encoder", "tables", "counting", "argmax")

_LUTS_PER_MINTERM_CLASS = 0.2
_WIDE_ROM_OVERHEAD = 1.35  # past 256 entries, the multiplexers between LUTs take LUTs too


def lut_count(model: Model) -> int:
    """LUTs of the whole parallel core, from the codes to the class."""
    return sum(lut_breakdown(model).values())


def lut_breakdown(model: Model) -> dict[str, int]:
    """LUTs of each of `STAGES`."""
    return {
        "encoder": _encoder_luts(model.inputs, model.bits.take(wired_bits(model))),
        "tables": sum(map(_table_luts, model.banks)),
        "counting": sum(counter_luts(plan_counters(heap)) for heap in heaps(model)),
        "argmax": argmax_luts(len(model.labels), ScoreFormat.of(model).width),
    }


def bit_luts(inputs: Inputs, bits: Bits) -> Array:
    """LUTs for each bit on its own. Bits that test the same sum of several inputs share its adders."""
    return _comparator_luts(inputs, bits) + _adder_luts(inputs, bits)


def wired_bits(model: Model) -> Array:
    """The bits that some table reads."""
    return np.setdiff1d(np.concatenate([[UNWIRED], *(bank.wires.ravel() for bank in model.banks)]), UNWIRED)


def sum_formats(inputs: Inputs, bits: Bits) -> tuple[Array, Array]:
    """The width of each bit's sum, and whether it is two's complement."""
    least, most = bits.sum_range(inputs)
    signed = least < 0
    return np.maximum(1, _bit_length(np.maximum(most, ~least)) + signed), signed


def _bit_length(values: Array) -> Array:
    return np.frexp(np.maximum(values, 0))[1].astype(np.int64)


def _encoder_luts(inputs: Inputs, bits: Bits) -> int:
    _, distinct_sums = np.unique(np.column_stack([bits.columns, bits.signs]), axis=0, return_index=True)
    return int(_comparator_luts(inputs, bits).sum() + _adder_luts(inputs, bits)[distinct_sums].sum())


def _comparator_luts(inputs: Inputs, bits: Bits) -> Array:
    """`>=` ignores the digits below the constant's lowest 1, and a single digit is a wire."""
    widths, signed = sum_formats(inputs, bits)
    raised = bits.constants + signed * (1 << (widths - 1))
    ignored = np.where(raised == 0, widths, _bit_length(raised & -raised) - 1)
    return _tree_luts(np.where(bits.equals, widths, widths - ignored))


def _adder_luts(inputs: Inputs, bits: Bits) -> Array:
    return (np.count_nonzero(bits.signs, axis=1) - 1) * sum_formats(inputs, bits)[0]


def _tree_luts(pins: Array) -> Array:
    """LUTs that reduce so many signals to one."""
    return np.maximum(0, -((1 - pins) // (MAX_PINS - 1)))


def _table_luts(bank: Bank) -> int:
    match bank:
        case LutBank():
            return int(bank.votes.any(axis=1).sum())
        case FilterBank():
            tables, length, classes = bank.entries.shape
            taps = (bank.hashes[:, :, None] >> np.arange(length.bit_length()) & 1).sum(axis=1)
            rom = max(1, length >> MAX_PINS) * (_WIDE_ROM_OVERHEAD if length > 256 else 1)
            combining = _tree_luts(np.array(len(bank.hashes) * (bank.combine == "and")))
            return int(tables * (_tree_luts(taps).sum() + classes * (len(bank.hashes) * rom + combining)))
        case MintermBank():
            return int(bank.entries.size * _LUTS_PER_MINTERM_CLASS)
