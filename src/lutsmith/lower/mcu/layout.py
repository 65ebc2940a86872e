"""The whole run of bytes: the bias, the tests and the banks, in that order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lutsmith.lower.mcu.banks import (
    PackedBank,
    pack_filters,
    pack_luts,
    pack_minterms,
)
from lutsmith.lower.mcu.bits import PackedTests, Slots, pack_tests
from lutsmith.lower.mcu.fields import Number, narrowest_type
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.lower.mcu.spectrum import SpectrumStream
from lutsmith.lower.mcu.stream import Stream
from lutsmith.model import UNWIRED, Bits, FilterBank, Lowerings, LutBank, MintermBank, Network, WindowFrontend

_PACKERS = Lowerings[Callable[..., Any]](
    "C", {Bits: pack_tests, LutBank: pack_luts, FilterBank: pack_filters, MintermBank: pack_minterms}
)
_IGNORE_UNWIRED_PINS = {pack_luts}  # their entries are stored so that what such a pin reads does not matter


@dataclass(frozen=True)
class Layout:
    input_type: np.dtype
    score_type: np.dtype
    bias: Number | None  # `None` for two classes, whose biases are smaller written into the code
    bias_data: bytes
    tests: tuple[PackedTests, ...]
    slots: Slots
    banks: tuple[PackedBank, ...]

    @property
    def staged(self) -> bool:
        """Whether each bank is a function of its own. One simple bank is smaller inside its caller."""
        simple = all(bank.is_simple and not bank.unrolled for bank in self.banks)
        return not simple or len(self.banks) > 1

    @property
    def size(self) -> int:
        parts = [self.bias_data, *(tests.data for tests in self.tests), *(bank.data for bank in self.banks)]
        return sum(map(len, parts))

    @property
    def breakdown(self) -> dict[str, int]:
        wires = sum(bank.tables * bank.wires.size for bank in self.banks)
        tests = sum(len(tests.data) for tests in self.tests)
        return {"tables": self.size - wires - tests, "wires": wires, "thresholds": tests}


def plan(network: Network) -> Layout | SlidingLayout:
    return plan_stream(network) if network.slides else lay_out(network)


def plan_stream(network: Network) -> SlidingLayout:
    return SpectrumStream.of(network) if network.spectrum else Stream.of(network)


def lay_out(network: Network) -> Layout:
    packers, bits = {stage: _PACKERS[stage] for stage in network.stages}, network.bits
    used = np.zeros(len(bits) + 1, bool)
    used[network.wired_bits()] = True
    reads_unwired = (packers[bank] not in _IGNORE_UNWIRED_PINS and UNWIRED in bank.wires for bank in network.banks)
    used[UNWIRED] = any(reads_unwired) or (bool(network.banks) and not used.any())
    tests, slots = packers[bits](bits, network.input_of(bits), used, input_type(network))
    bias = Number.holding(network.head.bias) if len(network.head) > 2 else None
    least, most = network.score_range()
    return Layout(
        input_type=input_type(network),
        score_type=narrowest_type(min(least.min(), -(2**15)), most.max()),
        bias=bias,
        bias_data=bias.stored(network.head.bias).tobytes() if bias else b"",
        tests=tests,
        slots=slots,
        banks=tuple(packers[bank](bank, slots) for bank in network.banks),
    )


def input_type(network: Network) -> np.dtype:
    if features_are_codes(network):
        return np.dtype(np.int32)
    return narrowest_type(network.inputs.lowest.min(), network.inputs.highest.max())


def features_are_codes(network: Network) -> bool:
    """Whether the model reads sensor windows, and its bits come out the same on their unconverted features."""
    inputs, bits = network.inputs, network.bits
    changes = inputs.exponents.any() or inputs.offsets.any() or inputs.is_companded
    if not isinstance(network.frontend, WindowFrontend) or changes:
        return False
    every = network.frontend.feature_inputs()
    if (inputs.low <= every.low).all() and (inputs.high >= every.high).all():
        return True
    low, high = inputs.low[bits.columns[:, 0]], inputs.high[bits.columns[:, 0]]
    inside = (low < bits.constants) & (bits.constants + bits.equals <= high)
    return bool(inside.all() and not bits.signs[:, 1:].any())
