"""What the papers' classifiers share: a thermometer code, cut into tuples at random."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.estimator import Count, TableClassifier
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.thermometers import Thermometer, thermometer_bits
from lutsmith.learn.wnn.tuples import table_count
from lutsmith.limits import MAX_BITS, MAX_TABLES, check_limit
from lutsmith.model import Bits
from lutsmith.sizes import format_size, parse_size

_LEVELS = (2, 24)  # of a thermometer that is left to size itself


@dataclass(eq=False, repr=False, kw_only=True)
class RandomlyWired(TableClassifier):
    """The parameters that every such classifier has. The dataclass writes the `__init__` that scikit-learn reads."""

    bits: Annotated[int, Meta(ge=1, le=4096)] | None = None
    thermometer: Thermometer | None = None
    tuple_size: Any = None
    tables: Count | None = None
    table_size: str | int | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        self._budget()

    def _budget(self) -> float:
        """In bits."""
        return math.inf if self.table_size is None else 8 * parse_size(self.table_size)

    def _check_budget(self, least_bits: int, what: str) -> None:
        if least_bits > self._budget():
            least = format_size(-(-least_bits // 8))
            raise LutsmithError(f"table_size={self.table_size!r} is too small: {what} takes {least}")

    def _encoding(self, examples: Examples, row_bits: int, usual: Thermometer) -> tuple[Bits, dict[str, Any]]:
        """The bits of a row, about `row_bits` of them unless `bits` says otherwise, and the settings used."""
        levels = int(self.bits or np.clip(row_bits // len(examples.inputs), *_LEVELS))
        check_limit(levels * len(examples.inputs), MAX_BITS, "bits in a row", "lower bits")
        kind = self.thermometer or usual
        return thermometer_bits(examples, levels, kind), {"bits": levels, "thermometer": kind}

    def _table_count(self, bit_count: int, tuple_size: int, enough: int) -> int:
        """The papers read each bit once. Narrow data is read again to have `tables` or, left to itself, `enough`."""
        count = max(table_count(bit_count, tuple_size), self.tables or (enough if self.tuple_size is None else 0))
        check_limit(count, MAX_TABLES, "tables", "raise tuple_size, or lower bits")
        return count
