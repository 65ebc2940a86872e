"""Bloom WiSARD and BTHOWeN: WiSARD with counting Bloom filters for tables."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lutsmith.learn.counters import FilterCounter
from lutsmith.learn.examples import Examples
from lutsmith.learn.one_pass import OnePass
from lutsmith.learn.thermometers import Thermometer
from lutsmith.learn.tuples import Entries, Hashes, Wiring, check_entries, random_hashes, random_tuples, table_count
from lutsmith.limits import MAX_TRAINING_BYTES, check_limit


@dataclass(eq=False, repr=False, kw_only=True)
class BloomWisardClassifier(OnePass):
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
        bits, settings = self._encoding(examples, 1600, self._usual_thermometer)
        size = self.tuple_size or min(len(bits), round(1.8 * math.log2(len(examples))))
        tables = table_count(len(bits), size)
        entries = self.entries or 1024
        shape = (examples.classes, tables, entries)
        check_limit(12 * math.prod(shape), MAX_TRAINING_BYTES, "bytes of memory for counters", "lower entries")
        wires, hashes = random_tuples(len(bits), size, tables, rng), random_hashes(self.hashes, size, entries, rng)
        counter = FilterCounter(bits, Wiring(wires, hashes, entries), np.zeros(shape, np.uint32), self._conservative)
        return counter, settings | {"tuple_size": size, "entries": entries}


class BthowenClassifier(BloomWisardClassifier):
    method = "bthowen"
    _conservative = True
    _usual_thermometer = "gaussian"
