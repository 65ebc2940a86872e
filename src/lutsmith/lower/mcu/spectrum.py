"""The bytes and the state of C that takes a signal through a spectrum, and what each part of it costs.

Each frame gives every projection one bit. A whole window of those is one word, so tables keep no counts, and are
worked out only when a window ends.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lutsmith.lower.mcu.fields import Pieces, bytes_for
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.model import Array, Network, Projections, Spectrum, WordHead
from lutsmith.model.stages.projections import WEIGHT_BITS, WEIGHT_RANGE

_WEIGHTS_A_WORD = 32 // WEIGHT_BITS

# Cortex-M4 instructions, as `lutsmith profile` counts them.
_PUSH, _PUSH_CHANNEL, _SAMPLE, _BUTTERFLY, _BAND = 14, 8, 51, 19, 90
_PROJECTION, _WORD = 12, 18
_TABLE, _PIN, _VOTE, _VOTE_CLASS = {4: 28, 8: 45}, {4: 13, 8: 26}, 50, 7
_VOTING_SHARE = 0.42  # of the tables, in a window of speech; the others have counted nothing


@dataclass(frozen=True)
class SpectrumStream(SlidingLayout):
    spectrum: Spectrum
    bits: Projections
    hop: int  # samples from one window to the next
    unreported: int | None  # classes that are not words, if words are reported

    stack, timed_on = 160, "Cortex-M4"

    @classmethod
    def of(cls, network: Network) -> SpectrumStream:
        spectrum, bits, tables = network.spectral
        unreported = len(network.head.unreported) if isinstance(network.head, WordHead) else None
        return cls(tables, network.head.bias, bits.frames, spectrum, bits, network.signal.hop, unreported)

    @property
    def history_bytes(self) -> int:
        return 4 if self.positions - self.bits.taps < 32 else 8

    @property
    def reversal_bytes(self) -> int:
        return bytes_for(self.spectrum.frame // 2 - 1)

    @property
    def _words(self) -> int:
        """Of weights, in one projection."""
        return -(-self.bits.weights.shape[1] // _WEIGHTS_A_WORD)

    @property
    def pairs(self) -> int:
        """Words that hold the recent frames."""
        return self._words * _WEIGHTS_A_WORD // 2

    @cached_property
    def projection_words(self) -> Array:
        """Each row is a constant, negated, and then weights: a pair's first in a word's low half, and its second 16
        bits higher."""
        weights = np.zeros((len(self.bits), 2 * self.pairs), np.int64)
        weights[:, : self.bits.weights.shape[1]] = self.bits.weights - WEIGHT_RANGE[0]
        shifts = (WEIGHT_BITS * np.arange(_WEIGHTS_A_WORD // 2)[:, None] + np.array([0, 16])).ravel()
        words = (weights.reshape(len(weights), -1, _WEIGHTS_A_WORD) << shifts).sum(axis=2)
        return np.column_stack([-self.bits.constants, words]).astype(np.uint32)

    @property
    def bits_size(self) -> int:
        spectrum = self.spectrum
        constants = 2 * (len(spectrum.cosines) + len(spectrum.edges)) + self.reversal_bytes * spectrum.frame // 2
        return self.projection_words.nbytes + constants

    @property
    def ram(self) -> int:
        spectrum = self.spectrum
        frame = spectrum.channels * (4 * spectrum.frame + 2) + 4 * spectrum.frame + spectrum.width + 4 * self.pairs
        return frame + self.history_bytes * len(self.bits) + 4 * self.tables.classes + 40 + self.stack

    @property
    def step_instructions(self) -> float:
        spectrum, wide = self.spectrum, self.history_bytes
        transform = spectrum.frame * (_SAMPLE + _BUTTERFLY * (math.log2(spectrum.frame) - 3) / 4)
        frame = spectrum.channels * transform + _BAND * spectrum.width
        frame += len(self.bits) * (_PROJECTION + _WORD * self._words)
        vote = (_VOTING_SHARE if spectrum.has_level else 1) * (_VOTE + _VOTE_CLASS * self.tables.classes)
        tables = (_TABLE[wide] + vote + _PIN[wide] * self.tables.is_wired.sum(axis=1)).sum()
        frames = min(1 / spectrum.hop, spectrum.frames / self.hop)
        return float(_PUSH + _PUSH_CHANNEL * spectrum.channels + frame * frames + tables / self.hop)

    def pieces(self) -> Pieces:
        return {
            "spectrum": 1,
            "spectrum field byte": sum(number.size for number in self.fields.values()),
            "spectrum of several channels": self.spectrum.channels > 1,
            "running level": self.spectrum.has_level or self.spectrum.depth != self.spectrum.floor,
            "long histories": self.history_bytes > 4,
            "early stops": bool(self.stops_early.any()),
            "word reports": self.unreported is not None,
            "unreported class": self.unreported or 0,
        }
