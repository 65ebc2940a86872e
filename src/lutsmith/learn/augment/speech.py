"""Variations of spoken words, and the background that they are heard against."""

import numpy as np

from lutsmith.learn.augment.spectra import SILENT, Augmenter, Draw
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array, Spectrum
from lutsmith.runtime.clips import loud_blocks

_NOISES, _NOISE_WINDOWS = 24, 3

# Chosen on validation speakers of public data sets. Heights and gains are in steps of 0.75 dB.
_STRETCH, _BEND, _MEL_SHIFT = 0.22, 0.022, 0.4
_TILT, _GAINS = 5.0, (-14, 8)
_NOISY_SHARE, _NOISE_TILT, _HUM_SHARE = 0.8, 24.0, 0.2
# How far noise lies under a word's peak. If it drowned the word, noise alone would be learned as one.
_NOISE_BELOW, _ALONE_BELOW = (12, 48), (-10, 15, 90)
_HEARD_SHARE = 0.5  # of the noise, which is the user's own background if there is any
_BACKGROUND_SHARE, _CUT_SHARE, _BACKWARDS_SHARE = 0.18, 0.33, 0.05
_MOST_SHOWN = 0.65  # of a word that is cut off by the window
_NEIGHBOUR_SHARE, _RAISED_SHARE = 0.2, 0.3


class SpeechAugmenter(Augmenter):
    """Each word lies anywhere in the window, at another speed and pitch, through another microphone and in noise.

    If there is a `background` class, more of it is made: noise alone, and words that are cut off or backwards.
    """

    def __init__(
        self,
        spectrum: Spectrum,
        examples: Examples,
        warp: float,
        jitter: float,
        threads: int,
        background: int | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(spectrum, examples, warp, jitter, threads)
        self._background, is_word = background, examples.targets != background
        loudness = np.sqrt(np.exp2(self._logs / np.float32(4)).sum(axis=2))
        self._firsts, self._lasts = loud_blocks(loudness)
        self._quiet = np.argsort(loudness, axis=1, kind="stable")[:, loudness.shape[1] // 10]
        self._peaks = self._logs.max(axis=(1, 2)).astype(np.float32)
        self._voice = self._logs[np.arange(len(loudness)), loudness.argmax(axis=1)][is_word].mean(axis=0)
        made = self._fine_logs(_noises(spectrum.length, rng), np.arange(_NOISES * _NOISE_WINDOWS), threads)
        made = (made - np.median(made, axis=(0, 1))).reshape(-1, spectrum.width)
        heard = self._logs[examples.targets == background]
        heard = heard - np.quantile(heard.max(axis=2), 0.9, axis=1)[:, None, None] if len(heard) else made[:0]
        self._made, self._noise = len(made), np.concatenate([made, heard.reshape(-1, spectrum.width)], dtype=np.float32)

    def _drawn(self, clips: Array, rng: np.random.Generator) -> tuple[Draw, Array]:
        spectrum, count, warp, jitter = self._spectrum, len(clips), self._warp, self._jitter
        targets, kinds = self._examples.targets[clips], rng.random(count) / _BACKGROUND_SHARE
        if self._background is None:
            kinds[:] = 1
        is_cut, is_backwards = kinds < _CUT_SHARE, (kinds >= 1 - _BACKWARDS_SHARE) & (kinds < 1)
        is_noise, is_word = (kinds < 1) & ~is_cut & ~is_backwards, targets != self._background
        frames = self._placed(clips, is_cut & is_word, rng)
        frames[is_backwards] = frames[is_backwards, ::-1]
        others = np.roll(clips, 1)
        beside = self._placed(others, np.ones(count, bool), rng)
        is_loud, has_neighbour = self._is_loud(clips, frames, 6), rng.random(count) < _NEIGHBOUR_SHARE * warp
        has_neighbour &= ~(is_loud & self._is_loud(others, beside, 0)).any(axis=1) & np.roll(is_word, 1)
        has_neighbour &= self._background is not None
        fine = self._logs.shape[1]
        frames = np.where((frames < 0) | (frames >= fine), self._quiet[clips, None], frames)
        frames[is_noise] = -1
        beside = np.where(self._is_loud(others, beside, 4) & has_neighbour[:, None] & (beside < fine), beside, -1)
        own = np.arange(spectrum.bands)
        moves = rng.normal(size=(count, 1)) * np.minimum(1, (own + 2) / 8) + 0.3 * self._curves(count, rng)
        bands = (own + warp * _MEL_SHIFT * moves).clip(0, spectrum.bands - 1)
        gains = jitter * (_TILT * self._curves(count, rng) + rng.uniform(*_GAINS, (count, 1)))
        peaks = self._peaks[clips] + gains.mean(axis=1)
        # An earlier word leaves the level high.
        levels = np.where(rng.random(count) < _RAISED_SHARE * jitter, peaks + rng.uniform(-30, 5, count), 0)
        noise = self._noise_for(peaks, is_noise, rng)
        draw = Draw(np.column_stack([clips, others]), np.stack([frames, beside], axis=1), bands, gains, *noise, levels)
        return draw, np.where(kinds < 1, self._background or 0, targets).astype(np.int32)

    def _is_loud(self, clips: Array, frames: Array, margin: int) -> Array:
        return (frames >= self._firsts[clips, None] - margin) & (frames < self._lasts[clips, None] + margin)

    def _placed(self, clips: Array, is_cut: Array, rng: np.random.Generator) -> Array:
        """Frames of each clip that hold all of its word or, if it is cut, only a little of one end."""
        count, firsts, lasts = len(clips), self._firsts[clips], self._lasts[clips]
        bends = _BEND * np.cumsum(rng.standard_normal((count, self._spectrum.frames), np.float32), axis=1)
        steps = np.cumsum(2 * np.exp(self._warp * (_STRETCH * rng.uniform(-1, 1, (count, 1)) + bends)), axis=1)
        steps -= steps[:, :1]
        reach, chance = steps[:, -1], rng.random(count)
        whole = lasts + 1 - reach + chance * (firsts - lasts - 1 + reach)
        shown = (lasts - firsts) * _MOST_SHOWN * rng.random(count)
        starts = np.where(is_cut, np.where(chance < 0.5, lasts - shown, firsts + shown - reach), whole)
        return np.rint(starts[:, None] + steps).astype(np.int32)

    def _noise_for(self, peaks: Array, is_alone: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        count, width = len(peaks), self._spectrum.width
        is_heard = (rng.random(count) < _HEARD_SHARE) & (len(self._noise) > self._made)
        starts = rng.integers(np.where(is_heard, self._made, 0), np.where(is_heard, len(self._noise), self._made))
        # Flat noise fills every band, and noise with a voice's shape is like a vowel, so both must be common.
        tilts, likeness = rng.random((count, 1)) ** 2, rng.uniform(-1.5, 1.5, (count, 1)).clip(0)
        colours = _NOISE_TILT * tilts * self._curves(count, rng) + likeness * self._voice
        hums = (rng.integers(width, size=(count, 1)) == np.arange(width)) & (rng.random((count, 1)) < _HUM_SHARE)
        colours += hums * rng.uniform(0, 30, (count, 1))
        colours = np.where(is_heard[:, None], _TILT * self._curves(count, rng), colours - colours.max(axis=1)[:, None])
        below = np.where(is_alone, rng.triangular(*_ALONE_BELOW, count), rng.uniform(*_NOISE_BELOW, count))
        is_noisy = (rng.random(count) < _NOISY_SHARE * self._jitter) | is_alone
        return starts, colours + np.where(is_noisy, peaks - below, SILENT)[:, None]


def _noises(length: int, rng: np.random.Generator) -> Array:
    """Windows of white noise: steady, swelling, switched on and off, or with knocks that die away."""
    times, sounds = np.arange(length * _NOISE_WINDOWS) / length, []
    for kind in range(_NOISES):
        knots = np.linspace(0, _NOISE_WINDOWS, rng.integers(3, 50))
        loudness = np.exp(0.8 * rng.random() ** 2 * np.interp(times, knots, rng.normal(size=len(knots))))
        for start in rng.uniform(0, _NOISE_WINDOWS, 6 * (kind % 4 == 0)):
            loudness += (
                rng.uniform(1, 10) * (times >= start) * np.exp(-np.abs(times - start) / rng.uniform(0.005, 0.05))
            )
        if kind % 4 == 1:
            loudness *= np.sin(np.pi * times / rng.uniform(0.8, 1.3) + rng.uniform(0, 7)) > -0.3
        sounds.append(300 * loudness * rng.standard_normal(len(times), np.float32))
    return np.clip(sounds, -30_000, 30_000).astype(np.int16).reshape(-1, length)
