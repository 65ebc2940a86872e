"""The window statistics stage: eleven integers that describe each channel of a window of samples."""

import math
from dataclasses import dataclass

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.stages.base import Stage, Values
from lutsmith.model.stages.sliding_bits import SAMPLE_RANGE, check_samples, check_window

# In the order of a channel's inputs. `x` is the channel's samples in one window.
WINDOW_FEATURES = {
    "sum": "sum of x[i]",
    "min": "least x[i]",
    "max": "greatest x[i]",
    "range": "max - min",
    "deviation": "sum of |x[i] - mean|, where mean = floor(sum / length)",
    "crossings": "count of i >= 1 where (x[i] > mean) != (x[i-1] > mean)",
    "jump": "greatest |x[i] - x[i-1]|",
    "change1": "sum of |x[i] - x[i-1]| over i >= 1",
    "change2": "sum of |x[i] - x[i-2]| over i >= 2",
    "change4": "sum of |x[i] - x[i-4]| over i >= 4",
    "change8": "sum of |x[i] - x[i-8]| over i >= 8",
}


@dataclass(frozen=True, eq=False)
class WindowStatistics(Stage):
    """With several channels a last one is derived: the sum of their `|x|`, shifted right by `magnitude_shift`."""

    length: int
    channels: int

    name, takes, gives = "window statistics", "integers", "integers"

    def __post_init__(self) -> None:
        check_window(self.length, self.channels)

    @property
    def magnitude_shift(self) -> int:
        return math.ceil(math.log2(self.channels))

    @property
    def features(self) -> Values:
        """What it gives for any samples."""
        (least, most), shape = SAMPLE_RANGE, (self.channels + (self.channels > 1), len(WINDOW_FEATURES))
        ends = dict.fromkeys(WINDOW_FEATURES, (0, (most - least) * self.length))
        ends |= {"sum": (least * self.length, -least * self.length), "crossings": (0, self.length)}
        ends |= dict.fromkeys(("min", "max"), (least, -least)) | dict.fromkeys(("range", "jump"), (0, most - least))
        return Values(("channel", "statistic"), shape, *np.tile(list(ends.values()), (shape[0], 1)).T)

    def output(self, given: Values) -> Values:
        check_samples(given, self.length, self.channels)
        return self.features

    def evaluate(self, values: Array) -> Array:
        x = values.reshape(-1, self.length, self.channels).swapaxes(1, 2).astype(np.int32, order="C")
        if self.magnitude_shift:
            magnitude = np.abs(x).sum(axis=1, keepdims=True, dtype=np.int32) >> self.magnitude_shift
            x = np.concatenate([x, magnitude], axis=1)

        def differences(lag: int) -> Array:
            return np.abs(x[..., lag:] - x[..., :-lag])

        total = x.sum(axis=2, dtype=np.int32)
        mean = total[..., None] // self.length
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
        return rows.reshape(len(x), math.prod(rows.shape[1:]))
