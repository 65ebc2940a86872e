"""What the papers' classifiers share: a thermometer code, cut into tuples at random."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.learn.estimator import TableClassifier
from lutsmith.learn.examples import Examples
from lutsmith.learn.thermometers import Thermometer, thermometer_bits
from lutsmith.model.bits import Bits
from lutsmith.model.sizes import format_size, parse_size

_MOST_LEVELS = 24


@dataclass(eq=False, repr=False, kw_only=True)
class RandomlyWired(TableClassifier):
    """The parameters that every such classifier has. Each subclass documents them."""

    bits: Annotated[int, Meta(ge=1, le=4096)] | None = None
    thermometer: Thermometer | None = None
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
            raise LutsmithError(
                f"table_size={self.table_size!r} is too small: {what} takes {format_size(-(-least_bits // 8))}"
            )

    def _encoding(self, examples: Examples, row_bits: int, usual: Thermometer) -> tuple[Bits, dict[str, Any]]:
        """The bits of a row, about `row_bits` of them unless `bits` says otherwise, and the settings used."""
        levels = int(self.bits or np.clip(row_bits // len(examples.inputs), 2, _MOST_LEVELS))
        kind = self.thermometer or usual
        return thermometer_bits(examples, levels, kind), {"bits": levels, "thermometer": kind}


def plain_settings(estimator: TableClassifier, chosen: dict[str, Any]) -> dict[str, Any]:
    """The parameters that shaped a model, with the automatic ones as they were chosen."""
    given = estimator.get_params()
    for name in ("random_state", "n_jobs", "verbose", "class_weight"):
        given.pop(name, None)
    return {name: np.asarray(value).tolist() for name, value in (given | chosen).items()}
