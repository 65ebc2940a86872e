"""The model inside a fitted estimator. A pipeline's steps become part of its conversion from readings to codes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.flash import flash_bytes, without_floats
from lutsmith.model import Array, Network
from lutsmith.notes import listed, note
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.model import Model

_LEAST_FLOAT_STEPS = 1024  # across a column's codes


def as_model(trained: Any) -> Model:
    """A `Model`, a fitted estimator, a search over one, or a `Pipeline` that ends in one."""
    if isinstance(trained, Model):
        return trained
    *steps, last = _steps(trained)
    if not isinstance(model := getattr(last, "model_", None), Model):
        fault = "has not been fitted; call fit first" if hasattr(last, "method") else "is not a lutsmith model"
        raise LutsmithError(f"cannot export this {type(last).__name__}, which {fault}")
    return Model(_folded(model.network, steps)) if steps else model


def _steps(trained: Any) -> Iterator[Any]:
    from sklearn.pipeline import Pipeline

    if hasattr(trained, "best_estimator_"):
        yield from _steps(trained.best_estimator_)
    elif type(trained) is Pipeline:
        for _, step in trained.steps:
            yield from () if step is None or step == "passthrough" else _steps(step)
    else:
        yield trained


def _folded(network: Network, steps: list[Any]) -> Network:
    inputs = network.inputs
    centres, gains, gaps = np.zeros(len(inputs)), np.ones(len(inputs)), np.full(len(inputs), np.nan)
    for step in steps:
        centre, gain, fill = _effect(step, len(inputs))
        centres, gains = centres + centre / gains, gains * gain
        gaps = np.where(np.isnan(gaps), fill, (gaps - centre) * gain)
    if inputs.categories or network.frontend is not None:
        raise LutsmithError(f"cannot export {type(steps[0]).__name__} before categories or files; train without it")
    names = tuple(map(str, getattr(steps[0], "feature_names_in_", ()))) or None
    inputs = replace(inputs, names=names, blank=to_codes(inputs, gaps[None])[0])
    if centres.any() or (gains != 1).any():
        spans = np.ptp(inputs.readings(np.array([inputs.low, inputs.high])), axis=0) / np.abs(gains)
        too_fine = ~inputs.single | (_LEAST_FLOAT_STEPS * np.spacing(np.abs(centres).astype(np.float32)) > spans)
        if coarse := inputs.names_where(network.is_read & too_fine):
            raise LutsmithError(
                f"cannot export {type(steps[0]).__name__}: a float cannot hold {listed(coarse)} finely enough to "
                "scale it; train without the scaler, which tables do not need"
            )
        inputs = replace(inputs, single=np.array(True), centres=centres.astype("f4"), gains=gains.astype("f4"))
    return _within_budget(replace(network, inputs=inputs))


def _effect(step: Any, columns: int) -> tuple[Array | float, Array | float, Array | float]:
    """A step makes `x` into `(x - centre) * gain`, and a missing value into `fill`. A subclass may do anything."""
    import pandas as pd
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

    kind, keeps_columns = type(step), getattr(step, "n_features_in_", None) == columns
    if keeps_columns and not getattr(step, "clip", False):
        if kind is StandardScaler:
            return step.mean_ if step.with_mean else 0, 1 / step.scale_ if step.with_std else 1, np.nan
        if kind is RobustScaler:
            return step.center_ if step.with_centering else 0, 1 / step.scale_ if step.with_scaling else 1, np.nan
        if kind is MinMaxScaler:
            return -step.min_ / step.scale_, step.scale_, np.nan
        if kind is MaxAbsScaler:
            return 0, 1 / step.scale_, np.nan
        if kind is SimpleImputer and pd.isna(step.missing_values):
            with suppress(ValueError):  # it fills in words
                return 0, 1, step.statistics_.astype(np.float64)
    raise LutsmithError(
        f"cannot export the pipeline's {kind.__name__}: only StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler "
        "and SimpleImputer fold into the model, and only without clipping or changing the columns; train without it"
    )


def _within_budget(network: Network) -> Network:
    """Training knew nothing of the scaler's arithmetic, which takes flash."""
    budget = network.firmware.flash
    if budget is None or flash_bytes(network) <= budget:
        return network
    note(f"the scaler does not fit the flash budget of {budget:,} bytes, so the sketch takes integer codes")
    return without_floats(network)
