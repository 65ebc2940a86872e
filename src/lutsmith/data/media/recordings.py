"""Sensor recordings, one file each, cut into windows of readings or of their statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema
from lutsmith.data.sources import File, read_each, spread
from lutsmith.data.tabular import formats
from lutsmith.data.tabular.matching import tabular_parts
from lutsmith.data.tabular.roles import names_time, read_column
from lutsmith.data.tabular.training import whole_columns
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_WINDOW_CELLS, check_limit
from lutsmith.model import Array, RecordingFrontend, SignalFrontend, TabularFrontend, WindowFrontend
from lutsmith.notes import listed, note
from lutsmith.runtime.convert import to_samples
from lutsmith.runtime.windows import cut_windows, fit_samples, lengthened, without_gaps

SUFFIXES = formats.SUFFIXES
OPTIONS = ("window", "hop", "rate", "features", "drop", "keep", "header", "decimal", "encoding")

USUAL_WINDOW = 64
_SAMPLES_AT_ONCE = 1 << 22


def design(files: Sequence[File], options: Options) -> tuple[WindowFrontend, str, list[Decision]]:
    """The first recording says which columns hold numbers, and a sample of the rest which are sensors."""
    if options.features not in (None, "statistics"):
        raise LutsmithError(f"--features {options.features} is for sound; leave it out")
    tabular = formats.open_tabular(files[0], options)
    dropped, kept = ({tabular.find(n, f"--{o}") for n in getattr(options, o)} for o in ("drop", "keep"))
    reasons = dict.fromkeys(dropped, "as asked")
    for at, column in enumerate(whole_columns(tabular, set())):
        if at not in dropped and not isinstance(read_column("", column, tabular.decimal, keep=True).values, np.ndarray):
            reasons[at] = "not numbers"
    numeric = [at for at in range(tabular.width) if at not in reasons]
    if not numeric:
        raise LutsmithError(f"{tabular.name} has no column of numbers; a recording has one for each channel")
    written: dict[str, Any] = {"columns": tabular.names, "separator": tabular.separator, "decimal": tabular.decimal}
    like = TabularFrontend(**written)
    read_numeric = partial(_readings, tuple(tabular.names[at] for at in numeric), like, options)
    sample = read_each(spread(files, 200), read_numeric)
    signals = {at: [readings[:, index] for readings in sample] for index, at in enumerate(numeric)}
    unlike = {at: why for at in numeric if at not in kept and (why := _not_a_sensor(tabular.names[at], signals[at]))}
    reasons |= unlike if len(unlike) < len(numeric) else {}

    sensors = {tabular.names[at]: np.concatenate(signals[at]) for at in numeric if at not in reasons}
    scales = fit_samples(list(sensors.values()))
    length = options.window or max(2, min(USUAL_WINDOW, int(np.quantile(list(map(len, sample)), 0.1))))
    written |= {name: tuple(getattr(scales, name).tolist()) for name in ("exponents", "offsets", "single", "blank")}
    frontend = WindowFrontend(
        channels=tuple(sensors),
        length=length,
        hop=options.hop or usual_hop(length),
        rate=options.rate and float(options.rate),
        **written,
    )
    steps = dict(zip(sensors, 2.0**-scales.exponents, strict=True))
    decisions = [
        Decision(name, "left out", reasons[at])
        if at in reasons
        else Decision(name, "channel", f"in steps of {steps[name]:g}")
        for at, name in enumerate(tabular.names)
    ]
    return frontend, f"{frontend.row_size} features of {_describe(frontend)}", decisions


def usual_hop(length: int) -> int:
    return max(1, length // 4)


def _describe(frontend: RecordingFrontend) -> str:
    return f"a window of {frontend.length} samples, one every {frontend.hop}"


def for_sliding(frontend: WindowFrontend) -> SignalFrontend:
    return SignalFrontend(**{field.name: getattr(frontend, field.name) for field in fields(RecordingFrontend)})


def read(frontend: WindowFrontend | SignalFrontend, file: File, options: Options) -> Part:
    """A recording's windows or, for sliding tables, one row that is all of it."""
    if isinstance(frontend, SignalFrontend):
        whole = np.empty(1, object)
        whole[0] = without_gaps(readings(frontend, file, options))
        return Part(whole)
    samples = to_samples(frontend, readings(frontend, file, options))
    if len(samples) < frontend.length:
        note(f"left out {file.name}: its {len(samples)} samples do not fill a window of {frontend.length}")
        return Part(np.empty((0, frontend.row_size), np.int32), starts=np.empty(0, np.int64))
    windows = cut_windows(samples, frontend.length, frontend.hop)
    step = max(1, _SAMPLES_AT_ONCE // windows[0].size)
    rows = [frontend.statistics.evaluate(windows[at : at + step]) for at in range(0, len(windows), step)]
    return Part(np.concatenate(rows), starts=np.arange(len(windows)) * frontend.hop)


def window_parts(recordings: Part, length: int, hop: int) -> Iterator[Part]:
    """Whole recordings' windows, a few at a time. They are views."""
    for at, series in enumerate(recordings.rows):
        windows = cut_windows(lengthened(series, length), length, hop)
        step = max(1, _SAMPLES_AT_ONCE // windows[0].size)
        for first in range(0, len(windows), step):
            some = windows[first : first + step]
            known = recordings.take(np.full(len(some), at))
            yield replace(known, rows=some, starts=(first + np.arange(len(some))) * hop)


def cut(dataset: Dataset, length: int, hop: int) -> Dataset:
    """A data set of recordings, in windows of this size."""
    assert dataset.recordings is not None and isinstance(dataset.schema.frontend, SignalFrontend)
    frontend = replace(dataset.schema.frontend, length=length, hop=hop)
    parts = []
    for recordings in filter(None, dataset.recordings):
        cells = sum(1 + max(0, len(series) - length) // hop for series in recordings.rows) * frontend.row_size
        check_limit(cells, MAX_WINDOW_CELLS, "samples in all the windows", "give a longer --hop, or fewer recordings")
        parts.append(Part.join(list(window_parts(recordings, length, hop))))
    schema = replace(dataset.schema, shape=(length, len(frontend.channels)), frontend=frontend)
    test = parts[1] if len(parts) > 1 else None
    return replace(dataset, train=parts[0], test=test, schema=schema, description=_describe(frontend))


def readings(frontend: RecordingFrontend, file: File, options: Options) -> Array:
    """`[samples, channels]`, with NaN for gaps."""
    found = _readings(frontend.channels, frontend, options, file)
    if np.isnan(found).mean(axis=0).max() > 0.1:
        note(f"{file.name} lacks over a tenth of a channel's readings; each gap repeats the reading before it")
    return found


def _readings(channels: tuple[str, ...], like: Any, options: Options, file: File) -> Array:
    schema = Schema((len(channels),), (), TabularFrontend(columns=like.columns), channels)
    tabular = formats.open_tabular(file, options, like.columns, like)
    found = Part.join(list(tabular_parts(tabular, schema, options, labelled=False))).rows
    if empty := list(compress(channels, np.isnan(found).all(axis=0))):
        raise LutsmithError(f"{file.name} has no readings of {listed(empty)}; remove it, or --drop that column")
    return found


def _not_a_sensor(name: str, signals: list[Array]) -> str:
    with np.errstate(invalid="ignore"):
        steps = np.concatenate([np.diff(signal[~np.isnan(signal)]) for signal in signals])
    if not steps.any():
        return "constant within each recording"
    if np.mean(steps >= 0 if names_time(name) else steps > 0) > 0.99:
        return "times or sample numbers"
    return ""
