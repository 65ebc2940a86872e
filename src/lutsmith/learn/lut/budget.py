"""What a model may cost, and what that means for the tables that training should make."""

import bisect
import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.lut.ensemble import Ensemble
from lutsmith.learn.lut.state import CELLS, PINS
from lutsmith.lower.fpga.circuit import lut_count
from lutsmith.lower.fpga.comparators import Comparators
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes, ram_cause
from lutsmith.model import Array, Bits, Firmware, Frontend, Network
from lutsmith.model.passes import tidy


@dataclass(frozen=True)
class Budget:
    """A limit on table size in bytes. Subclasses limit other costs."""

    limit: int
    examples: Examples
    frontend: Frontend | None = None
    firmware: Firmware = field(default_factory=Firmware)

    name = "table_size"
    unit = "bytes"
    predictable = True  # whether the number of tables alone sets the cost
    vote_price = 0.0  # like `bit_prices`, as a share of a typical table's importance

    def measure(self, network: Network) -> int:
        return network.table_bytes

    def first_guess(self) -> int:
        """About how many tables fit."""
        return 8 * self.limit // self._table_bits

    @property
    def _table_bits(self) -> int:
        """Up to three classes, every table can be turned into one that votes for a single class."""
        return CELLS + self.examples.classes * (self.examples.classes > 3)

    def bit_prices(self, bits: Bits) -> Array:
        """What bringing each bit into use must save. Even where bits are free, reusing them saves flash and time."""
        return 0.01 * np.count_nonzero(bits.signs, axis=1)

    def affords_sums(self, candidates: Bits) -> bool:
        """Whether bits on two columns are worth offering."""
        return True

    def network(self, ensemble: Ensemble) -> Network:
        return tidy(replace(ensemble.network(self.examples), frontend=self.frontend, firmware=self.firmware))

    def cost(self, ensemble: Ensemble) -> int:
        """Over the limit if it takes too much RAM."""
        network, ram = self.network(ensemble), self.firmware.ram
        return max(self.measure(network), self.limit + 1 if ram is not None and ram_bytes(network) > ram else 0)

    @property
    def fewest_tables(self) -> int:
        """A table says one bit, so it takes this many to name a class."""
        return math.ceil(math.log2(self.examples.classes))

    def settled(self, candidates: Bits) -> Self:
        """The budget to train to. One that not even the fewest tables, on the cheapest bits, would fit is refused."""
        tables, classes = self.fewest_tables, self.examples.classes
        cheapest = np.argsort(self.bit_prices(candidates), kind="stable")[: PINS * tables]
        smallest = self.network(_made_up(candidates, cheapest, tables, classes))
        if (ram := self.firmware.ram) is not None and (need := ram_bytes(smallest) + PINS * tables) > ram:
            raise LutsmithError(
                f"RAM of {ram:,} bytes is too small, and the minimum is {need:,}; {ram_cause(smallest)}"
            )
        least = -(-tables * self._table_bits // 8) if self.predictable else self.measure(smallest)
        if self.limit < least:
            raise LutsmithError(
                f"{self.name} of {self.limit:,} {self.unit} is too small for {classes} classes; "
                f"the minimum is {least:,} {self.unit}"
            )
        return self

    def fitting_count(self, ensemble: Ensemble) -> int:
        """How many of the ensemble's best tables fit or, if all do, about how many tables would."""
        spent = self.cost(ensemble)
        if spent <= self.limit:
            each = spent / len(ensemble)
            return len(ensemble) + int((self.limit - spent) / max(each, 1))
        # The answer is nearly always near the top, so step down from there in growing strides.
        too_many, stride = len(ensemble), 1
        while (fits := max(0, too_many - stride)) and self.cost(ensemble.resized(fits)) > self.limit:
            too_many, stride = fits, 2 * stride
        counts = range(fits + 1, too_many)
        return fits + bisect.bisect(counts, self.limit, key=lambda count: self.cost(ensemble.resized(count)))


@dataclass(frozen=True)
class FlashBudget(Budget):
    """A limit on all that the sketch calls: tables, wires, thresholds, conversion, labels and code."""

    floats: bool | None = None  # whether the sketch must start from floats, or must not
    overhead: int = 0  # bytes that do not grow with the tables

    name = "flash"
    predictable = False
    _TABLE_BYTES = 16
    _USEFUL_TABLES = 12  # or one for each class, if that is more
    _BITS_PER_TABLE = 2  # since tables share them

    def measure(self, network: Network) -> int:
        return flash_bytes(network)

    def settled(self, candidates: Bits) -> Self:
        """Unless `floats` says otherwise, floats and labels are counted if a useful model fits beside them."""
        plain = np.flatnonzero(np.count_nonzero(candidates.signs, axis=1) == 1)
        tables = max(self._USEFUL_TABLES, self.examples.classes)
        bits = np.random.default_rng(0).permutation(plain)[: self._BITS_PER_TABLE * tables]
        useful = _made_up(candidates, bits, tables, self.examples.classes)
        floats = self.floats
        if floats is None:
            floats = self.measure(replace(self, firmware=self._firmware(True)).network(useful)) <= self.limit
        budget = replace(self, floats=floats, firmware=self._firmware(floats))
        Budget.settled(budget, candidates)
        return replace(budget, overhead=self.measure(budget.network(useful)) - int(tables * self._each))

    def _firmware(self, floats: bool) -> Firmware:
        return replace(self.firmware, floats=floats, labels=floats)

    @property
    def _each(self) -> float:
        return self._TABLE_BYTES + self.examples.classes / 8

    def affords_sums(self, candidates: Bits) -> bool:
        """The first bit on two columns brings a loop of its own, which a small budget must pay for in tables."""
        terms = np.count_nonzero(candidates.signs, axis=1)
        costs = (
            self.cost(_made_up(candidates, np.array([0, bit]), 1, self.examples.classes)) for bit in (1, terms.argmax())
        )
        without, with_sums = costs
        return 5 * (with_sums - without) <= self.limit - self.overhead

    def first_guess(self) -> int:
        return max(self.fewest_tables, int((self.limit - self.overhead) / self._each))

    def bit_prices(self, bits: Bits) -> Array:
        code_bytes = np.dtype(self.examples.inputs.code_type).itemsize
        return 0.3 * (code_bytes - 1.5 + 2 * np.count_nonzero(bits.signs, axis=1)) / self._TABLE_BYTES


class LutBudget(Budget):
    """A limit on the six-input LUTs of the parallel circuit, where every comparator and every vote has a cost."""

    name = "luts"
    unit = "LUTs"
    predictable = False
    vote_price = 0.2
    _LUT_PRICE, _TABLE_LUTS, _ARGMAX_LUTS = 1.0, 2.0, 7

    def measure(self, network: Network) -> int:
        return lut_count(network)

    def first_guess(self) -> int:
        return max(self.fewest_tables, int((self.limit - self._ARGMAX_LUTS * self.examples.classes) / self._TABLE_LUTS))

    def bit_prices(self, bits: Bits) -> Array:
        comparators = Comparators.of(bits, self.examples.inputs.codes)
        return self._LUT_PRICE * (comparators.luts + comparators.adder_luts)


def _made_up(candidates: Bits, bits: Array, tables: int, classes: int) -> Ensemble:
    """Tables that read some bits and have random entries, to see what such a model would cost."""
    ensemble = Ensemble.empty(candidates, classes).resized(tables)
    ensemble.wires[:] = np.resize(bits, (tables, PINS))
    ensemble.truths[:] = np.random.default_rng(0).integers(1 << 62, size=tables)
    ensemble.votes[:] = np.arange(classes) >> np.arange(tables)[:, None] % math.ceil(math.log2(classes)) & 1
    return ensemble
