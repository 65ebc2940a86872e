"""From a recording's readings to windows of samples. The exported C must equal this on every input."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_CHANNELS, MAX_WINDOW, check_limit
from lutsmith.model import SAMPLE_RANGE, Array, Inputs, Kind

FAST_RATE = 500  # time steps a second, from which a signal is offered a spectrum

_ROUGH_SHARE = 0.05
_SURVEY_CELLS = 1 << 22
_TYPICAL_PEAK = 2**13  # leaves room for readings four times those of training
_FLOAT_STEPS = 2**28  # past this offset, neighbouring floats are over 16 samples apart


def fit_samples(channels: Sequence[Array]) -> Inputs:
    """The conversion that fits each channel's readings into 16 bits."""
    exponents, offsets, blank = np.array(list(map(_scale, channels))).T
    single = (np.abs(offsets) < _FLOAT_STEPS) & (np.abs(exponents) < 100)
    return Inputs(Kind.REAL, exponents, offsets, *SAMPLE_RANGE, blank, (len(channels),), single=single)


def signal_inputs(series: Array, channels_first: bool) -> Inputs:
    """For rows of `[time]`, `[time, channels]` or `[channels, time]`."""
    series = np.atleast_3d(series.swapaxes(1, 2) if channels_first else series)
    _, length, channels = series.shape
    remedy = "resample the series, or cut them into windows; if the axes are the other way round, say so"
    check_limit(length, MAX_WINDOW, "time steps in a row", remedy)
    check_limit(channels, MAX_CHANNELS, "channels", "choose some; if the axes are the other way round, say so")
    if length < 2:
        raise LutsmithError("a signal needs at least two time steps in a row; check the axes, or leave them out")
    some = series[:: -(-series.size // _SURVEY_CELLS)]
    inputs = fit_samples([some[..., channel].ravel() for channel in range(channels)]).over_time(length)
    return replace(inputs, channels_first=channels_first)


def _scale(readings: Array) -> tuple[int, int, int]:
    """An exponent, an offset and a typical sample. Whole numbers that fit stay as they are."""
    finite = np.append(readings[np.isfinite(readings)], [] if np.isfinite(readings).any() else [0.0])
    low, typical, high = np.quantile(finite, [0.001, 0.5, 0.999], method="nearest").tolist()
    whole = bool((finite == np.rint(finite)).all())
    if whole and SAMPLE_RANGE[0] <= low <= high <= SAMPLE_RANGE[1]:
        return 0, 0, int(typical)
    centre = (low + high) / 2 if min(abs(low), abs(high)) > high - low else 0.0
    peak = max(high - centre, centre - low, abs(centre) * 2**-30) or 1.0
    exponent = max(-800, min(0 if whole else 800, math.floor(math.log2(_TYPICAL_PEAK) - math.log2(peak))))
    offset = round(math.ldexp(centre, exponent))
    return exponent, offset, round(math.ldexp(typical, exponent)) - offset


def is_rough(series: Array) -> bool:
    """Whether a channel of most series, `[rows, time, channels]`, changes much from one step to the next."""
    series = np.nan_to_num(without_gaps(series.astype(np.float32)))
    return bool((np.diff(series, axis=1).var(axis=1) > _ROUGH_SHARE * series.var(axis=1)).any(axis=1).mean() > 0.5)


def without_gaps(readings: Array, looks_ahead: bool = False) -> Array:
    """Readings `[..., time, channels]` in which a gap repeats the one before it, as a register would.

    Gaps at the start stay, unless it `looks_ahead` to the first reading.
    """
    if readings.dtype.kind != "f" or not readings.size or not np.isnan(readings.min()):
        return readings
    present = ~np.isnan(readings)
    first = present.argmax(axis=-2, keepdims=True) if looks_ahead else 0
    times = np.arange(readings.shape[-2], dtype=np.int32)[:, None]
    return np.take_along_axis(readings, np.maximum.accumulate(np.where(present, times, first), axis=-2), axis=-2)


def lengthened(series: Array, length: int) -> Array:
    """Series `[..., time, channels]` that go on with their last time step, until they have at least `length`."""
    missing = length - series.shape[-2]
    return np.pad(series, [(0, 0)] * (series.ndim - 2) + [(0, missing), (0, 0)], "edge") if missing > 0 else series


def cut_windows(series: Array, length: int, hop: int) -> Array:
    """A view of the whole windows in `[time, channels]`, as `[windows, length, channels]`."""
    if len(series) < length:
        return np.empty((0, length, series.shape[1]), series.dtype)
    return sliding_window_view(series, length, axis=0)[::hop].swapaxes(1, 2)


def stacked(series: Any, time_axis: int) -> Any:
    """A list of series as one array, with NaN after the end of the shorter ones. Anything else stays as it is."""
    is_list = isinstance(series, list | tuple) or (getattr(series, "ndim", 0) == 1 and series.dtype == object)
    if not is_list or not len(series) or not np.ndim(next(iter(series))):
        return series
    try:
        series = [np.asarray(one, np.float64) for one in series]
        longest = max(one.shape[time_axis] for one in series)
        shape = list(series[0].shape)
        shape[time_axis] = longest
        rows = np.full((len(series), *shape), np.nan)
        for row, one in zip(rows, series, strict=True):
            part = row[..., : one.shape[-1]] if time_axis else row[: len(one)]
            np.stack([one], out=part[None])  # which, unlike assignment, does not broadcast
    except ValueError, IndexError, TypeError:
        raise LutsmithError("each series must be numbers with the same channels; only lengths may differ") from None
    return rows


def as_numbers(series: Any) -> Array:
    array = np.asarray(series)
    try:
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except ValueError, TypeError:
        raise LutsmithError("a signal must be all numbers; leave out any column of text or times") from None
