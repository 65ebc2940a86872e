"""The sliding compare stage: thresholds on running sums of a signal, at every position of a window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lutsmith.limits import MAX_BITS, MAX_CHANNELS, MAX_WINDOW
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.base import Stage, Values

SAMPLE_RANGE = (-(2**15), 2**15 - 1)
MAX_ORDER = 3
MAX_GAIN = 2**15  # of a sum over its samples, which keeps it within 31 bits


def check_window(length: int, channels: int, longest: int = MAX_WINDOW) -> None:
    require(1 <= channels <= MAX_CHANNELS, f"a signal has between 1 and {MAX_CHANNELS:,} channels")
    require(2 <= length <= longest, f"a window has between 2 and {longest:,} samples")


def check_samples(given: Values, length: int, channels: int) -> None:
    require((given.axes, given.shape) == (("time", "channel"), (length, channels)), "a stage reads another window")
    require((given.lowest >= SAMPLE_RANGE[0]) & (given.highest <= SAMPLE_RANGE[1]), "a sample has 16 bits")


@dataclass(frozen=True, eq=False)
class SlidingBits(Stage):
    """Bit `b` is set at the positions where running sum `sums[b]` is at least `constants[b]`.

    A running sum takes one channel, differences it `order` times at a distance of `lag`, makes that absolute if it
    is `rectified`, and adds up the last `width` results. A single difference may subtract another channel, its
    `subtrahend`. Where a sum would reach back past the start of the window, its bits are 0.
    """

    length: int
    channels: int
    # One for each running sum.
    sources: Array
    subtrahends: Array
    orders: Array
    lags: Array
    rectified: Array
    widths: Array
    # One for each bit, in the order of the sums.
    sums: Array
    constants: Array

    name, takes, gives = "sliding compare", "integers", "bits"

    def __post_init__(self) -> None:
        check_window(self.length, self.channels)
        count = len(freeze(self, "sources", np.int16, None))
        for name in ("subtrahends", "orders", "lags", "widths"):
            freeze(self, name, np.int16, count)
        freeze(self, "rectified", np.bool_, count)
        freeze(self, "constants", np.int32, len(freeze(self, "sums", np.int32, None)))
        require(1 <= count <= len(self) <= MAX_BITS, f"a model has between 1 and {MAX_BITS:,} bits")
        require(np.isin(np.diff(self.sums), (0, 1)), "the bits must be in the order of their sums")
        require(self.sums[[0, -1]] == (0, count - 1), "each running sum needs a bit")
        read = np.array([self.sources, self.subtrahends])
        require((read >= 0) & (read < self.channels), "a running sum reads a channel that does not exist")
        require((self.orders >= 0) & (self.orders <= MAX_ORDER), f"a sum takes at most {MAX_ORDER} differences")
        require((self.orders == 1) | (read[0] == read[1]), "only a single difference subtracts another channel")
        require((self.lags >= 0) & (self.widths >= 1), "a lag is negative, or a sum is of nothing")
        require(self.widths.astype(int) << self.orders <= MAX_GAIN, "a running sum could pass 31 bits")
        require(np.abs(self.constants.astype(np.int64)) <= 2**30, "a constant is past every running sum")
        require(self.reaches < self.length, "a running sum is longer than the window")

    def __len__(self) -> int:
        return len(self.sums)

    @cached_property
    def reaches(self) -> Array:
        """How far back each sum reads, which is also the first position that it has."""
        return self.orders.astype(np.int64) * self.lags + self.widths - 1

    @property
    def steps(self) -> Array:
        """From each term of a difference to the one before, among samples that lie time step by time step."""
        return self.lags.astype(np.int64) * self.channels + self.sources - self.subtrahends

    def take(self, chosen: Array) -> SlidingBits:
        """Some bits, given in rising order, with the sums that they need."""
        kept, sums = np.unique(self.sums[chosen], return_inverse=True)
        parts = self.sources, self.subtrahends, self.orders, self.lags, self.rectified, self.widths
        arrays = [part[kept] for part in parts] + [sums, self.constants[chosen]]
        return SlidingBits(self.length, self.channels, *arrays)

    def output(self, given: Values) -> Values:
        check_samples(given, self.length, self.channels)
        exists = np.arange(self.length)[:, None] >= self.reaches[self.sums]
        return Values(("time", "bit"), exists.shape, np.zeros(exists.size, bool), exists.ravel())

    def running_sum(self, index: int, samples: Array) -> Array:
        """One sum at the positions that it has, for samples `[rows, time, channels]`."""
        values, earlier = (samples[..., of[index]].astype(np.int64) for of in (self.sources, self.subtrahends))
        lag, width = self.lags[index], self.widths[index]
        for _ in range(self.orders[index]):
            values = earlier = values[:, lag:] - earlier[:, : earlier.shape[1] - lag]
        totals = np.cumulative_sum(np.abs(values) if self.rectified[index] else values, axis=1, include_initial=True)
        return totals[:, width:] - totals[:, :-width]

    def evaluate(self, values: Array) -> Array:
        samples = values.reshape(-1, self.length, self.channels)
        bits = np.zeros((len(samples), self.length, len(self)), bool)
        for index, reach in enumerate(self.reaches):
            own = self.sums == index
            bits[:, reach:, own] = self.running_sum(index, samples)[..., None] >= self.constants[own]
        return bits

    def reads(self, given: Values) -> Array:
        return np.tile(np.isin(np.arange(self.channels), [self.sources, self.subtrahends]), self.length)
