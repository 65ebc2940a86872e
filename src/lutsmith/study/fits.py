"""One fit of any method, lutsmith's own or a baseline, and its score."""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.data import Part
from lutsmith.learn.registry import configured, make_estimator

BASELINES = {"bnn": "BinaryNetClassifier", "deepshift": "DeepShiftClassifier"}

Settings = dict[str, Any]


class Fit(NamedTuple):
    estimator: Any
    accuracy: float
    table_bytes: int
    epochs: int | None


def build(method: str, settings: Settings, seed: int, n_jobs: int | None = 1) -> Any:
    """An estimator that is ready to fit. Anything that it could not accept is refused now."""
    if method not in BASELINES:
        budgets = {name: settings[name] for name in ("table_size", "flash", "luts") if name in settings}
        return make_estimator(method, seed=seed, n_jobs=n_jobs, settings=settings, **budgets).set_params(verbose=False)
    import lutsmith.torch

    estimator = getattr(lutsmith.torch, BASELINES[method])(random_state=seed, n_jobs=n_jobs, verbose=False)
    return configured(estimator, method, settings)


def fit(estimator: Any, train: Part, test: Part) -> Fit:
    estimator.fit(train.rows, train.labels, groups=train.groups)
    accuracy = float(np.mean(estimator.predict(test.rows) == test.labels))
    if not hasattr(estimator, "model_"):
        return Fit(estimator, accuracy, estimator.table_bytes_, estimator.epochs_)
    return Fit(
        estimator, accuracy, estimator.model_.network.table_bytes, estimator.model_.training.settings.get("epochs")
    )
