"""Window features of sensor recordings, in plain NumPy. The exported C must equal this on every input."""

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.frontend import SAMPLE_RANGE, WINDOW_FEATURES, WindowFrontend


def to_samples(frontend: WindowFrontend, readings: Array) -> Array:
    """16-bit samples for readings `[..., channels]`, none of them NaN."""
    scales = np.ldexp(1.0, np.array(frontend.exponents, np.int32))
    with np.errstate(over="ignore"):
        codes = np.rint(np.asarray(readings, np.float64) * scales) - np.array(frontend.offsets, np.float64)
    return np.clip(codes, *SAMPLE_RANGE).astype(np.int16)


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
