"""WiSARD and LogicWiSARD: tables that list the tuples they have seen."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lutsmith.learn.counters import MintermCounter
from lutsmith.learn.estimator import Share
from lutsmith.learn.examples import Examples
from lutsmith.learn.one_pass import OnePass
from lutsmith.learn.tuples import random_tuples, table_count


class WisardClassifier(OnePass):
    method = "wisard"

    def _empty_counter(self, examples: Examples, rng: np.random.Generator) -> tuple[MintermCounter, dict[str, Any]]:
        bits, settings = self._encoding(examples, 1600, "distributive")
        size = self.tuple_size or min(len(bits), round(1.8 * math.log2(len(examples))))
        wires = random_tuples(len(bits), size, table_count(len(bits), size), rng)
        return MintermCounter.empty(bits, wires, examples.classes), settings | {"tuple_size": size}


@dataclass(eq=False, repr=False, kw_only=True)
class LogicWisardClassifier(WisardClassifier):
    method = "logicwisard"

    tolerance: Share = 0.005

    def _tolerance(self) -> float:
        return self.tolerance
