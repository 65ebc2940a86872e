"""Estimators by their `--model` name."""

from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

from lutsmith.errors import LutsmithError

if TYPE_CHECKING:
    from lutsmith.learn.base.estimator import TableClassifier

# The estimators' public names. They are imported on use, so that help can list the methods without loading them.
METHODS = {
    "lut": "LUTClassifier",
    "soon": "SoonClassifier",
    "uleen": "UleenClassifier",
    "coin": "CoinClassifier",
    "logicwisard": "LogicWisardClassifier",
    "bthowen": "BthowenClassifier",
    "bloom": "BloomWisardClassifier",
    "wisard": "WisardClassifier",
}
DEFAULT_METHOD = "lut"


def make_estimator(
    name: str = DEFAULT_METHOD,
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    table_size: str | int | None = None,
    flash: str | int | None = None,
    luts: int | None = None,
    settings: dict[str, Any] | None = None,
) -> TableClassifier:
    """An estimator that is ready to fit. Anything that it could not accept is refused now."""
    if name not in METHODS:
        raise LutsmithError(f"there is no model called {name!r}; choose one of {', '.join(METHODS)}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise LutsmithError(f"the seed must be between 0 and {2**32 - 1}, not {seed!r}")
    estimator = getattr(import_module("lutsmith"), METHODS[name])(random_state=seed, n_jobs=n_jobs, verbose=True)
    known = estimator.get_params()
    budgets = {"table_size": table_size, "flash": flash, "luts": luts}
    budgets = {budget: limit for budget, limit in budgets.items() if limit is not None}
    for budget in budgets.keys() - known:
        raise LutsmithError(f"the {name} model cannot train to a {budget.replace('_', ' ')} budget; use --model lut")
    return configured(estimator, name, budgets | (settings or {}))


def configured(estimator: Any, name: str, settings: dict[str, Any]) -> Any:
    """The estimator with these settings, once they are checked."""
    known = estimator.get_params()
    for budget in sorted(settings.keys() & {"ram", "mcu"} - known.keys()):
        raise LutsmithError(
            f"the {name} model cannot train to a chip's budget; leave out --{budget}, or use --model lut"
        )
    for setting in sorted(settings.keys() - known):
        hint = get_close_matches(setting, known, 1)
        remedy = f"did you mean {hint[0]!r}?" if hint else f"it has {', '.join(known)}"
        raise LutsmithError(f"the {name} model has no setting {setting!r}; {remedy}")
    estimator.set_params(**settings).check_parameters()
    return estimator
