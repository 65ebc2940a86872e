"""Sounds to MFCC or log-mel rows in floats, by the recipe of `AudioFrontend`, for tables that do not slide."""

from collections.abc import Sequence
from functools import cache
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.data.media.decoding import common_rate, decoded, is_silent, mono, point_out_silent
from lutsmith.data.parts import Decision, Options, Part
from lutsmith.data.sources import File, read_each, spread
from lutsmith.model import Array, AudioFrontend
from lutsmith.model.frontend import NOISE_FLOOR, POWER_FLOOR

_LONGEST_WORD_SECONDS = 2
_FRAMES_AT_ONCE = 2048


def design(files: Sequence[File], options: Options) -> tuple[AudioFrontend, str, list[Decision]]:
    """Short clips are taken for words, and long ones for machines."""
    rates, seconds = zip(*read_each(spread(files, 200), _survey), strict=True)
    rate = common_rate(rates)
    if (options.features or ("mfcc" if np.median(seconds) <= _LONGEST_WORD_SECONDS else "logmel")) == "mfcc":
        frontend = for_words(rate)
    else:
        frontend = for_machines(rate, min(1.0, float(np.quantile(seconds, 0.1))))
    return frontend, describe(frontend), []


def describe(frontend: AudioFrontend) -> str:
    values = f"{frontend.coefficients} MFCCs" if frontend.coefficients else f"{frontend.bands} log-mel bands"
    length = f"{frontend.shortest / frontend.rate:.2f} s" if frontend.span else "a clip"
    return f"{frontend.steps} steps x {values} over {length} at {frontend.rate:,} Hz"


def for_words(rate: int) -> AudioFrontend:
    frame = max(16, round(0.032 * rate))
    return AudioFrontend(
        rate=rate, frame=frame, hop=max(16, rate // 100), fft=1 << (frame - 1).bit_length(),
        bands=32, low_hz=20, high_hz=rate // 2, coefficients=13, span=0, steps=8,
    )  # fmt: skip


def for_machines(rate: int, seconds: float) -> AudioFrontend:
    frame = 1 << round(np.log2(0.064 * rate))
    span = max(1, int(seconds * rate - frame) // (frame // 2) + 1)
    return AudioFrontend(
        rate=rate, frame=frame, hop=frame // 2, fft=frame,
        bands=min(64, frame // 8), low_hz=0, high_hz=rate // 2, coefficients=0, span=span, steps=min(4, span),
    )  # fmt: skip


def read_parts(files: Sequence[File], frontend: AudioFrontend) -> list[Part]:
    def read(file: File) -> tuple[Part, bool]:
        rows = features(frontend, samples := mono(file, frontend.rate))
        starts = np.arange(len(rows)) * frontend.span * frontend.hop if frontend.span else None
        return Part(rows, starts=starts), is_silent(samples, frontend.rate)

    parts, are_silent = zip(*read_each(files, read), strict=True)
    point_out_silent(list(compress(files, are_silent)))
    return list(parts)


def features(frontend: AudioFrontend, samples: Array) -> Array:
    """Float32 `[rows, steps, values]` for mono samples at the front end's rate."""
    power = mel_power(frontend, np.pad(samples, (0, max(0, frontend.shortest - len(samples)))))
    if span := frontend.span:
        rows = power[: len(power) // span * span].reshape(-1, span, frontend.bands)
    else:
        loudness = power.sum(axis=1)
        loud = np.flatnonzero(loudness >= loudness.max() * 10 ** (-frontend.trim_db / 10))
        rows = power[None, loud[0] : loud[-1] + 1]
    if frontend.coefficients:
        rows = rows + NOISE_FLOOR * rows.max(axis=(1, 2), keepdims=True)
    values = 10 * np.log10(rows + POWER_FLOOR)
    if frontend.coefficients:
        values -= values.mean(axis=(1, 2), keepdims=True)
        values /= values.std(axis=(1, 2), keepdims=True) + 0.001
        values = values @ _dct(frontend.bands, frontend.coefficients)
    return (_step_weights(frontend.steps, values.shape[1]) @ values).astype(np.float32)


def mel_power(frontend: AudioFrontend, samples: Array) -> Array:
    """`[frames, bands]`."""
    frames = sliding_window_view(samples, frontend.frame)[:: frontend.hop]
    window, triangles = _filters(frontend)
    spectra = (
        np.fft.rfft(frames[start : start + _FRAMES_AT_ONCE] * window, frontend.fft)
        for start in range(0, len(frames), _FRAMES_AT_ONCE)
    )
    return np.concatenate([(spectrum.real**2 + spectrum.imag**2) @ triangles for spectrum in spectra])


@cache
def _filters(frontend: AudioFrontend) -> tuple[Array, Array]:
    """The Hann window, and the mel triangles as `[bins, bands]`."""
    low, high = 2595 * np.log10(1 + np.array([frontend.low_hz, frontend.high_hz]) / 700)
    corners = 700 * (10 ** (np.linspace(low, high, frontend.bands + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(frontend.fft, 1 / frontend.rate)
    triangles = [np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(frontend.bands)]
    return np.hanning(frontend.frame + 1)[:-1], np.transpose(triangles)


@cache
def _dct(bands: int, coefficients: int) -> Array:
    basis = np.cos(np.pi * np.outer(np.arange(bands) + 0.5, np.arange(coefficients)) / bands)
    return basis / np.linalg.norm(basis, axis=0)


def _step_weights(steps: int, frames: int) -> Array:
    edges = np.linspace(0, frames, steps + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(frames), 0, 1), axis=0) * steps / frames


def _survey(file: File) -> tuple[int, float]:
    samples, rate = decoded(file)
    return rate, len(samples) / rate
