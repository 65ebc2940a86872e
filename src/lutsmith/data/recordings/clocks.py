"""Telling a clock or a counter from a sensor, and what a clock says of the rate and of breaks in time."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lutsmith.data.recordings.logs import Log
from lutsmith.data.tabular.roles import name_words, names_time
from lutsmith.model import Array

_UNITS = {
    1.0: ("s", "sec", "secs", "second", "seconds"),
    1e-3: ("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"),
    1e-6: ("us", "\N{GREEK SMALL LETTER MU}s", "\N{MICRO SIGN}s", "usec", "micros", "microsecond", "microseconds"),
    1e-9: ("ns", "nsec", "nanos", "nanosecond", "nanoseconds"),
}
_LONG_UNITS = {60.0: ("min", "mins", "minutes"), 3600.0: ("h", "hr", "hours")}  # only beside a word for time
_COUNTER_WORDS = {"index", "idx", "sample", "samples", "seq", "sequence", "counter", "packet", "frame", "row", "n"}
_MODULI = np.array(
    sorted(
        {
            *(2**bits for bits in (6, 7, 8, 10, 12, 15, 16, 20, 24, 31, 32)),
            *(10**n for n in range(2, 10)),
            60,
            3600,
            43_200,
            86_400,
            60_000,
            86_400_000,
        }
    )
)
_SMALL_MODULUS = 32  # no take is so short, so a counter that starts again this soon has wrapped
_BREAK = 4.0  # periods. A shorter pause is a few lost samples
_BLOCKS = 8
SAME_RATE = 0.03


class Timing(NamedTuple):
    period: float | None  # in the clock's units
    doubt: float  # the share by which that may be wrong
    breaks: Array  # rows that follow a pause or a restart


def is_clock(heading: str, pieces: Sequence[Array]) -> bool:
    """Whether a column tells the time or counts the samples, given its values along some takes."""
    pieces = [piece for each in pieces if len(piece := each[np.isfinite(each)]) > 1]
    if not pieces:
        return False
    steps, first = np.concatenate(list(map(np.diff, pieces))), pieces[0][0]
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if epoch_unit(first) and np.abs(steps).mean() < 1e-3 * first:
        return True
    if (names_time(heading) or _named_unit(heading)) and falls <= rises / 3:
        return True
    if rises > 0.99 * len(steps) and _are_steady(pieces, 0.5):
        return True
    values = np.concatenate(pieces)[:10_000]
    # A motor warms by even fractions too, so a named column of such steps is not taken for a coarse clock.
    creeps = rises + falls < len(steps) / 2 and (values % 1).any() and not heading.startswith("column ")
    if creeps or len(np.unique(values)) < 3:
        return False
    unwrapped = [_unwrapped(piece, restarts=True) for piece in pieces]
    steps = np.concatenate(list(map(np.diff, unwrapped)))
    ticks = steps[steps != 0]
    if len(ticks) > 2 and np.mean(ticks == np.median(ticks)) > 0.95 and np.median(ticks) > 0:
        return _tick_evenly(unwrapped)  # a counter, or whole seconds
    return _are_steady(unwrapped if 10 * np.count_nonzero(steps < 0) <= falls else pieces, 0.2)


def _are_steady(pieces: Sequence[Array], tolerance: float) -> bool:
    """Whether nearly every stretch rises by as much as the others of its take."""
    even = []
    for piece in pieces:
        if (size := (len(piece) - 1) // _BLOCKS) >= 1:
            rises = np.diff(piece[::size])
            even.append((np.abs(rises - np.median(rises)) < tolerance * np.median(rises)) & (rises > 0))
    return bool(even) and bool(np.concatenate(even).mean() >= 0.7)


def _tick_evenly(pieces: Sequence[Array]) -> bool:
    """A sensor that creeps up in equal steps does so at uneven times."""
    waits = [np.diff(np.flatnonzero(np.diff(piece))) for piece in pieces]
    even = [np.abs(wait - np.median(wait)) <= 0.2 * np.median(wait) for wait in waits if len(wait)]
    return not even or bool(np.concatenate(even).mean() >= 0.8)


def _unwrapped(times: Array, restarts: bool = False) -> Array:
    """Without the falls that a register makes when it overflows or, with `restarts`, without any fall to the start."""
    steps = np.diff(times)
    if not len(falls := np.flatnonzero(steps < -np.ptp(times) / 2)) or not (steps > 0).any():
        return times
    usual = np.median(steps[steps > 0])
    if restarts or np.ptp(times) < _SMALL_MODULUS * usual:
        wraps = usual - steps[falls]
    else:
        wraps = _MODULI[np.searchsorted(_MODULI, -steps[falls]).clip(max=len(_MODULI) - 1)].astype(np.float64)
        wraps[np.abs(steps[falls] + wraps - usual) > usual / 2] = 0
    added = np.zeros(len(times))
    added[falls + 1] = wraps
    return times + np.cumsum(added)


def timing(times: Array) -> Timing:
    """Lines may come evenly, with jitter, or in bursts that share a time."""
    steps, nowhere = np.diff(times), np.empty(0, np.int64)
    if not len(steps):
        return Timing(None, 0, nowhere)
    mean = (times[-1] - times[0]) / len(steps)
    if steps.min() > mean / 2 and steps.max() < 2 * mean:
        return Timing(float(mean), 1 / len(steps), nowhere)
    if not (known := np.isfinite(times)).all():
        if known.sum() < 2:
            return Timing(None, 0, nowhere)
        times = np.interp(np.arange(len(times)), np.flatnonzero(known), times[known])
    steps = np.diff(_unwrapped(times))
    sample = steps[:100_000]
    if not (sample > 0).any():
        return Timing(None, 0, np.flatnonzero(steps) + 1)
    low, middle, high = np.quantile(sample, [0.25, 0.5, 0.75])
    is_even = middle > 0 and high - low <= middle and np.mean(sample > _BREAK * middle) < 1 / 16
    if is_even:
        longest = _BREAK * middle
    else:
        stride = max(1, min(64, len(sample) // 4))
        typical = np.median(np.convolve(sample, np.ones(stride), "valid")) / stride
        ticks = sample[sample > typical] if (sample > typical).any() else sample[sample > 0]
        longest = max(_BREAK * typical, 3 * np.quantile(ticks, 0.75, method="lower"))
    is_break = np.abs(steps) > longest
    breaks = np.flatnonzero(is_break) + 1
    if not is_even:  # only from one tick to another is the time known
        ticks = np.flatnonzero(steps > longest / _BREAK / 2)
        is_break[: ticks[0] + 1] = is_break[ticks[-1] + 1 :] = True
    total = steps[~is_break].sum()
    if total <= 0:
        return Timing(None, 0, breaks)
    return Timing(float(total / np.count_nonzero(~is_break)), float(longest / 3 * (1 + len(breaks)) / total), breaks)


def epoch_unit(time: float) -> float | None:
    """Seconds in a unit, if this is a time since 1970 in this century."""
    return next((unit for unit in _UNITS if 1e9 < time * unit < 4.2e9), None)


def _named_unit(heading: str) -> float | None:
    """Such as in `Time (ms)` or `micros`. Alone, `s` may be any quantity, and in `m/s` it is no time."""
    words = [] if "/" in heading else name_words(heading)
    units = _UNITS | (_LONG_UNITS if names_time(re.sub(r"\W*[(\[].*", "", heading)) else {})
    found = (unit for word in words[::-1] for unit, spellings in units.items() if word in spellings)
    return None if words == ["s"] else next(found, None)


def evident_unit(heading: str, time: float) -> float | None:
    """Seconds in a clock's unit, if its name or its size says. A count of milliseconds can look like a date."""
    return _named_unit(heading) or epoch_unit(time)


def unit_in(log: Log, column: int) -> float | None:
    """Seconds in the unit of a log's clock, if that shows."""
    return 1.0 if column in log.columns.stamps else evident_unit(log.columns.heading(column), log.values[column, 0])


def counts_samples(heading: str, period: float) -> bool:
    is_named = name_words(heading)[-1] in _COUNTER_WORDS
    return is_named or (abs(period - 1) < SAME_RATE and not names_time(heading))


def likely_unit(period: float, are_whole: bool) -> float:
    """The one that gives a usual rate. Seconds have fractions, and the smaller units seldom do."""
    if period < 1 or (period < 2 and not are_whole):
        return 1.0
    return 1e-3 if period < 1000 or (period == 1000 and not are_whole) else 1e-6 if period < 1e6 else 1e-9


def nearest_unit(period: float, rate: float, unit: float = 1.0) -> float:
    """Of the unit's thousandfold multiples, that which comes nearest to a rate."""
    return unit * 1000.0 ** round(-math.log(period * unit * rate, 1000))


def resampled(readings: Array, ratio: float) -> Array:
    """With one time step for each `ratio` of them.

    From twice the rate or more, it takes the nearest readings, as firmware at the lower rate would. A filter would
    take noise out of these recordings alone, and a model could then tell them by that.
    """
    places = np.arange(int((len(readings) - 1) / ratio + 1e-9) + 1) * ratio
    if ratio >= 2 * (1 - SAME_RATE):
        return readings[np.rint(places).astype(np.int64)]
    return np.column_stack([np.interp(places, np.arange(len(readings)), channel) for channel in readings.T])
