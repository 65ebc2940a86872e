"""Checks of streaming: recordings are pushed a time step at a time, and every answer is compared with Python's."""

from collections.abc import Iterator, Sequence

import numpy as np

from lutsmith.lower.mcu.flash import sample_inputs
from lutsmith.model import Array, RecordingFrontend, WindowFrontend, WordHead
from lutsmith.notes import counted
from lutsmith.runtime.convert import to_codes, to_codes_of_readings, to_samples
from lutsmith.runtime.listening import stream_scores
from lutsmith.runtime.model import Model
from lutsmith.runtime.timelines import smoothed
from lutsmith.runtime.windows import cut_windows, lengthened, without_gaps
from lutsmith.targets.base import Mismatch
from lutsmith.targets.c.harness import CLASS, PENDING, PUSH_SCORES, SMOOTHED, ends_window

_SMOOTH = 5  # the header's default
_CELLS_AT_ONCE = 1 << 22


def samples_of(model: Model, readings: Array) -> Array:
    """For a recording, `[time, channels]`."""
    if isinstance(model.frontend, WindowFrontend):
        return to_samples(model.frontend, readings)
    channels = sample_inputs(model.network)
    assert channels is not None
    return to_codes_of_readings(channels, without_gaps(readings))


class PushChecks:
    """`request` pushes the user's recordings and then some made-up windows, end to end, for at most `most` answers of
    each. A chip that has no room for over `longest` time steps gets a recording in pieces, which overlap."""

    def __init__(
        self,
        model: Model,
        window: RecordingFrontend,
        recordings: Sequence[Array],
        made_up: Array,
        most: int,
        longest: int = 2**62,
    ) -> None:
        self._model, self._window = model, window
        own = list(self._pieces([lengthened(samples, window.length) for samples in recordings], most, longest))
        self.own_steps = sum(map(len, own))
        self._streams = own + list(
            self._pieces([made_up.reshape(-1, len(window.channels))], min(most, 4 * len(made_up)), longest)
        )
        self.request = np.concatenate([np.insert(s, 0, np.arange(len(s)) == 0, axis=1) for s in self._streams])
        self.answers = ends_window(model.network, self.request)

    def _pieces(self, recordings: list[Array], most: int, longest: int) -> Iterator[Array]:
        length, hop = self._window.length, self._window.hop
        for samples in recordings:
            while len(samples) >= length and most > 0:
                windows = min(most, 1 + max(0, min(len(samples), longest) - length) // hop)
                yield samples[: min(length + windows * hop - 1, max(longest, length))].astype(np.int16)
                samples, most = samples[windows * hop :], most - windows

    def check(self, replies: Array, tool: str) -> str:
        """Raise `Mismatch`, or say what was checked."""
        scores = list(map(self._scores, self._streams))
        wanted = np.full((len(replies), 2), PENDING)
        wanted[self.answers] = np.concatenate(list(map(self._answers, scores)))
        is_wrong = (replies[:, [CLASS, SMOOTHED]] != wanted).any(axis=1)
        is_wrong[self.answers] |= (replies[self.answers, PUSH_SCORES] != np.concatenate(scores)).any(axis=1)
        if is_wrong.any():
            raise Mismatch(
                f"on {tool}, the exported code differs from the model at {is_wrong.sum():,} of {len(replies):,} "
                f"pushes, first at push {is_wrong.argmax():,}; delete it and export again"
            )
        yours = f", {self.own_steps:,} of them yours," if self.own_steps else ""
        found = counted(np.count_nonzero(wanted[:, 0] != PENDING), "word" if self._reports_words else "answer")
        found += f", from the same scores for {counted(self.answers.sum(), 'window')}" * self._reports_words
        return f"Pushing {len(replies):,} time steps{yours} on {tool} gives Python's {found}."

    @property
    def _reports_words(self) -> bool:
        return isinstance(self._model.network.head, WordHead)

    def _answers(self, scores: Array) -> Array:
        """What a stream's push gives at the end of each window, as it is and smoothed."""
        winners, answers = scores.argmax(axis=1), np.full((len(scores), 2), PENDING)
        head = self._model.network.head
        given, found = head.reports(scores) if isinstance(head, WordHead) else (slice(None), slice(None))
        answers[given] = np.column_stack([winners[found], smoothed(winners[found], _SMOOTH)])
        return answers

    def steady_mean(self, costs: Array) -> float:
        """The mean cost of a push over whole hops, leaving out each stream's start, when fewer windows are open."""
        ends, totals = np.flatnonzero(self.answers), np.cumsum(costs)
        streams = np.cumsum(self.request[:, 0])[ends]
        hops = np.diff(totals[ends])[np.diff(streams) == 0]
        return float(hops.mean() / self._window.hop if len(hops) else costs.mean())

    def _scores(self, samples: Array) -> Array:
        if self._reports_words:
            return stream_scores(self._model.network, samples, 1)
        model, windows = self._model, cut_windows(samples, self._window.length, self._window.hop)
        scores = []
        for some in np.array_split(windows, -(-windows.size // _CELLS_AT_ONCE)):
            if isinstance(model.frontend, WindowFrontend):
                codes = to_codes(model.inputs, model.frontend.statistics.evaluate(some))
            else:
                codes = np.ascontiguousarray(some).reshape(len(some), -1)
            scores.append(model.compiled.scores(codes, 1))
        return np.concatenate(scores)
