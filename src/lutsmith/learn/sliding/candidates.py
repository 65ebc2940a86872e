"""The tables that a signal is offered: random patterns, window statistics, means of segments and still columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lutsmith.model import UNWIRED, Array, SlidingBits, SlidingTables
from lutsmith.model.stages.sliding_bits import MAX_GAIN
from lutsmith.model.stages.sliding_tables import MAX_DELAY, PINS

# These shares were chosen by cross-validation on the training parts of public data sets. None of them matters much.
_SUMS, _SUMS_A_CHANNEL = 600, 8
_REACH_SHARE = 0.3  # of the window
_ORDER_SHARES = (0.15, 0.3, 0.3, 0.25)
_RECTIFIED_SHARE, _WAVELET_SHARE, _TWO_CHANNEL_SHARE = 0.3, 0.5, 0.1
_KIND_WEIGHTS = (1, 0.03, 0.1)
_PIN_SHARES = (0.1, 0.4, 0.5)
_NEIGHBOUR_SHARE, _GATED_SHARE, _WHOLE_SPAN_SHARE = 0.3, 0.2, 0.9
_LEVELS = (2, 6, 16)  # thresholds on each kind of sum
_MOST_STATISTICS, _MOST_STILL_PAIRS = 64, 16
_SAMPLE_POSITIONS = 1 << 15
_SLIDING, _STATISTIC, _STILL = range(3)


class _Sum(NamedTuple):
    source: int
    subtrahend: int
    order: int
    lag: int
    rectified: bool
    width: int
    kind: int


class CandidateBits(NamedTuple):
    bits: SlidingBits
    kinds: Array  # of each bit

    def take(self, chosen: Array) -> CandidateBits:
        return CandidateBits(self.bits.take(chosen), self.kinds[chosen])


def draw_bits(samples: Array, reach: int, rng: np.random.Generator) -> CandidateBits:
    """For samples `[rows, time, channels]` in random order. None reads back past `reach`."""
    _, length, channels = samples.shape
    is_still = (samples == samples[:, :1]).all(axis=(0, 1))
    varies = (samples != samples[:1]).any(axis=(0, 1))
    moving = np.flatnonzero(~is_still) if not is_still.all() else np.arange(channels)
    reach = min(reach, length - 1)
    sums = [
        *(
            _sliding_sum(moving, min(reach, max(1, int(length * _REACH_SHARE))), rng)
            for _ in range(_SUMS + _SUMS_A_CHANNEL * min(len(moving), 32))
        ),
        *_statistics(moving, reach + 1, rng),
        *_stills(np.flatnonzero(is_still & varies), rng),
    ]
    sums = list(dict.fromkeys(sums))
    *arrays, kinds = np.array(sums).T
    bits = SlidingBits(length, channels, *[*arrays, np.arange(len(sums)), np.zeros(len(sums), int)])
    return _with_constants(bits, kinds, [np.empty(0, np.int64)] * len(sums), samples, rng)


def with_more_levels(
    candidates: CandidateBits, samples: Array, rng: np.random.Generator
) -> tuple[CandidateBits, Array]:
    """Further thresholds on the same sums, and where the old bits are among the new."""
    bits, firsts = candidates.bits, np.unique(candidates.bits.sums, return_index=True)[1]
    more = _with_constants(bits, candidates.kinds[firsts], np.split(bits.constants, firsts[1:]), samples, rng)
    old, new = (each.sums.astype(np.int64) * 2**32 + each.constants for each in (bits, more.bits))
    return more, np.searchsorted(new, old)


def _log_uniform(most: float, rng: np.random.Generator) -> int:
    """A whole number from 1 to `most`, with each octave as likely as the next."""
    return int((max(1, int(most)) + 1) ** rng.random())


def _sliding_sum(moving: Array, reach: int, rng: np.random.Generator) -> _Sum:
    source = subtrahend = int(rng.choice(moving))
    order = min(reach, int(rng.choice(len(_ORDER_SHARES), p=_ORDER_SHARES)))
    rectified = order > 0 and rng.random() < _RECTIFIED_SHARE
    if order and rng.random() < _WAVELET_SHARE and reach > order:
        lag = width = _log_uniform((reach + 1) / (order + 1), rng)
    else:
        lag = _log_uniform(reach / order, rng) if order else 0
        width = _log_uniform(reach + 1 - order * lag, rng)
    if len(moving) > 1 and rng.random() < _TWO_CHANNEL_SHARE:
        subtrahend, order, lag = int(rng.choice(moving[moving != source])), 1, 0
    return _Sum(source, subtrahend, order, lag, rectified, min(width, MAX_GAIN >> order), _SLIDING)


def _statistics(moving: Array, span: int, rng: np.random.Generator) -> list[_Sum]:
    """Each channel's mean over the window and over parts of it, and its total change at several lags."""
    shapes = [(0, 0, span // parts) for parts in (1, 2, 4, 8)] + [(1, lag, span - lag) for lag in (1, 2, 4, 8)]
    sums = [
        _Sum(channel, channel, order, lag, order > 0, width, _STATISTIC)
        for channel in moving.tolist()
        for order, lag, width in shapes
        if width > 0
    ]
    return [sums[at] for at in rng.permutation(len(sums))[:_MOST_STATISTICS]]


def _stills(still: Array, rng: np.random.Generator) -> list[_Sum]:
    pairs = rng.permutation(still[np.column_stack(np.triu_indices(len(still), 1))])[:_MOST_STILL_PAIRS]
    alone = [_Sum(channel, channel, 0, 0, False, 1, _STILL) for channel in still.tolist()]
    return alone + [_Sum(one, other, 1, 0, False, 1, _STILL) for one, other in pairs.tolist()]


def _with_constants(
    bits: SlidingBits, kinds: Array, known: list[Array], samples: Array, rng: np.random.Generator
) -> CandidateBits:
    """Each sum's `known` thresholds and new ones, at quantiles that lie closer together in the tails."""
    constants = []
    for index, kind in enumerate(kinds):
        levels = _LEVELS[kind] * (2 if len(known[index]) else 1)
        rows = max(16, _SAMPLE_POSITIONS // bits.length) * (1 if kind == _SLIDING else 8)
        values = np.sort(bits.running_sum(index, samples[:rows]), axis=None)
        shares = (1 - np.cos(np.pi * (np.arange(levels) + rng.random(levels)) / levels)) / 2
        below = values[(shares * len(values)).astype(int).clip(max=len(values) - 1)]
        below = np.minimum(below, values[max(0, np.searchsorted(values, values[-1]) - 1)])
        above = values[np.searchsorted(values, below, "right").clip(max=len(values) - 1)]
        constants.append(np.union1d(known[index], (below + above + 1) // 2))
    sums = np.repeat(np.arange(len(kinds)), list(map(len, constants)))
    return CandidateBits(replace(bits, sums=sums, constants=np.concatenate(constants)), kinds[sums])


def draw_tables(candidates: CandidateBits, count: int, rng: np.random.Generator) -> SlidingTables:
    """About `count` tables, with no votes. One that starts from a statistic or a still column reads one position."""
    (bits, kinds), length = candidates, candidates.bits.length
    pools = [np.flatnonzero(kinds == kind) for kind in (_SLIDING, _STATISTIC, _STILL)]
    shares = np.array(_KIND_WEIGHTS) * [len(pool) > 0 for pool in pools]
    kind, wires = rng.choice(len(pools), count, p=shares / shares.sum()), np.zeros((count, PINS), np.int64)
    pins = rng.choice([1, 2, 3], count, p=_PIN_SHARES)
    for which, pool in enumerate(pools):
        if chosen := np.count_nonzero(kind == which):
            places = rng.integers(len(pool), size=(chosen, PINS))
            # Bits of one sum, at different delays, follow the shape of a wave.
            neighbours = np.clip(places[:, :1] + rng.integers(-1, 2, places.shape), 0, len(pool) - 1)
            wires[kind == which] = pool[np.where(rng.random(places.shape) < _NEIGHBOUR_SHARE, neighbours, places)]
    is_fixed = kind != _SLIDING
    if len(pools[_STILL]):
        gated = ~is_fixed & (pins > 1) & (rng.random(count) < _GATED_SHARE)
        wires[gated, 0] = rng.choice(pools[_STILL], gated.sum())
    is_wired = np.arange(PINS) < pins[:, None]
    furthest = min(MAX_DELAY, length // 4) * ~is_fixed[:, None]
    delays = (rng.random((count, PINS)) * (furthest + 1) ** rng.random((count, 1))).astype(int)
    delays = (delays - np.where(is_wired, delays, MAX_DELAY).min(axis=1, keepdims=True)) * is_wired
    firsts = ((bits.reaches[bits.sums[wires]] + delays) * is_wired).max(axis=1)
    # Most spans are all that the window allows, and the rest a half, a quarter or an eighth of that.
    parts = np.where(rng.random(count) < _WHOLE_SPAN_SHARE, 1, 2 ** rng.integers(1, 4, count))
    sizes = np.where(is_fixed, 1, np.maximum(1, (length - firsts) // parts))
    starts = firsts + (rng.random(count) * (length - firsts - sizes + 1)).astype(int)
    starts[kind == _STILL] = length - 1
    spans, patterns = np.column_stack([starts, starts + sizes]), (rng.random((count, PINS)) < 0.5) & is_wired
    no_votes = np.zeros((count, 1), int), np.zeros(count, int)
    return SlidingTables(np.where(is_wired, wires, UNWIRED), delays, patterns, spans, *no_votes).take(firsts < length)


def bits_read(tables: SlidingTables) -> Array:
    return np.unique(tables.wires[tables.is_wired])


def rewired(tables: SlidingTables, kept: Array, places: Array) -> SlidingTables:
    """The tables, for when only the `kept` bits are left, at these places."""
    return replace(tables, wires=np.where(tables.is_wired, places[np.searchsorted(kept, tables.wires)], UNWIRED))


def joined(*banks: SlidingTables) -> SlidingTables:
    return SlidingTables(*map(np.concatenate, zip(*(vars(bank).values() for bank in banks), strict=True)))
