"""The plan for a compare stage: adders for its sums, and a chain of LUTs for each bit."""

from dataclasses import dataclass

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.model import Array, Bits, Values


@dataclass(frozen=True)
class Comparators:
    """An item for each bit. With its sign inverted, a two's complement sum sorts like an unsigned one."""

    widths: Array  # of the sum
    signed: Array  # whether it is two's complement
    patterns: Array  # the constant, with its sign inverted likewise
    firsts: Array  # the lowest digit that is compared: `>=` ignores those below the pattern's lowest 1
    adder_luts: Array  # which bits on the same sum share

    @classmethod
    def of(cls, bits: Bits, given: Values) -> Comparators:
        least, most = bits.sum_range(given)
        signed = least < 0
        widths = np.maximum(1, _bit_length(np.maximum(most, ~least)) + signed)
        patterns = bits.constants + signed * (1 << (widths - 1))
        firsts = np.where(patterns == 0, widths, _bit_length(patterns & -patterns) - 1) * ~bits.equals
        return cls(widths, signed, patterns, firsts, (np.count_nonzero(bits.signs, axis=1) - 1) * widths)

    @property
    def luts(self) -> Array:
        return tree_luts(self.widths - self.firsts)


def tree_luts(pins: Array) -> Array:
    """LUTs that reduce so many signals to one. A single signal is a wire."""
    return np.maximum(0, -((1 - pins) // (MAX_PINS - 1)))


def _bit_length(values: Array) -> Array:
    return np.frexp(np.maximum(values, 0))[1].astype(np.int64)
