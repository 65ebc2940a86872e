"""A model of words on a stream of sound, as its C hears it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import for_each
from lutsmith.model import SAMPLE_RANGE, Array, Label, Network, SoundFrontend, WordHead
from lutsmith.runtime.clips import loud_span
from lutsmith.runtime.compiled import CompiledStages
from lutsmith.runtime.spectra import band_logs

_FRAMES_AT_ONCE, _WINDOWS_AT_ONCE = 2048, 8192


class Word(NamedTuple):
    """A word that was heard. It is loud from the sample `start` up to `end`."""

    label: Label
    probability: float
    start: int
    end: int
    scores: Array


def check_pcm(samples: Array) -> None:
    """Sound libraries give floats from -1 to 1, which would round to silence."""
    if (
        samples.dtype.kind == "f"
        and samples.size
        and np.fmax.reduce(np.abs(samples), None) <= 2
        and (samples % 1 > 0).any()
    ):
        raise LutsmithError("the model reads 16-bit PCM, and these samples lie near -1 to 1; multiply them by 32768")


def stream_scores(network: Network, samples: Array, threads: int) -> Array:
    """The scores of each whole window of the lead-in and these 16-bit samples. The level runs on through them."""
    spectrum, projections, tables = network.spectral
    samples = np.pad(samples.ravel(), (network.lead_in, 0))
    starts = np.arange(spectrum.skipped, len(samples) - spectrum.frame + 1, spectrum.hop)
    logs = np.empty((len(starts), spectrum.width), np.int16)

    def fill(piece: int) -> None:
        some = slice(piece * _FRAMES_AT_ONCE, (piece + 1) * _FRAMES_AT_ONCE)
        logs[some] = band_logs(spectrum, samples, starts[some])

    for_each(fill, -(-len(starts) // _FRAMES_AT_ONCE), threads)
    windows = sliding_window_view(spectrum.levelled(logs).ravel(), spectrum.frames * spectrum.width)
    windows = windows[:: network.signal.hop // spectrum.hop * spectrum.width]
    later = CompiledStages(network.input_of(projections), (projections, tables), network.head.bias)
    pieces = np.array_split(windows, -(-len(windows) // _WINDOWS_AT_ONCE))
    return np.concatenate([later.scores(np.ascontiguousarray(piece), threads) for piece in pieces])


def followed_by_silence(network: Network, samples: Array) -> Array:
    """With enough of it for a word at the very end to be reported."""
    assert isinstance(network.head, WordHead)
    length, hop = network.signal.length, network.signal.hop
    return np.pad(samples, (0, max(0, length - len(samples)) + (network.head.wait + 2) * hop))


def listen(network: Network, samples: Array, threads: int) -> list[Word]:
    head, sound = network.head, network.frontend
    if not (isinstance(head, WordHead) and isinstance(sound, SoundFrontend)):
        raise LutsmithError("only a model of words can listen; train one on a folder of short sounds")
    if samples.shape[1:] not in ((), (1,)) or samples.dtype.kind not in "iuf" or not samples.ndim:
        raise LutsmithError(f"give mono PCM at {sound.rate:,} Hz, and not {samples.dtype} of shape {samples.shape}")
    check_pcm(samples)
    if samples.dtype != np.int16:
        samples = np.rint(np.nan_to_num(samples.astype(np.float32))).clip(*SAMPLE_RANGE).astype(np.int16)
    samples = samples.ravel()
    scores = stream_scores(network, followed_by_silence(network, samples), threads)
    found, words = head.reports(scores)[1], []
    for window, own, shares in zip(found.tolist(), scores[found], head.probabilities(scores[found]), strict=True):
        opening = window * sound.hop - network.lead_in
        first = max(0, min(opening, len(samples) - 1))
        start, end = loud_span(samples[first : opening + sound.length], sound.rate)
        words.append(Word(head.labels[own.argmax()], float(shares.max()), first + start, first + end, own))
    return words
