"""Window features of sensor recordings, in plain NumPy. The exported C must equal this on every input."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.model.arrays import Array
from lutsmith.model.convert import to_codes_of_readings
from lutsmith.model.frontend import SAMPLE_RANGE, WINDOW_FEATURES, WindowFrontend
from lutsmith.model.inputs import Inputs


def to_samples(frontend: WindowFrontend, readings: Array) -> Array:
    """16-bit samples for a recording, `[time, channels]`. A gap repeats the sample before it, as a register would."""
    samples = to_codes_of_readings(frontend.sample_inputs(), readings)
    present = ~np.isnan(readings)
    if present.all():
        return samples
    first = 0 if frontend.blank else present.argmax(axis=0)
    latest = np.maximum.accumulate(np.where(present, np.arange(len(readings))[:, None], first))
    return np.take_along_axis(samples, latest, axis=0)


def cut_windows(frontend: WindowFrontend, samples: Array) -> Array:
    """A view of a recording's whole windows, `[windows, length, channels]`."""
    if len(samples) < frontend.length:
        return np.empty((0, frontend.length, samples.shape[1]), samples.dtype)
    return sliding_window_view(samples, frontend.length, axis=0)[:: frontend.hop].swapaxes(1, 2)


def feature_inputs(frontend: WindowFrontend) -> Inputs:
    """Inputs with room for the features of any window, so that each feature is its own code."""
    least, most = SAMPLE_RANGE
    ends = dict.fromkeys(WINDOW_FEATURES, (0, (most - least) * frontend.length))
    ends |= {"sum": (least * frontend.length, -least * frontend.length), "crossings": (0, frontend.length)}
    ends |= dict.fromkeys(("min", "max"), (least, -least)) | dict.fromkeys(("range", "jump"), (0, most - least))
    low, high = np.resize(list(ends.values()), (frontend.row_size, 2)).T
    zeros = np.zeros_like(low)
    return Inputs(zeros, zeros, zeros, low, high, zeros, low.shape)


def window_features(frontend: WindowFrontend, windows: Array) -> Array:
    """Raw rows for the model, int32 `[windows, inputs]`, from samples `[windows, length, channels]`."""
    x = np.moveaxis(windows, 1, 2).astype(np.int32, order="C")
    if frontend.magnitude_shift:
        magnitude = np.abs(x).sum(axis=1, keepdims=True, dtype=np.int32) >> frontend.magnitude_shift
        x = np.concatenate([x, magnitude], axis=1)

    def differences(lag: int) -> Array:
        return np.abs(x[..., lag:] - x[..., :-lag])

    total = x.sum(axis=2, dtype=np.int32)
    mean = total[..., None] // frontend.length
    above = x > mean
    features = {
        "sum": total,
        "min": x.min(axis=2),
        "max": x.max(axis=2),
        "range": np.ptp(x, axis=2),
        "deviation": np.abs(x - mean).sum(axis=2),
        "crossings": (above[..., 1:] != above[..., :-1]).sum(axis=2),
        "jump": differences(1).max(axis=2),
    } | {f"change{lag}": differences(lag).sum(axis=2) for lag in (1, 2, 4, 8)}
    rows = np.stack([features[name] for name in WINDOW_FEATURES], axis=2, dtype=np.int32)
    return rows.reshape(len(x), frontend.row_size)
