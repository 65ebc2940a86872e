"""Variations of sounds and vibrations, made on their spectra, where they cost little.

Heights are a spectrum's logarithms, in steps of 0.75 dB. Clips are kept at half the hop, so that a stretch can take the
nearest frame, and smooths nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.threads import for_each
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Spectrum
from lutsmith.model.stages.spectrum import LEVEL_BITS
from lutsmith.runtime.spectra import band_logs

LANES = 8

_DRAWN_AT_ONCE, _CLIPS_AT_ONCE = 4096, 128
_SHAPES = 6  # of cosines across the bands, from which smooth curves are made
SILENT = -500.0

# Chosen on another load of a public machine.
_SPEED, _STEADY_TILT, _STEADY_GAIN = 0.005, 1.0, 2.0


class Draw(NamedTuple):
    """How each of some rows is made."""

    clips: Array  # [rows, 2]: its own, and a neighbour
    frames: Array  # [rows, 2, frames]: of each of those, or -1 for none
    bands: Array  # [rows, width]: where each band is read, between two of the clip's
    gains: Array  # [rows, width]
    noise_starts: Array
    noise_gains: Array  # [rows, width]
    levels: Array  # at the start


@dataclass(frozen=True)
class Batch:
    spectrum: Spectrum
    logs: Array
    noise: Array
    draw: Draw
    targets: Array

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, some: slice) -> Batch:
        return replace(self, draw=Draw(*(part[some] for part in self.draw)), targets=self.targets[some])

    def values(self, some: slice) -> Array:
        """What the spectrum gives, but not rounded, as `[groups, frames, width, LANES]`."""
        spectrum, draw = self.spectrum, self.take(some).draw
        values = np.empty((len(draw.clips) // LANES, spectrum.frames, spectrum.width, LANES), np.float32)
        _mix(self.logs, self.noise, draw, spectrum.floor, spectrum.decay / 2**LEVEL_BITS, spectrum.depth, values)
        return values

    def rows(self) -> Array:
        """`[rows, frames, width]`."""
        values = np.moveaxis(self.values(slice(None)), 3, 1)
        return np.rint(values).astype(np.int16, order="C").reshape(len(self), *values.shape[2:])


class Augmenter:
    """For steady signals: each starts anywhere, and its speed, tilt and level change a little."""

    def __init__(self, spectrum: Spectrum, examples: Examples, warp: float, jitter: float, threads: int) -> None:
        self._spectrum, self._examples, self._warp, self._jitter = spectrum, examples, warp, jitter
        self._logs = self._fine_logs(examples.codes, examples.rows, threads)
        self._noise = np.zeros((1, spectrum.width), np.float32)
        bands = np.arange(spectrum.width) % spectrum.bands
        orders = np.arange(1, _SHAPES + 1)[:, None]
        self._shapes = (np.cos(np.pi * orders * (bands + 0.5) / spectrum.bands) / orders).astype(np.float32)

    def _fine_logs(self, codes: Array, rows: Array, threads: int) -> Array:
        spectrum = self._spectrum
        starts = spectrum.skipped + np.arange(2 * spectrum.frames - 1) * spectrum.hop // 2
        logs = np.empty((len(rows), len(starts), spectrum.width), np.uint8)

        def fill(piece: int) -> None:
            some = slice(piece * _CLIPS_AT_ONCE, (piece + 1) * _CLIPS_AT_ONCE)
            logs[some] = band_logs(spectrum, codes, rows[some, None].astype(np.int64) * spectrum.length + starts)

        for_each(fill, -(-len(rows) // _CLIPS_AT_ONCE), threads)
        return logs

    def unvaried(self, clips: Array) -> Array:
        """`[rows, frames, width]`."""
        return self._spectrum.levelled(self._logs[clips, ::2].astype(np.int16))

    def batches(self, rows: int, count: int, rng: np.random.Generator, among: Array | None = None) -> Iterator[Batch]:
        """Of all the examples, or of those at these indices."""
        among = np.arange(len(self._examples)) if among is None else among
        examples = self._examples.take(among)
        together = max(1, _DRAWN_AT_ONCE // rows)
        for first in range(0, count, together):
            many = min(together, count - first)
            draw, targets = self._drawn(among[examples.draw(many * rows, rng)], rng)
            types = np.int64, np.int32, np.float32, np.float32, np.int64, np.float32, np.float32
            draw = Draw(*map(np.ascontiguousarray, draw, types, strict=True))
            whole = Batch(self._spectrum, self._logs, self._noise, draw, targets)
            yield from (whole.take(slice(at * rows, (at + 1) * rows)) for at in range(many))

    def _curves(self, count: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((count, _SHAPES), np.float32) @ self._shapes

    def _drawn(self, clips: Array, rng: np.random.Generator) -> tuple[Draw, Array]:
        spectrum, count, fine = self._spectrum, len(clips), self._logs.shape[1]
        frames = np.full((count, 2, spectrum.frames), -1)
        frames[:, 0] = (rng.integers(fine, size=(count, 1)) * (self._warp > 0) + 2 * np.arange(spectrum.frames)) % fine
        own = np.arange(spectrum.width) % spectrum.bands
        moved = (own + 1) * np.exp(self._warp * _SPEED * rng.normal(size=(count, 1))) - 1
        bands = moved.clip(0, spectrum.bands - 1) + np.arange(spectrum.width) - own
        gains = self._jitter * (_STEADY_TILT * self._curves(count, rng) + _STEADY_GAIN * rng.normal(size=(count, 1)))
        no_noise = np.zeros(count), np.full(gains.shape, SILENT), np.zeros(count)
        return Draw(np.column_stack([clips, clips]), frames, bands, gains, *no_noise), self._examples.targets[clips]


@inline
def _added(one: np.float32, other: np.float32) -> np.float32:
    """The height of two sounds together, within a third of a step."""
    nearness = max(np.float32(0), np.float32(1) - abs(one - other) * np.float32(1 / 18))
    return max(one, other) + np.float32(4) * nearness * nearness


@kernel
def _mix(logs: Array, noise: Array, draw: Draw, floor: int, decay: float, depth: int, values: Array) -> None:
    _, frames, width, _ = values.shape
    heights, clean = np.empty(width, np.float32), np.zeros(width + 1, np.float32)
    for row in range(len(draw.clips)):
        level, bands, gains = draw.levels[row], draw.bands[row], draw.gains[row]
        for time in range(frames):
            own, other = draw.frames[row, 0, time], draw.frames[row, 1, time]
            for band in range(width):
                clean[band] = logs[draw.clips[row, 0], own, band] if own >= 0 else SILENT
            if other >= 0:
                for band in range(width):
                    clean[band] = max(clean[band], logs[draw.clips[row, 1], other, band])
            for band in range(width):
                lower = np.uint32(bands[band])
                heights[band] = clean[lower] + (bands[band] - np.float32(lower)) * (clean[lower + 1] - clean[lower])
            heard = noise[(draw.noise_starts[row] + 2 * time) % len(noise)]
            for band in range(width):
                heights[band] = _added(heights[band] + gains[band], heard[band] + draw.noise_gains[row, band])
            level = max(level - decay, floor)
            for band in range(width):
                level = max(level, heights[band])
            for band in range(width):
                values[row // LANES, time, band, row % LANES] = max(0, heights[band] - level + depth)
