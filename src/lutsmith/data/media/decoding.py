"""Sound files as mono samples."""

import io
from collections.abc import Sequence

import numpy as np

from lutsmith.data.sources import File, reading
from lutsmith.errors import LutsmithError, MissingTool
from lutsmith.limits import MAX_FILE_BYTES, check_limit
from lutsmith.model import SAMPLE_RANGE, Array
from lutsmith.notes import listed, note

SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3", ".aif", ".aiff")

_RATES = (1000, 16_000)
_SHORTEST_SECONDS, _FAINTEST = 0.01, 2.5 / 2**15  # a sound is more than dither


def decoded(file: File) -> tuple[Array, int]:
    """Samples from -1 to 1, and their rate."""
    try:
        import soundfile
    except ImportError:
        raise MissingTool.extra("reading sound", "audio") from None
    with reading(file.name):
        try:
            sound = soundfile.SoundFile(io.BytesIO(file.read()))
            check_limit(sound.frames * sound.channels, MAX_FILE_BYTES, f"samples in {file.name}", "split it")
            channels = sound.read(dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise LutsmithError(f"cannot read {file.name} ({error.error_string}); save it as WAV") from None
    if not len(channels) or not np.isfinite(channels).all():
        raise LutsmithError(f"{file.name} has no sound in it, or has samples that are not numbers; remove it")
    return _mixed(channels), sound.samplerate


def _mixed(channels: Array) -> Array:
    """Their mean, unless they cancel: then those in opposite phase to the loudest are inverted first."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    mean, powers = channels.mean(axis=1), channels.var(axis=0)
    if 4 * channels.shape[1] * mean.var() >= powers.mean():  # unrelated channels would give four times this
        return mean
    loudest = channels[:, powers.argmax()]
    return (channels * np.copysign(np.float32(1), (loudest - loudest.mean()) @ channels)).mean(axis=1)


def common_rate(rates: Sequence[int]) -> int:
    """At a higher rate than the lowest, bandwidth would tell the recorders apart."""
    return max(_RATES[0], min(_RATES[1], *rates))


def mono(file: File, rate: int) -> Array:
    samples, own_rate = decoded(file)
    check_limit(len(samples) * rate // own_rate, MAX_FILE_BYTES, f"samples in {file.name}", "split it")
    if own_rate == rate:
        return samples
    import soxr

    return soxr.resample(samples, own_rate, rate, "HQ")


def as_pcm(samples: Array) -> Array:
    scaled = np.clip(samples, -2, 2) * 2**15
    return np.rint(scaled, out=scaled).clip(*SAMPLE_RANGE, out=scaled).astype(np.int16)


def is_silent(samples: Array, rate: int) -> bool:
    return len(samples) < _SHORTEST_SECONDS * rate or bool(np.ptp(samples) < _FAINTEST)


def point_out_silent(files: Sequence[File]) -> None:
    if files:
        note(f"there is no sound in {listed([str(file.path) for file in files])}; check the recorder")
