"""The plan of the parallel circuit, and how many six-input LUTs it takes, without running a tool.

The Verilog target builds this very plan, and fences each level of logic so that synthesis can only drop LUTs from it.
For directly addressed tables the count is therefore an upper bound on what `lutsmith synth --fpga xc7` reports.
Filters and minterm lists are left to synthesis, so their tables are an estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.fpga.banks import DIGITS, BankPlan, plan_filters, plan_luts, plan_minterms
from lutsmith.lower.fpga.comparators import Comparators
from lutsmith.lower.fpga.counters import Heap, counter_luts, plan_counters, sum_digits
from lutsmith.lower.fpga.sharing import share_votes
from lutsmith.lower.fpga.tournament import argmax_luts
from lutsmith.model import Bits, FilterBank, Lowerings, LutBank, MintermBank, Network
from lutsmith.model.arrays import integer_width

STAGES = ("encoder", "tables", "counting", "argmax")

_PLANS = Lowerings[Callable[..., Any]](
    "Verilog", {Bits: Comparators.of, LutBank: plan_luts, FilterBank: plan_filters, MintermBank: plan_minterms}
)


@dataclass(frozen=True)
class ScoreFormat:
    """A circuit holds `score - offset`, which is never negative, in `width` bits."""

    offset: int
    width: int

    @classmethod
    def of(cls, network: Network) -> ScoreFormat:
        least, most = network.score_range()
        return cls(int(least.min()), integer_width(0, int(most.max() - least.min())))


class Circuit:
    """Tables are numbered through all banks. Each class has a heap of bits to add up, and so has each subtotal."""

    def __init__(self, network: Network) -> None:
        check_stages(network)
        self.classes, self.score = len(network.head), ScoreFormat.of(network)
        self.wired = network.wired_bits()
        self.bits = network.bits.take(self.wired)
        self.comparators: Comparators = _PLANS[network.bits](self.bits, network.input_of(network.bits))
        self.banks: list[BankPlan] = [_PLANS[bank](bank) for bank in network.banks]
        constants = sum((bank.constants for bank in self.banks), network.head.bias.astype(np.int64))
        self.constants = (constants - self.score.offset) % (1 << self.score.width)  # that join each class's heap
        shareable = [np.zeros((0, self.classes), bool), *(bank.shareable for bank in self.banks)]
        self.sharing = share_votes(np.concatenate(shareable))
        self.counters = list(map(plan_counters, self._heaps()))

    def _heaps(self) -> list[Heap]:
        width, classes = self.score.width, self.classes
        plain, inverted = np.zeros((2, len(self.sharing.tables), max(width, DIGITS)), np.int64)
        plain[:classes, :width] = self.constants[:, None] >> np.arange(width) & 1
        plain[:, 0] += list(map(len, self.sharing.tables))
        for bank in self.banks:
            plain[:classes, :DIGITS] += bank.plain
            inverted[:classes, :DIGITS] += bank.inverted
        heaps = []
        for index, joins in reversed(list(enumerate(self.sharing.joins))):
            heaps.append(Heap(tuple(plain[index, :width].tolist()), tuple(inverted[index, :width].tolist())))
            if joins:
                plain[list(joins), :width] += sum_digits(heaps[-1])
        return heaps[::-1]

    def luts(self) -> dict[str, int]:
        """Of each of `STAGES`."""
        _, distinct_sums = np.unique(np.column_stack([self.bits.columns, self.bits.signs]), axis=0, return_index=True)
        return {
            "encoder": int(self.comparators.luts.sum() + self.comparators.adder_luts[distinct_sums].sum()),
            "tables": sum(bank.luts for bank in self.banks),
            "counting": sum(map(counter_luts, self.counters)),
            "argmax": argmax_luts(self.classes, self.score.width),
        }


def check_stages(network: Network) -> None:
    """Refuse a stage that no circuit has."""
    try:
        for stage in network.stages:
            _PLANS[stage]
    except LutsmithError as error:
        raise LutsmithError(f"{error}; export it as C, or train with --luts for a model that has a circuit") from None


def lut_count(network: Network) -> int:
    """LUTs of the whole parallel core, from the codes to the class."""
    return sum(Circuit(network).luts().values())
