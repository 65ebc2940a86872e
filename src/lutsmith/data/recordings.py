"""Sensor recordings, one table each, cut into windows of integer features."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.data import tables
from lutsmith.data.cells import listed
from lutsmith.data.matching import table_parts
from lutsmith.data.parts import Decision, Options, Part, Schema, note
from lutsmith.data.roles import TIME_WORDS, name_words, read_column
from lutsmith.data.sources import File, read_each, spread
from lutsmith.data.tabular import whole_columns
from lutsmith.errors import LutsmithError
from lutsmith.model.arrays import Array
from lutsmith.model.frontend import SAMPLE_RANGE, TableFrontend, WindowFrontend
from lutsmith.model.windows import to_samples, window_features

SUFFIXES = tables.SUFFIXES
OPTIONS = ("window", "hop", "drop", "keep", "header", "decimal")

_USUAL_WINDOW = 64
_TYPICAL_PEAK = 2**13  # leaves room for readings four times those of training
_SAMPLES_AT_ONCE = 1 << 22


def design(files: Sequence[File], options: Options) -> tuple[WindowFrontend, str, list[Decision]]:
    """The first recording says which columns hold numbers, and a sample of the rest which are sensors."""
    table = tables.open_table(files[0], options)
    dropped, kept = ({table.find(n, f"--{o}") for n in getattr(options, o)} for o in ("drop", "keep"))
    reasons = dict.fromkeys(dropped, "as asked")
    for at, column in enumerate(whole_columns(table, set())):
        if at not in dropped and not isinstance(read_column("", column, table.decimal, keep=True).values, np.ndarray):
            reasons[at] = "not numbers"
    numeric = [at for at in range(table.width) if at not in reasons]
    if not numeric:
        raise LutsmithError(f"{table.name} has no column of numbers; a recording has one for each channel")
    read_numeric = partial(_readings, tuple(table.names[at] for at in numeric), table.names, options)
    sample = read_each(spread(files, 200), read_numeric)
    signals = {at: [readings[:, index] for readings in sample] for index, at in enumerate(numeric)}
    unlike = {at: why for at in numeric if at not in kept and (why := _not_a_sensor(table.names[at], signals[at]))}
    reasons |= unlike if len(unlike) < len(numeric) else {}

    scales = {at: _scale(np.concatenate(signals[at])) for at in numeric if at not in reasons}
    length = options.window or max(2, min(_USUAL_WINDOW, int(np.quantile(list(map(len, sample)), 0.1))))
    frontend = WindowFrontend(
        channels=tuple(table.names[at] for at in scales),
        exponents=tuple(exponent for exponent, _ in scales.values()),
        offsets=tuple(offset for _, offset in scales.values()),
        length=length,
        hop=options.hop or max(1, length // 4),
        columns=table.names,
    )
    decisions = [
        Decision(name, "left out", reasons[at])
        if at in reasons
        else Decision(name, "channel", f"in steps of {2.0 ** -scales[at][0]:g}")
        for at, name in enumerate(table.names)
    ]
    description = f"{frontend.row_size} features of a window of {length} samples, one every {frontend.hop}"
    return frontend, description, decisions


def read(frontend: WindowFrontend, file: File, options: Options) -> Part:
    samples = to_samples(frontend, _readings(frontend.channels, frontend.columns, options, file))
    if len(samples) < frontend.length:
        note(f"left out {file.name}: its {len(samples)} samples do not fill a window of {frontend.length}")
        return Part(np.empty((0, frontend.row_size), np.int32), starts=np.empty(0, np.int64))
    windows = sliding_window_view(samples, frontend.length, axis=0)[:: frontend.hop].swapaxes(1, 2)
    step = max(1, _SAMPLES_AT_ONCE // windows[0].size)
    rows = [window_features(frontend, windows[at : at + step]) for at in range(0, len(windows), step)]
    return Part(np.concatenate(rows), starts=np.arange(len(windows)) * frontend.hop)


def _readings(channels: tuple[str, ...], columns: tuple[str, ...], options: Options, file: File) -> Array:
    """`[samples, channels]`. A gap repeats the reading before it, as a sensor's register would."""
    schema = Schema((len(channels),), (), TableFrontend(columns=columns), channels)
    table = tables.open_table(file, options, columns)
    readings = Part.join(list(table_parts(table, schema, options, labelled=False))).rows
    present = ~np.isnan(readings)
    if present.all():
        return readings
    if empty := [name for name, any_there in zip(channels, present.any(axis=0), strict=True) if not any_there]:
        raise LutsmithError(f"{file.name} has no readings of {listed(empty)}; remove it, or --drop that column")
    if present.mean(axis=0).min() < 0.9:
        note(f"{file.name} lacks over a tenth of a channel's readings; each gap repeats the reading before it")
    latest = np.maximum.accumulate(np.where(present, np.arange(len(readings))[:, None], present.argmax(axis=0)))
    return np.take_along_axis(readings, latest, axis=0)


def _not_a_sensor(name: str, signals: list[Array]) -> str:
    with np.errstate(invalid="ignore"):
        steps = np.concatenate([np.diff(signal) for signal in signals])
    if not steps.any():
        return "constant within each recording"
    is_named = name_words(name)[0] in TIME_WORDS
    if np.mean(steps >= 0 if is_named else steps > 0) > 0.99:
        return "times or sample numbers"
    return ""


def _scale(readings: Array) -> tuple[int, int]:
    """The exponent and offset that fit a channel into 16 bits. Whole numbers that fit stay as they are."""
    finite = np.append(readings[np.isfinite(readings)], [] if np.isfinite(readings).any() else [0.0])
    low, high = np.quantile(finite, [0.001, 0.999], method="nearest").tolist()
    whole = bool((finite == np.rint(finite)).all())
    if whole and SAMPLE_RANGE[0] <= low <= high <= SAMPLE_RANGE[1]:
        return 0, 0
    centre = (low + high) / 2 if min(abs(low), abs(high)) > high - low else 0.0
    peak = max(high - centre, centre - low, abs(centre) * 2**-30) or 1.0
    exponent = max(-800, min(0 if whole else 800, math.floor(math.log2(_TYPICAL_PEAK) - math.log2(peak))))
    return exponent, round(math.ldexp(centre, exponent))
