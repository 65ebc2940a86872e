"""Sounds as windows of PCM, for a model that makes its own spectrum."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lutsmith.data.media.decoding import as_pcm, common_rate, decoded, is_silent, mono, point_out_silent
from lutsmith.data.parts import Decision, Part
from lutsmith.data.sources import File, read_each, spread
from lutsmith.data.tabular.roles import name_words
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, SoundFrontend
from lutsmith.notes import listed, note
from lutsmith.runtime.clips import SPEECH_RATES, are_bursts, loud_span, word_window
from lutsmith.runtime.windows import cut_windows

BACKGROUND = "background"

_BACKGROUND_WORDS = {BACKGROUND, "backgrounds", "noise", "noises", "silence", "ambient", "room"}
_OTHERS = {"unknown", "unknown words", "other", "others", "other words"}
_WORD_SECONDS, _LONGEST_CLIP_SECONDS, _MARGIN_SECONDS = (1, 2), 5, 0.15
_FRAMES, _FRAMES_A_HOP = 36, 6  # about, in a window of a word
_SHORTEST_WINDOW = 64
_SURVEY_FILES = 200


def is_background(name: object) -> bool:
    """Such as `noise` or `_background_noise_`."""
    words = set(name_words(str(name)))
    return bool(words - {"room"}) and words <= _BACKGROUND_WORDS


def design(files: Sequence[File], labels: Sequence[str], features: str | None) -> tuple[SoundFrontend, list[Decision]]:
    """Short clips that swell and fade are words, and any others are steady sounds."""
    names = sorted(set(labels), key=lambda label: (BACKGROUND not in label.lower(), label))
    backgrounds = [label for label in names if is_background(label)]
    others = [label for label in names if " ".join(name_words(label)) in _OTHERS]
    own = [file for file, label in zip(files, labels, strict=True) if label not in backgrounds]
    clips = read_each(spread(own or files, _SURVEY_FILES), _survey)
    rate = common_rate([clip.rate for clip in clips])
    seconds, loud = np.array([(clip.seconds, clip.loud_seconds) for clip in clips]).T
    is_short = np.median(seconds) <= _LONGEST_CLIP_SECONDS and np.median(loud) <= _WORD_SECONDS[1]
    can_speak = rate >= SPEECH_RATES[0] and len(names) > len(backgrounds) + len(others)
    if features == "words" and not can_speak:
        raise LutsmithError(f"words need a class that is no background, and {SPEECH_RATES[0]:,} samples a second")
    are_words = can_speak and is_short and np.mean([clip.is_burst for clip in clips]) > 0.5
    if features == "spectrum" or not (features or are_words):
        length = max(_SHORTEST_WINDOW, int(rate * min(1, np.quantile(seconds, 0.1))))
        return SoundFrontend(channels=("pcm",), length=length, hop=length, rate=rate), []
    length = int(rate * np.clip(math.ceil(4 * (np.quantile(loud, 0.9) + _MARGIN_SECONDS)) / 4, *_WORD_SECONDS))
    hop = _FRAMES_A_HOP * 16 * math.ceil(length / _FRAMES / 16)
    longest = max(2 * length, round(1.25 * rate * min(np.quantile(seconds, 0.95), _LONGEST_CLIP_SECONDS)))
    unreported = (backgrounds[0] if backgrounds else BACKGROUND, *others)
    origin = f"from {listed(backgrounds)}, and made in training" if backgrounds else "made in training"
    decisions = [Decision(unreported[0], "no word", origin), *(Decision(label, "no word") for label in others)]
    sound = SoundFrontend(
        channels=("pcm",), length=length, hop=hop, rate=rate, longest_clip=longest, unreported=unreported
    )
    return sound, decisions


def describe(sound: SoundFrontend) -> str:
    kind = "a word" if sound.longest_clip else "a steady sound"
    return f"{kind} in {sound.length / sound.rate:.2f} s at {sound.rate:,} Hz"


def read_parts(files: Sequence[File], sound: SoundFrontend, labels: Array | None) -> list[Part]:
    """A word's clip gives one row. Any other sound is cut into windows."""
    known = {} if labels is None else {file.path: label for file, label in zip(files, labels.tolist(), strict=True)}
    silent, long = set(), set()

    def read(file: File) -> Part:
        samples, label = mono(file, sound.rate), known.get(file.path)
        if is_silent(samples, sound.rate) and not is_background(label):
            silent.add(file.path)
        is_clip = len(samples) <= sound.longest_clip
        if sound.longest_clip and (is_clip or (label is not None and label not in sound.unreported)):
            long.update([file.path] * (not is_clip))
            return Part(word_window(as_pcm(samples), sound.length, sound.rate)[None, :, None], starts=np.zeros(1, int))
        whole = np.resize(as_pcm(samples), max(len(samples), sound.length))
        rows = cut_windows(whole[:, None], sound.length, sound.length)
        return Part(rows, starts=np.arange(len(rows)) * sound.length)

    parts = read_each(files, read)
    point_out_silent([file for file in files if file.path in silent])
    if long:
        note(
            f"only the loudest word is read of {listed(sorted(map(str, long)))}; cut long takes into one clip for each"
        )
    return parts


class _Clip(NamedTuple):
    rate: int
    seconds: float
    loud_seconds: float
    is_burst: bool


def _survey(file: File) -> _Clip:
    samples, rate = decoded(file)
    start, end = loud_span(samples, rate)
    return _Clip(rate, len(samples) / rate, (end - start) / rate, are_bursts([samples], rate))
