"""How many projections and tables fit beside a spectrum."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.sliding.budget import STEP_INSTRUCTIONS, Limits
from lutsmith.lower.mcu.spectrum import SpectrumStream
from lutsmith.model import (
    UNWIRED,
    Array,
    ClassHead,
    Network,
    Projections,
    SlidingTables,
    SoundFrontend,
    Spectrum,
    WordHead,
)
from lutsmith.model.stages.sliding_tables import PINS

SECOND_INSTRUCTIONS = 3_000_000  # a twentieth of a Cortex-M4 at 64 MHz
THREE_PIN_SHARE = 0.7  # the other tables have two

_TABLES_A_PROJECTION, _FEWEST_PROJECTIONS, _MOST_PROJECTIONS = 8, 8, 192
_USEFUL_TABLES, _MOST_TABLES = 24, 2048
_HEARING_SHARES = (0.35, 0.5)  # of a window: the wait and the rest


@dataclass(frozen=True)
class SpectralBudget(Limits):
    spectrum: Spectrum
    taps: int

    def network(
        self, bits: Projections, tables: SlidingTables, bias: Array, logit_scale: float = 1.0, lead: float = 1.0
    ) -> Network:
        """`lead` is the least by which a word must win, in logits."""
        head, sound = ClassHead(bias - bias.min(), self.labels, logit_scale), self.frontend
        if isinstance(sound, SoundFrontend) and sound.longest_clip:
            unreported = tuple(at for at, label in enumerate(self.labels) if label in sound.unreported)
            windows = (min(100, round(share * sound.length / sound.hop)) for share in _HEARING_SHARES)
            least = min(math.ceil(lead / logit_scale), 2**30)
            head = WordHead(head.bias, self.labels, logit_scale, unreported, least, *windows)
        return Network(self.inputs, (self.spectrum, bits, tables), head, self.frontend, firmware=self.firmware)

    def settled(self, floats: bool | None) -> SpectralBudget:
        """Raises unless a useful model fits. A microphone gives no floats, and they are the first thing to go."""
        choices = (
            [floats] if floats is not None else [False] if isinstance(self.frontend, SoundFrontend) else [True, False]
        )
        for choice in choices:
            budget = replace(self, firmware=replace(self.firmware, floats=choice))
            if not (found := budget.overruns(budget._made_up(min(self.tables or _USEFUL_TABLES, _USEFUL_TABLES)))):
                return budget
        name, limit, need = found[0]
        raise LutsmithError(f"{name} of {limit:,} bytes is too small for a spectrum; the minimum is {need:,} bytes")

    def size(self, useful: int) -> tuple[int, int]:
        """Projections and tables: the most that fit, up to what is `useful` unless a number was asked for."""
        rate, most = self.frontend.rate, self.tables or min(useful, _MOST_TABLES)
        limit = self.step_instructions or min(STEP_INSTRUCTIONS, SECOND_INSTRUCTIONS / (rate or 1))
        # A signal so fast that its FFT alone passes the usual limit still gets some tables.
        least = SpectrumStream.of(self._made_up(1)).step_instructions
        limit = max(limit, least * (1 if self.step_instructions else 1.4))

        def is_over(count: int) -> bool:
            network = self._made_up(count)
            return bool(self.overruns(network)) or SpectrumStream.of(network).step_instructions > limit

        count = max(min(most, _USEFUL_TABLES), bisect_left(range(1, most + 1), True, key=is_over))
        return _projections_for(count), count

    def _made_up(self, count: int) -> Network:
        """A model of so many tables, whose fields are as wide as any can be."""
        bits, frames, classes = _projections_for(count), self.spectrum.frames, len(self.labels)
        weights = np.zeros((bits, self.taps * self.spectrum.width), int)
        wires = np.resize(np.arange(bits), (count, PINS))
        wires[math.ceil(THREE_PIN_SHARE * count) :, -1] = UNWIRED
        spans = np.array([[frames - 1 if at % 2 else self.taps - 1, frames] for at in range(count)])
        tables = SlidingTables(wires, 0 * wires, wires % 2, spans, np.ones((count, classes), int), np.zeros(count, int))
        return self.network(
            Projections(frames, self.taps, weights, weights[:, 0]), tables, np.arange(classes) % 2 << 23
        )


def _projections_for(tables: int) -> int:
    return min(_MOST_PROJECTIONS, _FEWEST_PROJECTIONS + tables // _TABLES_A_PROJECTION)
