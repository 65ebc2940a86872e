"""What is made of a recording's answers, one for each window: smoothing, and runs of one answer."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.model import Array


class Run(NamedTuple):
    """Time steps from `start` up to `end`."""

    start: int
    end: int
    winner: int
    probability: float  # the mean over its windows


def smoothed(winners: Array, count: int) -> Array:
    """The commonest of the last `count` answers at each window, and of equals the latest, as in the exported C."""
    if count == 1 or not len(winners):
        return winners
    recent = sliding_window_view(np.append(np.full(count - 1, -1), winners), count)[:, ::-1]
    times = sum(recent == recent[:, [back]] for back in range(count)) * (recent >= 0)
    return recent[np.arange(len(recent)), np.argmax(times, axis=1)]


def runs_of(winners: Array, probabilities: Array, starts: Array, length: int) -> list[Run]:
    """Where two windows with different answers overlap, the change is put halfway through the overlap."""
    firsts = np.flatnonzero(np.diff(winners, prepend=-1))
    lasts = np.append(firsts[1:], len(winners)) - 1
    halves = np.maximum(0, starts[lasts[:-1]] + length - starts[firsts[1:]])
    begins = starts[firsts] + np.append(0, halves // 2)
    ends = starts[lasts] + length - np.append(halves - halves // 2, 0)
    means = np.add.reduceat(probabilities, firsts) / (lasts - firsts + 1)
    return list(map(Run, *(values.tolist() for values in (begins, ends, winners[firsts], means)), strict=True))
