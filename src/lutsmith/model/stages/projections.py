"""The projection stage: thresholds on weighted sums of a spectrum's last few frames, at every frame of a window."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.base import Stage, Values

WEIGHT_BITS = 4
WEIGHT_RANGE = (-8, 7)
MAX_TAPS = 8
MAX_PROJECTIONS = 1024  # so that a pin takes 16 bits


@dataclass(frozen=True, eq=False)
class Projections(Stage):
    """Bit `b` is set at the frames where the last `taps` frames, oldest first and times `weights[b]`, add up to at
    least `constants[b]`. Where that would reach back past the start of the window, it is 0."""

    frames: int
    taps: int
    weights: Array  # [bits, taps * values in a frame]
    constants: Array

    name, takes, gives = "projection", "integers", "bits"

    def __post_init__(self) -> None:
        require(1 <= self.taps <= min(MAX_TAPS, self.frames), f"a projection reads 1 to {MAX_TAPS} frames of a window")
        weights = freeze(self, "weights", np.int8, None, None)
        require(1 <= len(self) <= MAX_PROJECTIONS, f"a model has between 1 and {MAX_PROJECTIONS:,} projections")
        require((weights >= WEIGHT_RANGE[0]) & (weights <= WEIGHT_RANGE[1]), f"a weight has {WEIGHT_BITS} bits")
        constants = freeze(self, "constants", np.int32, len(self))
        require(np.abs(constants.astype(np.int64)) <= 2**30, "a constant is past every projection")

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def width(self) -> int:
        return self.weights.shape[1] // self.taps

    @property
    def table_bits(self) -> int:  # type: ignore[override]
        return WEIGHT_BITS * self.weights.size

    def take(self, chosen: Array) -> Projections:
        return Projections(self.frames, self.taps, self.weights[chosen], self.constants[chosen])

    def output(self, given: Values) -> Values:
        is_fitting = given.axes == ("time", "band") and self.taps * given.shape[1] == self.weights.shape[1]
        require(is_fitting and given.shape[0] == self.frames, "a projection reads another spectrum")
        exists = np.arange(self.frames).repeat(len(self)) >= self.taps - 1
        return Values(("time", "bit"), (self.frames, len(self)), np.zeros(exists.size, bool), exists)

    def evaluate(self, values: Array) -> Array:
        recent = sliding_window_view(values.astype(np.int64), self.weights.shape[1], axis=1)[:, :: self.width]
        return np.pad(recent @ self.weights.T >= self.constants, ((0, 0), (self.taps - 1, 0), (0, 0)))
