"""The plain data in the middle: readings -> codes -> stages -> votes -> a head's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from lutsmith.model.arrays import Array, require
from lutsmith.model.frontend import Frontend, SignalFrontend, SoundFrontend, WindowFrontend
from lutsmith.model.heads import ClassHead, WordHead
from lutsmith.model.inputs import ARRAY_TYPES, Inputs
from lutsmith.model.stages.bank import Bank
from lutsmith.model.stages.base import Stage, Values, chain
from lutsmith.model.stages.compare import Bits
from lutsmith.model.stages.projections import Projections
from lutsmith.model.stages.sliding_bits import SAMPLE_RANGE, SlidingBits
from lutsmith.model.stages.sliding_tables import SlidingTables
from lutsmith.model.stages.spectrum import Spectrum
from lutsmith.model.training import Firmware, Training


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """An immutable model. Making one checks all of it, so kernels and emitters can trust every index."""

    inputs: Inputs
    stages: tuple[Stage, ...]
    head: ClassHead
    frontend: Frontend | None = None
    training: Training = field(default_factory=Training)
    firmware: Firmware = field(default_factory=Firmware)

    def __post_init__(self) -> None:
        if self.slides:
            self._check_sliding()
        else:
            require(sum(stage.gives == "bits" for stage in self.stages) == 1, "a model has one compare stage")
        require(self.spectrum or not isinstance(self.head, WordHead), "words are heard through a spectrum")
        require(all(len(votes) == len(self.head) for votes in self._votes), "a stage votes for other classes")
        require(np.abs(self.score_range()) < 2**30, "scores must stay within 31 bits")
        row_size = self.frontend and self.frontend.row_size
        require(row_size in (None, len(self.inputs)), "the front end makes rows of another size than the model reads")
        is_exact = not (self.inputs.single.any() and isinstance(self.frontend, WindowFrontend))
        require(is_exact, "a window's features are whole numbers, which are never rounded to floats")
        self.training.check(len(self.head))

    def _check_sliding(self) -> None:
        chains = [SlidingBits, SlidingTables], [Spectrum, Projections, SlidingTables]
        require(list(map(type, self.stages)) in chains, "sliding tables read running sums, or a spectrum's projections")
        inputs, frontend = self.inputs, self.frontend
        require(inputs.is_signal and isinstance(frontend, SignalFrontend), "sliding tables read a signal")
        require(inputs.shape[0] == self.signal.length, "the front end cuts another window than the model reads")
        if spectrum := self.spectrum:
            require(self.firmware.mcu != "atmega328p", "a spectrum needs a chip of 32 bits")
            is_aligned = self.signal.hop % spectrum.hop == 0
            if isinstance(self.head, WordHead):
                require(
                    is_aligned and isinstance(frontend, SoundFrontend), "words are heard in a sound, frame by frame"
                )
            elif self.signal.hop < self.signal.length:
                require(is_aligned and not spectrum.has_level, "windows that overlap must share their frames")
        for name in ARRAY_TYPES:
            rules = getattr(inputs, name).reshape(inputs.shape)
            require(rules == rules[0], "a channel is converted in the same way at every time step")
        is_plain = not (inputs.is_scaled or inputs.is_companded or inputs.categories or inputs.optional.any())
        require(is_plain and (inputs.low == SAMPLE_RANGE[0]) & (inputs.high == SAMPLE_RANGE[1]), "a sample has 16 bits")

    @property
    def slides(self) -> bool:
        return any(isinstance(stage, Spectrum | SlidingBits | SlidingTables) for stage in self.stages)

    @property
    def sliding(self) -> tuple[SlidingBits, SlidingTables]:
        """The stages of a network that `slides`, and has no spectrum."""
        return cast(tuple[SlidingBits, SlidingTables], self.stages)

    @property
    def spectrum(self) -> Spectrum | None:
        return next((stage for stage in self.stages if isinstance(stage, Spectrum)), None)

    @property
    def spectral(self) -> tuple[Spectrum, Projections, SlidingTables]:
        """The stages of a network that has a spectrum."""
        return cast(tuple[Spectrum, Projections, SlidingTables], self.stages)

    @property
    def lead_in(self) -> int:
        """Samples of silence before a stream of words, so that one at its very start lies well inside a window."""
        if not isinstance(self.head, WordHead):
            return 0
        return self.signal.hop * min(self.head.wait, (self.signal.length - 2) // self.signal.hop)

    @property
    def signal(self) -> SignalFrontend:
        """The front end of a network that `slides`."""
        return cast(SignalFrontend, self.frontend)

    @cached_property
    def _links(self) -> list[tuple[Values, Values]]:
        return chain(self.inputs.codes, self.stages)

    @property
    def _votes(self) -> list[Values]:
        return [votes for stage, (_, votes) in zip(self.stages, self._links, strict=True) if stage.gives == "votes"]

    def input_of(self, stage: Stage) -> Values:
        return self._links[self.stages.index(stage)][0]

    def output_of(self, stage: Stage) -> Values:
        return self._links[self.stages.index(stage)][1]

    def score_range(self) -> tuple[Array, Array]:
        """Bounds on each score."""
        bias = self.head.bias.astype(np.int64)
        return sum((votes.lowest for votes in self._votes), bias), sum((votes.highest for votes in self._votes), bias)

    @cached_property
    def is_read(self) -> Array:
        """For each input, whether any stage reads it."""
        codes = self.inputs.codes
        return np.any([stage.reads(codes) for stage in self.stages if self.input_of(stage) is codes], axis=0)

    @property
    def bits(self) -> Bits:
        return cast(Bits, next(stage for stage in self.stages if stage.gives == "bits"))

    @property
    def banks(self) -> tuple[Bank, ...]:
        return tuple(stage for stage in self.stages if isinstance(stage, Bank))

    @property
    def table_count(self) -> int:
        return sum(len(stage.wires) for stage in self.stages if isinstance(stage, Bank | SlidingTables))

    @property
    def table_bytes(self) -> int:
        """Learned table content. Wires, thresholds, hashes, biases and code count only towards flash."""
        return -(-sum(stage.table_bits for stage in self.stages) // 8)

    def wired_bits(self) -> Array:
        """The bits that some table reads."""
        is_wired = np.zeros(len(self.bits) + 1, bool)  # the last place absorbs UNWIRED
        for bank in self.banks:
            is_wired[bank.wires] = True
        return np.flatnonzero(is_wired[:-1])

    def with_tables(self, bits: Bits, banks: Sequence[Bank], head: ClassHead | None = None) -> Network:
        """The network with these in place of its compare stage and its banks."""
        others = (stage for stage in self.stages if not isinstance(stage, Bits | Bank))
        return replace(self, stages=(*others, bits, *banks), head=head or self.head)
