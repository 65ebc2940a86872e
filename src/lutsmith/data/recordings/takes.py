"""From a log to takes: unbroken stretches of a model's channels, with one label, at the model's rate."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lutsmith.columns.cells import match, name_key
from lutsmith.data.names import Span
from lutsmith.data.parts import Take
from lutsmith.data.recordings import clocks
from lutsmith.data.recordings.files import Account
from lutsmith.data.recordings.logs import Columns, Log
from lutsmith.data.recordings.roles import changes_in
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, RecordingFrontend
from lutsmith.notes import listed
from lutsmith.runtime.windows import without_gaps

_FEWEST_TIMED = 4  # rows
_MOST_STRETCH = 100  # times as many time steps, after resampling


class Places(NamedTuple):
    """Where a model's columns are in one layout."""

    channels: list[int] | slice
    are_lines: bool
    clock: int | None
    unit: float | None  # of the clock, in seconds, if it shows
    target: int | None
    group: int | None


class Stretch(NamedTuple):
    """A take at the rate at which it was recorded."""

    take: Take
    period: float | None  # in seconds if `is_known`, and otherwise in the clock's units
    is_known: bool = True
    doubt: float = 0.0


class Cutter:
    """`target` and `group` name columns, if those hold the labels and the groups."""

    def __init__(self, frontend: RecordingFrontend, account: Account, target: str | None, group: str | None) -> None:
        self._frontend, self._account, self._named = frontend, account, (target, group)
        self._known: dict[tuple[str, ...], Places | str] = {}

    def stretches(self, log: Log, spans: Sequence[Span] | None, group: str) -> list[Stretch]:
        """`spans` are the labels, unless a column has them or none are wanted."""
        if (places := self._known.get(log.columns.names)) is None:
            places = self._known[log.columns.names] = self._places(log)
        if isinstance(places, str):
            self._account.unfit(log, places)
            return []
        readings = log.values[places.channels].T
        if np.isnan(readings.min()) and not self._has_readings(log, readings, places):
            return []
        self._account.used(log)
        return list(self._cut(log, readings, places, spans, group))

    def _has_readings(self, log: Log, readings: Array, places: Places) -> bool:
        missing = np.isnan(readings).mean(axis=0) * (not places.are_lines)
        if empty := [name for name, share in zip(self._frontend.channels, missing, strict=False) if share == 1]:
            self._account.unfit(log, f"has no readings of {listed(empty)}, which --drop would leave out")
        elif missing.max() > 0.1:
            self._account.gappy.append(log.file.name)
        return not empty

    def _places(self, log: Log) -> Places | str:
        frontend, columns = self._frontend, log.columns
        names = self._names(columns)
        own = frontend.line or frontend.channels
        found = match(own, names, name_key)
        if lacking := [name for name, at in zip(own, found, strict=True) if at is None]:
            # A model that was trained on lines that are windows reads ordinary recordings too.
            found = [at for at in columns.numeric if not self._is_clock(log, at) and names[at] not in self._named]
            if len(found) != len(frontend.channels) or (columns.has_header and self._has_names and len(found) > 1):
                expected = " or ".join(dict.fromkeys(f"{len(each):,}" for each in (frontend.columns or own, own)))
                counts = f"has {len(names):,} columns where {expected} are expected"
                return f"lacks {listed(lacking)}" if columns.has_header else counts
        channels = [at for at in found if at is not None]
        if texts := [names[at] for at in channels if at not in columns.numeric]:
            return f"has text in {listed(texts)}, where there should be numbers"
        target, group, clock = (
            match([name], names, name_key)[0] if name else None for name in (*self._named, frontend.clock)
        )
        if self._named[0] and target is None:
            return f"has no column of labels, {self._named[0]!r}"
        are_lines = bool(frontend.line) and not lacking
        if clock is None and not are_lines:
            spare = (at for at in range(len(names)) if at not in {*channels, target, group, *columns.words})
            clock = next((at for at in spare if self._is_clock(log, at) and names[at] not in frontend.columns), None)
        unit = None if clock is None else clocks.unit_in(log, clock)
        is_run = channels == list(range(channels[0], channels[-1] + 1))  # a slice copies nothing
        return Places(
            slice(channels[0], channels[-1] + 1) if is_run else channels, are_lines, clock, unit, target, group
        )

    @property
    def _has_names(self) -> bool:
        return not all(name.startswith("column ") for name in self._frontend.line or self._frontend.channels)

    def _names(self, columns: Columns) -> tuple[str, ...]:
        """The columns under the names that the model knows. Without a header on both sides, they go by position."""
        frontend = self._frontend
        if columns.has_header and self._has_names:
            return columns.names
        unlabelled = tuple(name for name in frontend.columns if name != frontend.target)
        choices = frontend.columns, unlabelled, frontend.line or frontend.channels
        return next((names for names in choices if len(names) == len(columns.names)), ("",) * len(columns.names))

    @staticmethod
    def _is_clock(log: Log, at: int) -> bool:
        return at in log.columns.stamps or clocks.is_clock(log.columns.heading(at), [log.values[at, :20_000]])

    def _cut(
        self, log: Log, readings: Array, places: Places, spans: Sequence[Span] | None, group: str
    ) -> Iterator[Stretch]:
        file, rows = str(log.file.path), len(log)
        # A take that its logger ended is whole. One that a pause or a new label ends is only a part of something.
        whole, others = {0, rows, *log.takes.tolist()}, set(log.breaks.tolist())
        for at in (places.target, places.group):
            others.update(() if at is None else changes_in(log.values[at]).tolist())
        others.update(end for span in spans or () for end in (span.start_index, span.end_index + 1) if 0 < end < rows)
        for start, stop in pairwise(range(rows + 1) if places.are_lines else sorted(whole | others)):
            if places.target is not None:
                label = log.text(places.target, start)
            else:
                label = next((span.label for span in spans or () if span.start_index <= start <= span.end_index), None)
            if label is None and (places.target is not None or spans is not None):
                continue
            own = group if places.group is None else str(log.text(places.group, start))
            if places.are_lines:
                yield Stretch(
                    Take(self._window_on(readings[start]), file, start * self._frontend.length, label, own, True), None
                )
                continue
            period, doubt, breaks = log.rate and 1 / log.rate, 0.0, list[int]()
            if places.clock is not None and stop - start >= _FEWEST_TIMED:
                period, doubt, found = clocks.timing(log.values[places.clock, start:stop])
                breaks = (start + found).tolist() if _FEWEST_TIMED * len(found) < stop - start else []
                if period and places.unit:
                    period *= places.unit
                elif period and clocks.counts_samples(log.columns.heading(places.clock), period):
                    period = None
            is_known = places.clock is None or places.unit is not None
            for first, last in pairwise([start, *breaks, stop]):
                take = Take(readings[first:last], file, first, label, own, first in whole and last in whole)
                yield Stretch(take, period, is_known, doubt)

    def _window_on(self, line: Array) -> Array:
        channels = len(self._frontend.channels)
        return line.reshape(channels, -1).T if self._frontend.line_is_by_channel else line.reshape(-1, channels)


def at_rate(
    stretches: Iterable[Stretch], frontend: RecordingFrontend, account: Account, stated: float | None = None
) -> list[Take]:
    """Resampled, where a take's rate is known and is clearly not the model's. `stated` stands in for a clock."""
    takes, rate = [], frontend.rate
    for take, period, is_known, doubt in stretches:
        if stated and not (period and is_known):
            period, doubt = 1 / stated, 0.0
        elif rate and period and not is_known:
            period *= clocks.nearest_unit(period, rate, frontend.tick or 1.0)
        if rate and period and abs((ratio := 1 / (period * rate)) - 1) > max(clocks.SAME_RATE, doubt * ratio):
            if ratio * _MOST_STRETCH < 1:
                raise LutsmithError(
                    f"the clock of {take.file} gives {1 / period:.3g} Hz, and the model's rate is {rate:g} Hz; "
                    "check its unit, or give --rate"
                )
            account.rates[float(f"{1 / period:.3g}")] += 1
            take = take._replace(
                readings=clocks.resampled(without_gaps(take.readings), ratio), start=round(take.start / ratio)
            )
        takes.append(take)
    return takes
