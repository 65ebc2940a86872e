"""The settings that a search tries for each method."""

import math
from collections.abc import Callable
from typing import NamedTuple

from optuna import Trial

from lutsmith.sizes import parse_size
from lutsmith.study.fits import Settings

_MOST_TABLES = 4096  # more train slowly, for little gain
_FEWEST_TABLES = 16


class Problem(NamedTuple):
    fixed: Settings  # what the user has decided, the budget included
    classes: int
    features: int
    image: tuple[int, ...] | None  # height and width


class _Chooser:
    """Draws the settings that the user has left open.

    Each may also keep its default. Defaults are good, and few points of the whole space come near them.
    """

    def __init__(self, trial: Trial, problem: Problem) -> None:
        self.trial, self.problem, self.settings = trial, problem, dict(problem.fixed)

    def varies(self, name: str) -> bool:
        return name not in self.problem.fixed and bool(self.trial.suggest_categorical(f"vary {name}", (False, True)))

    def whole(self, name: str, least: int, most: int, log: bool = False) -> None:
        if self.varies(name):
            self.settings[name] = self.trial.suggest_int(name, least, max(least, most), log=log)

    def one_of(self, name: str, *choices: str | float) -> None:
        choice = None if name in self.problem.fixed else self.trial.suggest_categorical(name, (None, *choices))
        if choice is not None:
            self.settings[name] = choice

    def real(self, name: str, least: float, most: float) -> None:
        if self.varies(name):
            self.settings[name] = float(f"{self.trial.suggest_float(name, least, most, log=True):.2g}")

    def dropout(self) -> None:
        if self.varies("dropout"):
            self.settings["dropout"] = self.trial.suggest_int("dropout in tenths", 0, 8) / 10

    def shift(self) -> None:
        if self.problem.image:
            self.one_of("shift", 1)

    def tuples(self, widest: int) -> None:
        most = max(8, min(32, 8000 // self.problem.features))
        self.whole("bits", most // 4, most, log=True)
        self.one_of("thermometer", "distributive", "gaussian", "linear")
        self.whole("tuple_size", 2, widest)

    def filters(self, widest: int) -> None:
        self.tuples(widest)
        self.whole("hashes", 1, 4)
        if not self.varies("entries"):
            return
        least, most = 1, 13
        if size := self.settings.get("table_size"):
            per_class = max(1, 8 * parse_size(size) // self.problem.classes)
            most = max(1, min(16, int(math.log2(per_class / _FEWEST_TABLES))))
            least = max(1, min(most, math.ceil(math.log2(per_class / _MOST_TABLES))))
        digits, pins = self.trial.suggest_int("log2 entries", least, most), self.settings.get("tuple_size")
        self.settings["entries"] = 1 << (min(digits, pins) if isinstance(pins, int) else digits)


def _trained_filters(choose: _Chooser) -> None:
    """The Soon paper's n, K, L and dropout, and what it leaves unsaid."""
    choose.filters(28)
    choose.dropout()
    choose.real("sharpness", 0.5, 8)
    choose.shift()
    if not choose.problem.image:
        choose.real("jitter", 0.2, 1.5)
    elif choose.varies("patch"):
        choose.settings["patch"] = max(choose.problem.image) * choose.trial.suggest_int("patch in sixths", 0, 4) // 6


def _learned_wiring(choose: _Chooser) -> None:
    """It makes these choices itself, from shorter fits than a trial's."""
    choose.real("sharpness", 0.5, 32)
    choose.one_of("augment", False)
    choose.one_of("differences", True, False)


def _coin(choose: _Chooser) -> None:
    choose.tuples(28)
    choose.real("learning_rate", 0.003, 0.3)
    choose.shift()


def _perceptron(choose: _Chooser) -> None:
    choose.whole("layers", 1, 6, log=True)
    choose.dropout()
    choose.real("learning_rate", 0.001, 0.05)
    choose.shift()


def _deepshift(choose: _Chooser) -> None:
    _perceptron(choose)
    choose.one_of("variant", "ps")


_SPACES: dict[str, Callable[[_Chooser], None]] = {
    "lut": _learned_wiring,
    "soon": _trained_filters,
    "uleen": _trained_filters,
    "coin": _coin,
    "logicwisard": lambda choose: choose.tuples(48),
    "wisard": lambda choose: choose.tuples(48),
    "bthowen": lambda choose: choose.filters(48),
    "bloom": lambda choose: choose.filters(48),
    "bnn": _perceptron,
    "deepshift": _deepshift,
}


def suggest(trial: Trial, method: str, problem: Problem) -> Settings:
    chooser = _Chooser(trial, problem)
    _SPACES[method](chooser)
    return chooser.settings
