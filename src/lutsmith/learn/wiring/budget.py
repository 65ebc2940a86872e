"""What a model may cost, and what that means for the tables that training should make."""

import bisect
import math
from dataclasses import dataclass, replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.kernels.wiring.state import CELLS, PINS
from lutsmith.learn.examples import Examples
from lutsmith.learn.wiring.network import Network
from lutsmith.model.area import bit_luts, lut_count
from lutsmith.model.arrays import Array
from lutsmith.model.bits import Bits
from lutsmith.model.core import Model
from lutsmith.model.flash import flash_bytes
from lutsmith.model.frontend import Frontend
from lutsmith.model.passes import tidy
from lutsmith.model.sizes import table_bytes


@dataclass(frozen=True)
class Budget:
    """A limit on table size in bytes. Subclasses limit other costs."""

    limit: int
    examples: Examples
    frontend: Frontend | None = None
    mcu: str | None = None

    name = "table_size"
    unit = "bytes"
    predictable = True  # whether the number of tables alone sets the cost
    vote_price = 0.0  # like `bit_prices`, as a share of what a typical table is worth

    def measure(self, model: Model) -> int:
        return table_bytes(model)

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

    def model(self, network: Network) -> Model:
        return tidy(replace(network.model(self.examples), frontend=self.frontend))

    def cost(self, network: Network) -> int:
        return self.measure(self.model(network))

    @property
    def fewest_tables(self) -> int:
        """A table says one bit, so it takes this many to name a class."""
        return math.ceil(math.log2(self.examples.classes))

    def check(self, candidates: Bits) -> None:
        """Refuse a limit that not even the fewest tables, on the cheapest bits, would fit."""
        least, classes = self._least(candidates), self.examples.classes
        if self.limit < least:
            raise LutsmithError(
                f"{self.name} of {self.limit:,} {self.unit} is too small for {classes} classes; "
                f"the minimum is {least:,} {self.unit}"
            )

    def _least(self, candidates: Bits) -> int:
        tables, classes = self.fewest_tables, self.examples.classes
        if self.predictable:
            return -(-tables * self._table_bits // 8)
        network = Network.empty(candidates, classes).resized(tables)
        cheapest = np.argsort(self.bit_prices(candidates), kind="stable")[: PINS * tables]
        network.wires[:] = np.resize(cheapest, (tables, PINS))
        network.truths[:] = np.random.default_rng(0).integers(1 << 62, size=tables)
        network.votes[:] = np.arange(classes) >> np.arange(tables)[:, None] & 1
        return self.cost(network)

    def fitting_count(self, network: Network) -> int:
        """How many of the network's best tables fit or, if all do, about how many tables would."""
        spent = self.cost(network)
        if spent <= self.limit:
            each = spent / len(network)
            return len(network) + int((self.limit - spent) / max(each, 1))
        # The answer is nearly always near the top, so step down from there in growing strides.
        too_many, stride = len(network), 1
        while (fits := max(0, too_many - stride)) and self.cost(network.resized(fits)) > self.limit:
            too_many, stride = fits, 2 * stride
        counts = range(fits + 1, too_many)
        return fits + bisect.bisect(counts, self.limit, key=lambda count: self.cost(network.resized(count)))


class FlashBudget(Budget):
    """A limit on tables, wires, thresholds and code together."""

    name = "flash"
    predictable = False
    _CODE_BYTES, _TABLE_BYTES = 400, 16

    def measure(self, model: Model) -> int:
        return flash_bytes(model, self.mcu)

    def first_guess(self) -> int:
        each = self._TABLE_BYTES + self.examples.classes / 8
        return max(self.fewest_tables, int((self.limit - self._CODE_BYTES) / each))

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

    def measure(self, model: Model) -> int:
        return lut_count(model)

    def first_guess(self) -> int:
        return max(self.fewest_tables, int((self.limit - self._ARGMAX_LUTS * self.examples.classes) / self._TABLE_LUTS))

    def bit_prices(self, bits: Bits) -> Array:
        return self._LUT_PRICE * bit_luts(self.examples.inputs, bits)
