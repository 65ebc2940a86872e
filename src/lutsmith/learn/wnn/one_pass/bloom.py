"""Bloom WiSARD and BTHOWeN: WiSARD with counting Bloom filters for tables."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.thermometers import Thermometer
from lutsmith.learn.wnn.one_pass.counters import FilterCounter
from lutsmith.learn.wnn.one_pass.estimator import ROW_BITS, OnePass
from lutsmith.learn.wnn.tuples import Entries, Hashes, Wiring, check_entries, random_hashes
from lutsmith.limits import MAX_ENTRIES, MAX_TRAINING_BYTES, check_limit

_COUNTER_BYTES = 12  # for one entry of one class: its count, and two copies while rows are added
_FEWEST_ENTRIES = 64  # in a table; a tighter budget is met with fewer tables


@dataclass(eq=False, repr=False, kw_only=True)
class BloomWisardClassifier(OnePass):
    """Bloom WiSARD: a WiSARD whose tables are Bloom filters, so that its size does not grow with the data.

    `bleach=1` gives the plain filters of the original. It has every parameter and attribute of
    `WisardClassifier`, and these.

    Parameters
    ----------
    entries : int, optional
        Entries in each filter, a power of two up to 65,536. By default, about the rows in a class.
    hashes : int, default=2
        Reads of each filter, up to 16.
    table_size : str or int, optional
        A budget such as "16KiB", or in bytes. It is met with shorter filters, and then with fewer.
    """

    method = "bloom"
    _conservative: ClassVar[bool] = False
    _usual_thermometer: ClassVar[Thermometer] = "distributive"

    entries: Entries | None = None
    hashes: Hashes = 2

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.entries is not None:
            check_entries(self.entries)

    def _empty_counter(self, examples: Examples, rng: np.random.Generator) -> tuple[FilterCounter, dict[str, Any]]:
        bits, settings = self._encoding(examples, ROW_BITS, self._usual_thermometer)
        wires = self._wires(examples, bits, rng)
        entries = int(self.entries or self._usual_entries(examples, *wires.shape))
        self._check_budget(entries * examples.classes, "one filter for each class")
        wires = wires[: int(min(len(wires), self._budget() / (entries * examples.classes)))]
        shape = (examples.classes, len(wires), entries)
        size = _COUNTER_BYTES * math.prod(shape)
        check_limit(size, MAX_TRAINING_BYTES, "bytes of memory for counters", "lower entries, or set table_size")
        wiring = Wiring(wires, random_hashes(self.hashes, wires.shape[1], entries, rng), entries)
        counter = FilterCounter(bits, wiring, np.zeros(shape, np.uint32), self._conservative)
        return counter, settings | {"entries": entries}

    def _usual_entries(self, examples: Examples, tables: int, pins: int) -> int:
        wanted = min(4 * len(examples) / examples.classes, self._budget() / (tables * examples.classes))
        return 1 << min(pins, int(math.log2(np.clip(wanted, _FEWEST_ENTRIES, MAX_ENTRIES))))


class BthowenClassifier(BloomWisardClassifier):
    """BTHOWeN: Bloom WiSARD with a Gaussian thermometer, whose insertions raise only the lowest counters.

    That keeps counts closer to the truth where hashes collide. Its parameters and attributes are those of
    `BloomWisardClassifier`.
    """

    method = "bthowen"
    _conservative = True
    _usual_thermometer = "gaussian"
