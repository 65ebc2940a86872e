"""Sensor recordings, one file each, cut into windows of integer features."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from lutsmith.data.parts import Decision, Options, Part, Schema
from lutsmith.data.sources import File, read_each, spread
from lutsmith.data.tabular import formats
from lutsmith.data.tabular.matching import tabular_parts
from lutsmith.data.tabular.roles import names_time, read_column
from lutsmith.data.tabular.training import whole_columns
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, TabularFrontend, WindowFrontend
from lutsmith.model.stages.window_statistics import SAMPLE_RANGE
from lutsmith.notes import listed, note
from lutsmith.runtime.windows import cut_windows, to_samples

SUFFIXES = formats.SUFFIXES
OPTIONS = ("window", "hop", "drop", "keep", "header", "decimal", "encoding")

_USUAL_WINDOW = 64
_TYPICAL_PEAK = 2**13  # leaves room for readings four times those of training
_FLOAT_STEPS = 2**28  # past this offset, neighbouring floats are over 16 samples apart
_SAMPLES_AT_ONCE = 1 << 22


def design(files: Sequence[File], options: Options) -> tuple[WindowFrontend, str, list[Decision]]:
    """The first recording says which columns hold numbers, and a sample of the rest which are sensors."""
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

    scales = {at: _scale(np.concatenate(signals[at])) for at in numeric if at not in reasons}
    length = options.window or max(2, min(_USUAL_WINDOW, int(np.quantile(list(map(len, sample)), 0.1))))
    exponents, offsets, blank = zip(*scales.values(), strict=True)
    frontend = WindowFrontend(
        channels=tuple(tabular.names[at] for at in scales),
        exponents=exponents,
        offsets=offsets,
        single=tuple(abs(offset) < _FLOAT_STEPS and abs(exponent) < 100 for exponent, offset, _ in scales.values()),
        blank=blank,
        length=length,
        hop=options.hop or max(1, length // 4),
        **written,
    )
    decisions = [
        Decision(name, "left out", reasons[at])
        if at in reasons
        else Decision(name, "channel", f"in steps of {2.0 ** -scales[at][0]:g}")
        for at, name in enumerate(tabular.names)
    ]
    description = f"{frontend.row_size} features of a window of {length} samples, one every {frontend.hop}"
    return frontend, description, decisions


def read(frontend: WindowFrontend, file: File, options: Options) -> Part:
    samples = to_samples(frontend, readings(frontend, file, options))
    if len(samples) < frontend.length:
        note(f"left out {file.name}: its {len(samples)} samples do not fill a window of {frontend.length}")
        return Part(np.empty((0, frontend.row_size), np.int32), starts=np.empty(0, np.int64))
    windows = cut_windows(frontend, samples)
    step = max(1, _SAMPLES_AT_ONCE // windows[0].size)
    rows = [frontend.statistics.evaluate(windows[at : at + step]) for at in range(0, len(windows), step)]
    return Part(np.concatenate(rows), starts=np.arange(len(windows)) * frontend.hop)


def readings(frontend: WindowFrontend, file: File, options: Options) -> Array:
    """`[samples, channels]`, with NaN for gaps."""
    found = _readings(frontend.channels, frontend, options, file)
    if np.isnan(found).mean(axis=0).max() > 0.1:
        note(f"{file.name} lacks over a tenth of a channel's readings; each gap repeats the reading before it")
    return found


def _readings(channels: tuple[str, ...], like: TabularFrontend | WindowFrontend, options: Options, file: File) -> Array:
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


def _scale(readings: Array) -> tuple[int, int, int]:
    """The exponent and offset that fit a channel into 16 bits, and a typical sample.

    Whole numbers that fit stay as they are.
    """
    finite = np.append(readings[np.isfinite(readings)], [] if np.isfinite(readings).any() else [0.0])
    low, typical, high = np.quantile(finite, [0.001, 0.5, 0.999], method="nearest").tolist()
    whole = bool((finite == np.rint(finite)).all())
    if whole and SAMPLE_RANGE[0] <= low <= high <= SAMPLE_RANGE[1]:
        return 0, 0, int(typical)
    centre = (low + high) / 2 if min(abs(low), abs(high)) > high - low else 0.0
    peak = max(high - centre, centre - low, abs(centre) * 2**-30) or 1.0
    exponent = max(-800, min(0 if whole else 800, math.floor(math.log2(_TYPICAL_PEAK) - math.log2(peak))))
    offset = round(math.ldexp(centre, exponent))
    return exponent, offset, round(math.ldexp(typical, exponent)) - offset
