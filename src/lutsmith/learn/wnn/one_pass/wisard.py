"""WiSARD and LogicWiSARD: tables that list the tuples that they have seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lutsmith.learn.base.estimator import Share
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.one_pass.counters import MintermCounter
from lutsmith.learn.wnn.one_pass.estimator import ROW_BITS, OnePass


class WisardClassifier(OnePass):
    """WiSARD: a table votes for each class that has seen its tuple often enough. It learns in one pass.

    A parameter left at `None` sizes itself to the data. `model_.training.settings` has the values used.
    `tables`, `random_state`, `n_jobs`, `verbose` and the attributes are those of `SoonClassifier`.

    Parameters
    ----------
    bits : int, optional
        Thresholds on each numeric column: 24 for narrow data, down to 2 for wide data.
    thermometer : {"distributive", "gaussian", "linear", "ripple"}, optional
        Where the thresholds go. Distributive by default.
    tuple_size : int, optional
        Bits that each table reads, up to 64. Given this, every bit is read exactly once.
    bleach : int, optional
        How often a class must have seen a tuple. By default, the threshold that does best on up to a fifth of
        the rows, which are counted only afterwards.
    table_size : str or int, optional
        A budget such as "16KiB", or in bytes. The threshold is raised as far as it takes to meet it.
    """

    method = "wisard"

    def _empty_counter(self, examples: Examples, rng: np.random.Generator) -> tuple[MintermCounter, dict[str, Any]]:
        bits, settings = self._encoding(examples, ROW_BITS, "distributive")
        wires = self._wires(examples, bits, rng)
        self._check_budget(wires.shape[1] + examples.classes, "one minterm")
        return MintermCounter.empty(bits, wires, examples.classes), settings


@dataclass(eq=False, repr=False, kw_only=True)
class LogicWisardClassifier(WisardClassifier):
    """LogicWiSARD: a WiSARD that gives up a little accuracy for fewer minterms, and so for less logic.

    It has every parameter and attribute of `WisardClassifier`, and one more.

    Parameters
    ----------
    tolerance : float, default=0.005
        The bleaching threshold is the highest whose validation accuracy is this close to the best.
    """

    method = "logicwisard"

    tolerance: Share = 0.005

    def _tolerance(self) -> float:
        return self.tolerance
