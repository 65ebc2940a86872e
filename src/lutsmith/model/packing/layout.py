"""The whole run of bytes: the bias, the tests and the banks, in that order."""

from dataclasses import dataclass

import numpy as np

from lutsmith.model.core import Model
from lutsmith.model.frontend import WindowFrontend
from lutsmith.model.packing.banks import OwnedLuts, PackedBank, SharedLuts, pack_bank
from lutsmith.model.packing.bits import PackedTests, Slots, pack_tests
from lutsmith.model.packing.fields import Number, narrowest_type
from lutsmith.model.windows import feature_inputs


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
        simple = all(isinstance(bank, OwnedLuts | SharedLuts) and not bank.unrolled for bank in self.banks)
        return not simple or len(self.banks) > 1

    @property
    def size(self) -> int:
        parts = [self.bias_data, *(tests.data for tests in self.tests), *(bank.data for bank in self.banks)]
        return sum(map(len, parts))


def lay_out(model: Model) -> Layout:
    tests, slots = pack_tests(model, input_type(model))
    bias = Number.holding(model.bias) if len(model.labels) > 2 else None
    least, most = model.score_range()
    return Layout(
        input_type=input_type(model),
        score_type=narrowest_type(min(least.min(), -(2**15)), most.max()),
        bias=bias,
        bias_data=bias.stored(model.bias).tobytes() if bias else b"",
        tests=tests,
        slots=slots,
        banks=tuple(pack_bank(bank, slots) for bank in model.banks),
    )


def input_type(model: Model) -> np.dtype:
    if features_are_codes(model):
        return np.dtype(np.int32)
    return narrowest_type(model.inputs.lowest.min(), model.inputs.highest.max())


def features_are_codes(model: Model) -> bool:
    """Whether the model reads sensor windows, and its bits come out the same on their unconverted features."""
    inputs, bits = model.inputs, model.bits
    changes = inputs.exponents.any() or inputs.offsets.any() or inputs.is_companded
    if not isinstance(model.frontend, WindowFrontend) or changes:
        return False
    every = feature_inputs(model.frontend)
    if (inputs.low <= every.low).all() and (inputs.high >= every.high).all():
        return True
    low, high = inputs.low[bits.columns[:, 0]], inputs.high[bits.columns[:, 0]]
    inside = (low < bits.constants) & (bits.constants + bits.equals <= high)
    return bool(inside.all() and not bits.signs[:, 1:].any())
