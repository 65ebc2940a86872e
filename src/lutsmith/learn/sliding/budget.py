"""What sliding tables may cost, and the account that selection keeps while it spends that."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.fields import whole_bytes
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.lower.mcu.stream import BIT_RAM, SUM_RAM, Stream, Windows
from lutsmith.model import (
    UNWIRED,
    Array,
    ClassHead,
    Firmware,
    Inputs,
    Label,
    Network,
    SignalFrontend,
    SlidingBits,
    SlidingTables,
)
from lutsmith.model.stages.sliding_tables import PINS, SHIFT_BITS, VOTE_BITS

STEP_INSTRUCTIONS = 5000
MOST_TABLES = 2048
_USEFUL_TABLES = 24
_SAMPLES_SHARE = 0.3  # of RAM, for the samples that running sums reach back to
_SUM_FLASH, _BIT_FLASH, _PIN_FLASH = 5, 3, 2  # the usual widths of their fields
_PRICE_POWER = 0.7  # below 1, since a dear table's bits make later tables cheap
_SPARE = 1.05  # selection goes this far past a flash budget, and the exact count then cuts it back


@dataclass(frozen=True)
class Limits:
    """What a model of a signal must fit."""

    inputs: Inputs
    labels: tuple[Label, ...]
    frontend: SignalFrontend
    firmware: Firmware  # has the limits on flash and RAM
    table_size: int | None
    tables: int | None
    step_instructions: int | None

    def overruns(self, network: Network) -> list[tuple[str, int, int]]:
        """The name, limit and need of each budget that the network passes."""
        needs = {"table_size": network.table_bytes, "flash": flash_bytes(network), "RAM": ram_bytes(network)}
        limits = self.table_size, self.firmware.flash, self.firmware.ram
        pairs = zip(needs.items(), limits, strict=True)
        return [(name, limit, need) for (name, need), limit in pairs if limit is not None and need > limit]

    def cut_to_fit(self, with_tables: Callable[[int], Network], count: int) -> Network:
        """The network of at most `count` tables that is within every limit."""
        while overruns := self.overruns(network := with_tables(count)):
            name, limit, need = overruns[0]
            if count == 1:
                raise LutsmithError(f"{name} of {limit:,} bytes is too small for this data; one table takes {need:,}")
            count = max(1, min(count - 1, round(count * limit / need)))
        return network


@dataclass(frozen=True)
class SlidingBudget(Limits):
    @property
    def windows(self) -> Windows:
        return Windows(self.frontend.length, self.frontend.hop, len(self.frontend.channels), len(self.labels))

    @property
    def reach(self) -> int:
        """The furthest that a running sum may read back."""
        spare = (self.firmware.ram or math.inf) - self.windows.base_ram(0)
        return int(min(self.frontend.length, max(1, _SAMPLES_SHARE * spare / (2 * self.windows.channels))))

    def network(self, bits: SlidingBits, tables: SlidingTables, bias: Array, logit_scale: float = 1.0) -> Network:
        head = ClassHead(bias - bias.min(), self.labels, logit_scale)
        return Network(self.inputs, (bits, tables), head, self.frontend, firmware=self.firmware)

    def settled(self, floats: bool | None) -> SlidingBudget:
        """Unless `floats` says otherwise, floats and labels are counted if a useful model fits beside them."""
        if floats is None:
            floats = all(name != "flash" for name, _, _ in self.overruns(self._made_up(_USEFUL_TABLES)))
        budget = replace(self, firmware=replace(self.firmware, floats=floats, labels=floats))
        for name, limit, need in budget.overruns(budget._made_up(math.ceil(math.log2(len(self.labels))) + 1)):
            raise LutsmithError(f"{name} of {limit:,} bytes is too small for {budget._cause(name, need)}")
        return budget

    def _cause(self, name: str, need: int) -> str:
        windows, least = self.windows, f"the minimum is {need:,} bytes"
        if name != "RAM":
            return f"{windows.classes} classes of a signal; {least}"
        cause = f"windows of {windows.length:,} x {windows.channels:,} samples, one every {windows.hop:,}"
        return f"{cause}; {least}; use fewer channels, a longer --hop or a shorter --window"

    def _made_up(self, count: int) -> Network:
        """A model of so many tables, whose fields are as wide as any can be."""
        (length, channels), classes, rng = self.inputs.shape, len(self.labels), np.random.default_rng(0)
        sums = np.arange(2 + count // 2)
        sources, lags, widths = sums % channels, sums % 2 * (length > 2), 1 + (sums == 0)
        constants = (sums - 1) * (2**23 // len(sums))
        bits = SlidingBits(length, channels, sources, sources, lags, lags, lags, widths, sums, constants)
        wires = np.resize(sums, (count, PINS))
        wires[:, -1] = UNWIRED
        spans = np.array([[length - 1 if at % 2 else 1, length] for at in range(count)])
        tables = SlidingTables(wires, 0 * wires, wires % 2, spans, np.ones((count, classes), int), np.zeros(count, int))
        return self.network(bits, tables, rng.integers(2**23, size=classes))

    def account(self, bits: SlidingBits, tables: SlidingTables, share: float = 1.0) -> Account:
        """For choosing among these tables, with a share of what the budgets leave for tables and their bits."""
        windows, pins, least = self.windows, tables.is_wired.sum(axis=1), self._made_up(_USEFUL_TABLES)
        # A hop that the user has made very short is no reason for a worse model.
        timed, reach = replace(windows, hop=max(windows.hop, windows.length // 4)), int(bits.reaches.max()) + 1
        code = flash_bytes(least) - Stream.of(least).size + 3 * windows.classes
        time = self.step_instructions or STEP_INSTRUCTIONS
        places = 1 + (tables.spans[:, 1] < windows.length)
        record = 1 + _PIN_FLASH * pins + places * windows.count_bytes + whole_bytes(VOTE_BITS * windows.classes)
        resources: list[tuple[Any, ...]] = [  # what there is, and what a table, a bit and a running sum take of it
            (min(self.tables or MOST_TABLES, MOST_TABLES), 1, 0, 0),
            (8 * (self.table_size or math.inf), pins + SHIFT_BITS + VOTE_BITS * windows.classes, 0, 0),
            (_SPARE * ((self.firmware.flash or math.inf) - code), record, _BIT_FLASH, _SUM_FLASH),
            (
                (self.firmware.ram or math.inf) - windows.base_ram(reach),
                windows.table_ram,
                BIT_RAM,
                SUM_RAM * (bits.widths > 1),
            ),
            (
                max(time - timed.base_time(reach), time / 2),
                timed.table_times(pins),
                timed.bit_time,
                timed.sum_times(bits),
            ),
        ]
        sizes = len(pins), len(bits), len(bits.widths)
        costs = (
            np.column_stack([np.broadcast_to(row[at] / max(share * row[0], 1), size) for row in resources])
            for at, size in enumerate(sizes, 1)
        )
        return Account(tables.wires, bits.sums, *costs)


class Account:
    """Costs are `[items, resources]`, as shares of each resource. A bit or a sum is paid for once."""

    def __init__(self, wires: Array, sums: Array, table_costs: Array, bit_costs: Array, sum_costs: Array) -> None:
        # A pin that repeats an earlier one's bit or sum pays nothing, and nor does an unwired one: both get -1.
        self._bits, self._sums = _distinct(wires), _distinct(np.append(sums, -1)[wires])
        self._table_costs = table_costs
        self._bit_costs, self._sum_costs = (np.pad(costs, ((0, 1), (0, 0))) for costs in (bit_costs, sum_costs))
        self._spent = np.zeros(table_costs.shape[1])
        self.most_tables = max(1, int(1.001 / table_costs.min(axis=0).max()))

    def _costs(self, tables: Array | int) -> Array:
        shared = self._bit_costs[self._bits[tables]] + self._sum_costs[self._sums[tables]]
        return self._table_costs[tables] + shared.sum(axis=-2)

    def prices(self, tables: Array) -> Array:
        """A resource weighs more the more of it is spent. A table that does not fit has an infinite price."""
        costs = self._costs(tables)
        if not self._spent.any():
            return costs.max(axis=1) ** np.where(costs.max(axis=1) > 1, 20, 1)
        weights = (self._spent / self._spent.max()) ** 3
        return np.where((self._spent + costs).max(axis=1) <= 1 + 1e-9, (costs @ weights) ** _PRICE_POWER, np.inf)

    def buy(self, table: int) -> None:
        self._spent += self._costs(table)
        self._bit_costs[self._bits[table]] = self._sum_costs[self._sums[table]] = 0
        self._table_costs[table] = 2  # more than there is, so that it is not chosen again


def _distinct(items: Array) -> Array:
    items = np.sort(items, axis=1)
    return np.where(np.diff(items, axis=1, prepend=-1) == 0, -1, items)
