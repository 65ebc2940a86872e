"""Choosing a spectrum's frames and bands for a signal."""

import math
from dataclasses import replace

import numpy as np

from lutsmith.limits import MAX_BANDS, MAX_FRAMES
from lutsmith.model import Array, SignalFrontend, SoundFrontend, Spectrum
from lutsmith.model.stages.spectrum import MIN_FRAME
from lutsmith.runtime.clips import SPEECH_RATES, are_bursts
from lutsmith.runtime.spectra import window_logs

# Chosen on validation speakers of public data sets. More bands fit the speakers, and not the words.
_MEL_BANDS, _LOWEST_HZ, _SPEECH_FRAME_SECONDS = 10, 60, 0.032
_DEPTH, _DECAY_A_SECOND = 48, 10  # 36 dB, and 7.5 dB
_QUIETEST_SHARE, _FLOOR_MARGIN = 0.02, 20
SPEECH_TAPS, STEADY_TAPS = 5, 1

_POSITIONS = 32  # of a table in a window, which fill a word
_LONGEST_FRAME, _FRAMES_IN_A_WINDOW, _LINEAR_BANDS = 512, 4, 62


def is_speech(frontend: SignalFrontend, samples: Array) -> bool:
    """For samples `[rows, time, channels]`. A running level would make windows that overlap depend on each other."""
    if isinstance(frontend, SoundFrontend):
        return bool(frontend.longest_clip)
    rate, is_apart = frontend.rate or 0, frontend.hop >= frontend.length
    is_audible = SPEECH_RATES[0] <= rate <= SPEECH_RATES[1] and frontend.length >= rate / 2
    return is_audible and is_apart and samples.shape[2] == 1 and are_bursts(samples[..., 0], rate)


def mel_spectrum(frontend: SignalFrontend, samples: Array) -> Spectrum:
    """The floor of its level lies under nearly all of these clips' peaks."""
    rate = frontend.rate or 0
    frame = 1 << round(math.log2(_SPEECH_FRAME_SECONDS * rate))
    mels = np.linspace(math.log1p(_LOWEST_HZ / 700), math.log1p(rate / 2 / 700), _MEL_BANDS + 2)
    edges = np.rint(700 * np.expm1(mels) * frame / rate).astype(int)
    edges = np.maximum.accumulate(edges.clip(1) - np.arange(len(edges))) + np.arange(len(edges))
    hop = _hop(frontend, frame, SPEECH_TAPS, must_divide=isinstance(frontend, SoundFrontend))
    spectrum = Spectrum(frontend.length, 1, frame, hop or frame, edges)
    peaks = window_logs(spectrum, np.ascontiguousarray(samples), np.arange(len(samples))).max(axis=(1, 2))
    floor = max(_DEPTH, int(np.quantile(peaks, _QUIETEST_SHARE)) - _FLOOR_MARGIN)
    return replace(spectrum, floor=floor, decay=round(16 * _DECAY_A_SECOND * spectrum.hop / rate), depth=_DEPTH)


def linear_spectra(frontend: SignalFrontend) -> list[Spectrum]:
    """With frames from the most useful length down, for when RAM is short. A signal may allow none."""
    channels, spectra = len(frontend.channels), []
    frame = min(_LONGEST_FRAME, max(MIN_FRAME, 1 << (frontend.length // _FRAMES_IN_A_WINDOW).bit_length() >> 1))
    while MIN_FRAME <= frame <= frontend.length:
        bands = min(frame // 2 - 2, _LINEAR_BANDS if channels == 1 else _LINEAR_BANDS // 2, MAX_BANDS // channels) & ~1
        hop = _hop(frontend, frame, STEADY_TAPS, must_divide=frontend.hop < frontend.length)
        if hop and bands >= 4:
            edges = np.rint(np.linspace(1, frame // 2, bands + 2)).astype(int)
            spectra.append(Spectrum(frontend.length, channels, frame, hop, edges))
        frame //= 2
    return spectra


def _hop(frontend: SignalFrontend, frame: int, taps: int, must_divide: bool) -> int | None:
    """The shortest that leaves one word of positions. Windows that overlap share frames, so it divides their hop."""
    room = frontend.length - frame
    wanted = max(frame // 2, room // (_POSITIONS + taps - 1) + 1)
    if not must_divide:
        return wanted
    hops = range(room // MAX_FRAMES + 1, min(2 * wanted, room) + 1)
    divisors = [hop for hop in hops if frontend.hop % hop == 0 and 4 * hop >= frame]
    return min(divisors, key=lambda hop: (hop < wanted, abs(hop - wanted)), default=None)
