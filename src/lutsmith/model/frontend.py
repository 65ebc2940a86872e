"""How a user's files become rows. The model carries this, so that prediction reads files as training did."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from lutsmith.limits import MAX_FEATURES, MAX_RATE, MAX_SOUND_WINDOW, MAX_WINDOW, MIN_RATE
from lutsmith.model.arrays import require
from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.stages.sliding_bits import SAMPLE_RANGE, check_window
from lutsmith.model.stages.window_statistics import WINDOW_FEATURES, WindowStatistics

POWER_FLOOR = 1e-10  # keeps the logarithm of digital silence finite
NOISE_FLOOR = 1e-4  # of the loudest band: a quiet room and a noisy one then give similar MFCCs


@dataclass(frozen=True, kw_only=True)
class _Frontend:
    # Each is a column of tabular data or, for a folder, the number of a field in names such as `7_anna_12.wav`.
    target: str | None = None
    group: str | None = None
    # Of the training data's text. The mark settles what 1.850 means in a new file with the same separator.
    separator: str = ""
    decimal: Literal[".", ","] | None = None


@dataclass(frozen=True, kw_only=True)
class TabularFrontend(_Frontend):
    """Rows are those of tabular data."""

    columns: tuple[str, ...] = ()  # all of the training data's, in order: the key to a file with no header

    @property
    def row_size(self) -> None:
        return None

    def recipe(self) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class ImageFrontend(_Frontend):
    """A row is the pixels of one picture."""

    height: int
    width: int
    colour: bool
    background: Literal["white", "black"] = "white"  # what transparency is laid over
    levels: tuple[int, int] = (0, 65_535)  # of 16-bit pictures: the values that become 0 and 255

    def __post_init__(self) -> None:
        require(0 <= self.levels[0] <= self.levels[1] <= 65_535, "a picture's levels must rise, within 16 bits")
        fits = min(self.height, self.width) >= 1 and self.row_size <= MAX_FEATURES
        require(fits, f"an image has between 1 and {MAX_FEATURES:,} values")

    @property
    def row_size(self) -> int:
        return self.height * self.width * (3 if self.colour else 1)

    def recipe(self) -> list[str]:
        pixel = "red, green and blue bytes" if self.colour else "one byte, 0.299 R + 0.587 G + 0.114 B rounded"
        low, high = self.levels
        return [
            f"Turn the picture upright by its EXIF orientation, and lay any transparency over {self.background}.",
            f"Make a 16-bit value v a byte: (v - {low}) * 256 / {high - low + 1}, rounded down and saturated.",
            f"Resize all of it to {self.width} wide and {self.height} high with Pillow's box filter.",
            f"List the pixels row by row from the top left, each as {pixel}.",
        ]


@dataclass(frozen=True, kw_only=True)
class AudioFrontend(_Frontend):
    """A row is `steps` slices in time of a sound's spectrum. Lengths are in samples."""

    rate: int
    frame: int
    hop: int
    fft: int
    bands: int
    low_hz: int
    high_hz: int
    coefficients: int  # normalised MFCCs a frame, or 0 to keep the log-mel bands
    span: int  # frames a row, or 0 for one row a clip with the quiet at its ends trimmed
    steps: int
    trim_db: int = 20

    def __post_init__(self) -> None:
        require(1000 <= self.rate <= 384_000, "the sample rate must be between 1 and 384 kHz")
        require(16 <= self.hop <= self.frame <= self.fft <= 16_384, "16 <= hop <= frame <= fft <= 16,384")
        require(self.fft <= 16 * self.hop, "the hop must be at least a sixteenth of the FFT")
        require(0 <= self.low_hz < self.high_hz <= self.rate / 2, "the mel bands must lie below half the rate")
        require(0 <= self.coefficients <= self.bands <= 512 and self.bands, "there are 1 to 512 mel bands")
        require(1 <= self.steps <= 1024 and 0 <= self.span <= 4096, "a row has too many frames, or none")
        require(self.span == 0 or self.steps <= self.span, "a row has more steps than frames")
        require(1 <= self.trim_db <= 200, "the trim level must be between 1 and 200 dB")

    @property
    def row_size(self) -> int:
        return self.steps * (self.coefficients or self.bands)

    def recipe(self) -> list[str]:
        lines = [
            f"Mix to mono, scale full range to -1..1 and resample to {self.rate} Hz (soxr, HQ).",
            f"Pad a clip shorter than {self.shortest} samples with zeros at its end.",
            f"Cut whole frames of {self.frame} samples, one every {self.hop}, from sample 0.",
            f"Multiply by the periodic Hann window, pad with zeros to {self.fft}, and take |FFT|^2.",
            f"Weight by {self.bands} triangles of height 1, linear in Hz, whose corners are evenly spaced in "
            f"mel = 2595 log10(1 + Hz / 700) from {self.low_hz} to {self.high_hz} Hz.",
        ]
        if self.span:
            lines.append(f"Each whole run of {self.span} frames, without overlap, makes one row.")
        else:
            lines.append(
                f"Keep from the first to the last frame whose bands sum to within {self.trim_db} dB of the "
                "greatest such sum. These make one row."
            )
        if self.coefficients:
            lines.append(f"Add {NOISE_FLOOR:g} times the row's greatest band to every band.")
        lines.append(f"Take 10 log10(band + {POWER_FLOOR:g}).")
        if self.coefficients:
            lines += [
                "Over all the row's frames and bands together, subtract the mean and divide by the "
                "population standard deviation plus 0.001.",
                f"Take each frame's orthonormal DCT-II and keep coefficients 0 to {self.coefficients - 1}.",
            ]
        return [
            *lines,
            f"Divide the row's duration into {self.steps} equal steps, and average the frames over each, "
            "weighting a frame by how much of it lies in the step.",
            f"List the {self.row_size} values step by step.",
        ]

    @property
    def shortest(self) -> int:
        """The fewest samples that make a row."""
        return self.frame + self.hop * max(0, self.span - 1)


@dataclass(frozen=True, kw_only=True)
class RecordingFrontend(_Frontend):
    """A row is made from one window of a sensor recording."""

    channels: tuple[str, ...]
    length: int
    hop: int
    rate: float | None = None  # samples a second
    columns: tuple[str, ...] = ()  # as in `TabularFrontend`
    clock: str | None = None  # the column that tells the time
    tick: float | None = None  # seconds in its unit, if neither its name nor its size shows that
    sensors: tuple[str, ...] = ()  # whose files are joined, if each take has one for each
    line: tuple[str, ...] = ()  # the columns that make a window, if there is one on each line
    line_is_by_channel: bool = False  # and not time step by time step
    # For each channel in training: its range, and the least that its size came to in nearly any take.
    lows: tuple[float, ...] = ()
    highs: tuple[float, ...] = ()
    faintest: tuple[float, ...] = ()

    longest_window: ClassVar[int] = MAX_WINDOW

    def __post_init__(self) -> None:
        require(
            {len(self.lows), len(self.highs), len(self.faintest)} in ({0}, {len(self.channels)}),
            "a range lacks a channel",
        )
        require(len(self.line) in (0, self.length * len(self.channels)), "a line is not one window")
        require(self.tick is None or 0 < self.tick < math.inf, "the clock's unit is impossible")
        check_window(self.length, len(self.channels), self.longest_window)
        require(len(set(self.channels)) == len(self.channels), "each channel needs a name of its own")
        require(1 <= self.hop < 2**31, "the hop between windows must be at least one sample")
        require(self.rate is None or MIN_RATE <= self.rate <= MAX_RATE, "the sample rate is impossible")


@dataclass(frozen=True, kw_only=True)
class SignalFrontend(RecordingFrontend):
    """A row is the window's readings themselves."""

    stills: tuple[str, ...] = ()  # arrays with a few values for each row, which fill the last channels

    @property
    def row_size(self) -> int:
        return self.length * len(self.channels)

    def recipe(self) -> list[str]:
        return [
            "A missing reading repeats the channel's sample before it.",
            f"A window is {self.length} time steps; one starts every {self.hop}.",
            *([f"There are {self.rate:g} time steps a second."] if self.rate else []),
            "A series that is shorter than one window goes on with its last time step until it fills one.",
        ]


@dataclass(frozen=True, kw_only=True)
class SoundFrontend(SignalFrontend):
    """A row is a window of 16-bit PCM: the loudest of a word's clip, or each in turn of a steady sound."""

    rate: int = 16_000
    longest_clip: int = 0  # samples in a file that is taken for one word; 0 if the sounds are not words
    unreported: tuple[str, ...] = ()  # labels that are not words. The first is the background's

    longest_window = MAX_SOUND_WINDOW

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.channels) == 1 and 1000 <= self.rate <= 384_000, "a sound is mono, at 1 to 384 kHz")
        require(self.longest_clip >= 0 and bool(self.longest_clip) == bool(self.unreported), "words need a background")

    def inputs(self) -> Inputs:
        """PCM is its own code."""
        return Inputs(Kind.REAL, 0, 0, *SAMPLE_RANGE, 0, (1,), single=True).over_time(self.length)

    def recipe(self) -> list[str]:
        return [
            f"Mix to mono, resample to {self.rate} Hz, and round to signed 16-bit PCM.",
            f"A window is {self.length} samples; one starts every {self.hop}.",
            f"A clip of up to {self.longest_clip} samples is one word: its loudest window, or the clip amid silence."
            if self.longest_clip
            else "A sound that is shorter than one window is repeated until it fills one.",
        ]


@dataclass(frozen=True, kw_only=True)
class WindowFrontend(RecordingFrontend):
    """A row is the `WINDOW_FEATURES` of each channel."""

    exponents: tuple[int, ...]
    offsets: tuple[int, ...]
    single: tuple[bool, ...] = ()  # as in `Inputs`; empty if no channel is
    # Each channel's sample until it has had a reading. If empty, Python looks ahead to the first, and C has 0.
    blank: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.channels)
        require(len(self.exponents) == len(self.offsets) == count, "each channel needs a scale and an offset")
        require(not self.sample_inputs().optional.any(), "a channel's first sample does not fit 16 bits")

    def sample_inputs(self) -> Inputs:
        """A reading becomes a sample by the rule that makes it a code."""
        rule = Kind.REAL, self.exponents, self.offsets, *SAMPLE_RANGE, self.blank or 0
        return Inputs(*rule, (len(self.channels),), self.channels, single=self.single or False)

    @property
    def statistics(self) -> WindowStatistics:
        return WindowStatistics(self.length, len(self.channels))

    def feature_inputs(self) -> Inputs:
        """Inputs with room for the features of any window, so that each feature is its own code."""
        features = self.statistics.features
        return Inputs(Kind.INTEGER, 0, 0, features.lowest, features.highest, 0, (len(features),))

    @property
    def names(self) -> tuple[str, ...]:
        """The model's inputs."""
        derived = ("magnitude" + "_" * any(c == "magnitude" for c in self.channels),) * (len(self.channels) > 1)
        return tuple(f"{channel} {name}" for channel in self.channels + derived for name in WINDOW_FEATURES)

    @property
    def row_size(self) -> int:
        return len(self.names)

    def recipe(self) -> list[str]:
        lines = [
            f"Channel {index}: sample = rint(reading * 2^{exponent}) - {offset}, saturated to 16 signed bits."
            for index, (exponent, offset) in enumerate(zip(self.exponents, self.offsets, strict=True))
        ]
        lines.append("A missing reading repeats the channel's sample before it.")
        if shift := self.statistics.magnitude_shift:
            lines.append(f"Channel {len(self.channels)}, the magnitude: (sum of the others' |sample|) >> {shift}.")
        lines.append(f"A window is {self.length} samples x[0..{self.length - 1}]; one starts every {self.hop}.")
        lines.append("The inputs are, for each channel in turn:")
        return lines + [f"  {name}: {meaning}" for name, meaning in WINDOW_FEATURES.items()]


# `recipe()` gives the exact steps from a file to a row, one a line. It is ASCII and holds no user's text.
Frontend = TabularFrontend | ImageFrontend | AudioFrontend | SignalFrontend | SoundFrontend | WindowFrontend
