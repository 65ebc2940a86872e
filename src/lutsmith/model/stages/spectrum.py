"""The spectrum stage: from samples to the logarithms of a few bands, in whole numbers and without looking ahead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.limits import MAX_BANDS, MAX_FRAME, MAX_FRAMES
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.base import Stage, Values
from lutsmith.model.stages.sliding_bits import check_samples
from lutsmith.model.stages.sliding_tables import LOG_BITS, log_count

MIN_FRAME = 32
MAX_BAND_WIDTH = 64  # bins between two edges, which keeps a band's sums within 31 bits
COSINE_BITS = 12
# No value in an FFT exceeds the sum of its inputs' sizes. With that under 2^18, every product fits 31 bits.
SUM_BITS, SUM_SHIFT = 18, 9
OCTAVE_BITS = 3  # so a logarithm goes in steps of 0.75 dB
LOG_OFFSET = 112
TOP = 255  # above any band's logarithm
LEVEL_BITS = 4  # after the point


@dataclass(frozen=True, eq=False)
class Spectrum(Stage):
    """Each channel is cut into frames, `hop` samples apart, of which the last ends with the window.

    Band `b` is a triangle over the bins from `edges[b]` to `edges[b + 2]`. The *level* follows the loudest band up at
    once, and falls by `decay` sixteenths in each frame, but never below `floor`, where it starts. The stage gives
    each band's height above the level less `depth`. With `floor` and `depth` at `TOP`, that is the logarithm itself.
    """

    length: int
    channels: int
    frame: int
    hop: int
    edges: Array
    floor: int = TOP
    decay: int = 0
    depth: int = TOP

    name, takes, gives = "spectrum", "integers", "integers"

    def __post_init__(self) -> None:
        is_sized = MIN_FRAME <= self.frame <= min(MAX_FRAME, self.length) and self.frame.bit_count() == 1
        require(is_sized, f"a frame is a power of two from {MIN_FRAME} to {MAX_FRAME:,}, within the window")
        require(1 <= self.hop <= self.length and self.frames <= MAX_FRAMES, f"a window has 1 to {MAX_FRAMES} frames")
        edges = freeze(self, "edges", np.int16, None)
        require(self.bands >= 2 and self.bands % 2 == 0, "a spectrum has an even number of bands")
        require(2 <= self.width <= MAX_BANDS, f"a spectrum has at most {MAX_BANDS} bands in all its channels")
        require(edges.min() >= 1 and edges.max() <= self.frame // 2, "a band lies outside the spectrum")
        require((self.widths >= 1) & (self.widths <= MAX_BAND_WIDTH), f"edges lie 1 to {MAX_BAND_WIDTH} bins apart")
        require(all(0 <= each <= TOP for each in (self.floor, self.decay, self.depth)), "the level is out of range")

    @property
    def frames(self) -> int:
        return 1 + (self.length - self.frame) // self.hop

    @property
    def skipped(self) -> int:
        """Samples before a window's first frame."""
        return (self.length - self.frame) % self.hop

    @property
    def bands(self) -> int:
        return len(self.edges) - 2

    @property
    def width(self) -> int:
        """The values in one frame: each channel's bands in turn."""
        return self.channels * self.bands

    @property
    def widths(self) -> Array:
        return np.diff(self.edges)

    @property
    def has_level(self) -> bool:
        """Whether a frame's values depend on the frames before it."""
        return self.floor < TOP

    @cached_property
    def cosines(self) -> Array:
        """Half a turn, which serves for the Hann window and the FFT."""
        angles = 2 * np.pi * np.arange(self.frame // 2 + 1) / self.frame
        return np.rint(np.cos(angles) * 2**COSINE_BITS).astype(np.int32)

    @cached_property
    def bit_reversal(self) -> Array:
        """Where each pair of samples goes before the FFT."""
        digits = self.frame.bit_length() - 2
        return np.arange(self.frame // 2).reshape((2,) * digits).T.ravel()

    def output(self, given: Values) -> Values:
        check_samples(given, self.length, self.channels)
        size = self.frames * self.width
        return Values(("time", "band"), (self.frames, self.width), np.zeros(size, int), np.full(size, self.depth))

    def evaluate(self, values: Array) -> Array:
        samples = values.reshape(-1, self.length, self.channels)[:, self.skipped :].astype(np.int64)
        logs = self.logs(sliding_window_view(samples, self.frame, axis=1)[:, :: self.hop])
        return self.levelled(logs.reshape(-1, self.frames, self.width)).reshape(len(samples), -1)

    def logs(self, frames: Array) -> Array:
        """For frames `[..., samples]`: 16 more than 8 log2 of each band's mean magnitude."""
        window = 2**COSINE_BITS - np.append(self.cosines, self.cosines[-2:0:-1])
        # A difference takes away any offset, and lifts the weak high bands.
        values = np.diff(frames, prepend=0) * window
        bound = (np.maximum(values, ~values) >> SUM_SHIFT).sum(axis=-1, keepdims=True) + self.frame
        shifts = np.maximum(0, np.frexp(bound)[1] + SUM_SHIFT - SUM_BITS)
        magnitudes = self._magnitudes(values >> shifts)[..., self.edges[0] : self.edges[-1]]
        starts, steps = self.edges[:-1] - self.edges[0], np.concatenate([np.arange(w, 0, -1) for w in self.widths])
        falling = np.add.reduceat(magnitudes * steps, starts, axis=-1) // self.widths
        rising = np.add.reduceat(magnitudes, starts, axis=-1) - falling
        means = (rising[..., :-1] + falling[..., 1:] << 4) // (self.widths[:-1] + self.widths[1:])
        return np.maximum(0, (log_count(means) >> LOG_BITS - OCTAVE_BITS) + (shifts << OCTAVE_BITS) - LOG_OFFSET)

    def levelled(self, logs: Array) -> Array:
        """For `[..., frames, width]`, from the level's start."""
        fallen = self.decay * np.arange(logs.shape[-2])
        loudest = np.maximum(logs.max(axis=-1), self.floor).astype(np.int64) << LEVEL_BITS
        level = np.maximum.accumulate(loudest + fallen, axis=-1) - fallen >> LEVEL_BITS
        return np.maximum(0, logs - (level - self.depth).astype(np.int16)[..., None]).astype(np.int16)

    def _turned(self, real: Array, imaginary: Array, angles: Array) -> tuple[Array, Array]:
        """Clockwise, by `angles / frame` of a turn."""
        cosine, sine = self.cosines[angles], self.cosines[np.abs(self.frame // 4 - angles)]
        half = 1 << COSINE_BITS - 1
        return (
            real * cosine + imaginary * sine + half >> COSINE_BITS,
            imaginary * cosine - real * sine + half >> COSINE_BITS,
        )

    def _magnitudes(self, values: Array) -> Array:
        """Pairs of samples go through a complex FFT of half the size. The sum of its even and odd parts gives a bin of
        the lower half, and their difference gives the mirror bin."""
        half = self.frame // 2
        parts = np.array([values[..., 0::2], values[..., 1::2]])[..., self.bit_reversal]
        for span in 2 ** np.arange(half.bit_length() - 1):
            first, second = np.moveaxis(parts.reshape(*parts.shape[:-1], -1, 2, span), -2, 0)
            turned = np.array(self._turned(second[0], second[1], np.arange(span) * (half // span)))
            parts = np.stack([first + turned, first - turned], axis=-2).reshape(parts.shape)
        bins = np.arange(half // 2 + 1)
        (real, imaginary), (other_real, other_imaginary) = parts[..., bins], parts[..., -bins]
        even = np.array([real + other_real, imaginary - other_imaginary]) >> 1
        odd = np.array(self._turned(imaginary + other_imaginary >> 1, other_real - real >> 1, bins))
        sides = np.abs(np.concatenate([(even + odd)[..., :-1], (even - odd)[..., :0:-1]], axis=-1))
        longer, shorter = sides.max(axis=0), sides.min(axis=0)
        return np.maximum(longer, longer - (longer >> 3) + (shorter >> 1))  # within 3% of the hypotenuse
