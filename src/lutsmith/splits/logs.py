"""Tabular data that was logged over time, in which neighbouring rows are near copies."""

import math

import numpy as np

from lutsmith.model import Array
from lutsmith.splits.folds import is_undivided, numbered

_FEWEST_STRETCHES = 20  # of a class that was logged in one take
_LONGEST_STRETCH = 2000
_PAIRS = (100, 2000)  # the fewest neighbours that can show a log, and the most that are looked at
_MOST_COLUMNS = 200
_JUMP = 2.0  # times the step between neighbours that one in a hundred passes


def takes(rows: Array, classes: Array) -> Array | None:
    """Each row's take, if the rows are a log: a run of one label, or what lies between two jumps in a lone run."""
    rows = rows.reshape(len(rows), -1)
    if not len(smooth := _smooth_columns(rows, classes)):
        return None
    starts = np.append(True, classes[1:] != classes[:-1])
    lone = is_undivided(classes, np.cumsum(starts))[classes]
    if lone.any():
        steps = np.zeros(len(rows) - 1)
        for column in smooth[:16]:
            with np.errstate(invalid="ignore"):
                sizes = np.nan_to_num(np.abs(np.diff(rows[:, column].astype(np.float64))), posinf=0)
            steps += sizes / (sizes.mean() or 1)
        jumps = np.flatnonzero(steps > _JUMP * np.quantile(steps, 0.99)) + 1
        # A spike is two jumps close together, and starts no take.
        apart = np.diff(jumps, prepend=0, append=len(rows)) > _PAIRS[0] // 4
        jumps = jumps[apart[1:] & apart[:-1]]
        starts[jumps[lone[jumps]]] = True
    return np.cumsum(starts) - 1


def divided(classes: Array, groups: Array, copies: Array | None) -> Array:
    """The groups, with each class that has only one cut, in the order of its rows, into stretches.

    A copy goes with the first row of its kind.
    """
    if not (lone := is_undivided(classes, groups)[classes]).any():
        return groups
    counts = np.bincount(classes)
    pieces = np.maximum(_FEWEST_STRETCHES, counts // _LONGEST_STRETCH)
    ranks = np.empty(len(classes), np.int64)
    ranks[np.argsort(classes, kind="stable")] = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    stretches = (np.cumsum(pieces) - pieces)[classes] + ranks * pieces[classes] // counts[classes]
    if copies is not None:
        _, first, kinds = np.unique(copies * len(counts) + classes, return_index=True, return_inverse=True)
        stretches = stretches[first[kinds]]
    return numbered(np.where(lone, groups.max() + 1 + stretches, groups))


def _smooth_columns(rows: Array, classes: Array) -> Array:
    """If labels come in runs: the columns whose value is nearer to its neighbour's than to others of its class."""
    in_runs = np.flatnonzero(classes[1:] == classes[:-1])
    by_chance = len(classes) * (1 - ((np.bincount(classes) / len(classes)) ** 2).sum())
    if len(in_runs) < _PAIRS[0] or len(classes) - 1 - len(in_runs) > 0.5 * by_chance + 1:
        return np.empty(0, np.intp)
    rng = np.random.default_rng(0)
    firsts = np.sort(rng.choice(in_runs, min(len(in_runs), _PAIRS[1]), replace=False))
    columns = np.arange(0, rows.shape[1], math.ceil(rows.shape[1] / _MOST_COLUMNS))
    firsts = firsts[np.argsort(classes[firsts], kind="stable")]
    values, nexts = (rows[np.ix_(firsts + step, columns)].astype(np.float64) for step in (0, 1))
    strangers = nexts[np.lexsort((rng.random(len(firsts)), classes[firsts]))]
    with np.errstate(invalid="ignore"):
        lead = np.abs(strangers - values) - np.abs(nexts - values)
    nearer, further = np.count_nonzero(lead > 0, axis=0), np.count_nonzero(lead < 0, axis=0)
    levels = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0)
    return columns[(nearer > _PAIRS[0]) & (nearer > 4 * further) & (levels >= _FEWEST_STRETCHES)]
