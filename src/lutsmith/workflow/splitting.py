"""Choosing the rows that a score comes from."""

from dataclasses import replace
from typing import Any

import numpy as np

from lutsmith.data import Dataset, Part
from lutsmith.data.parts import numbers_in
from lutsmith.data.recordings.windows import lone_classes
from lutsmith.model import Array
from lutsmith.notes import counted, note
from lutsmith.splits.copies import fingerprints, recurs_anyway
from lutsmith.splits.folds import assign_folds

MOST_FOLDS = 5
_USUAL_SHARE = 0.2
_FEWEST_TAKES = 4  # of one recording, for some to be held out whole
_NEGLIGIBLE_SHARE = 0.01  # of copies among the test rows
_ENOUGH_TEST_ROWS = 2000  # for an interval of two points either way at worst
_ENOUGH_TEST_GROUPS = 50
_FEWEST_TEST_GROUPS = 8  # with fewer, the score says more about which were drawn than about the model


def without_copied_tests(dataset: Dataset) -> Dataset:
    """Without the test rows that are copies of training rows, and so with no test part if all are."""
    if dataset.test is None or dataset.is_published:
        return dataset
    if dataset.schema.axes and dataset.test.rows[0].size != dataset.train.rows[0].size:  # series of other lengths
        return dataset
    rows, tested = (numbers_in(part.rows, dataset.schema) for part in (dataset.train, dataset.test))
    prints, labels = fingerprints(rows), dataset.train.labels
    assert labels is not None
    is_copy = np.isin(fingerprints(tested, rows.dtype), prints[~recurs_anyway(rows, labels, prints)])
    if is_copy.mean() <= _NEGLIGIBLE_SHARE:
        return dataset
    test = None if is_copy.all() else dataset.test.take(np.flatnonzero(~is_copy))
    instead = "training rows that are held out" if test is None else f"the other {len(test):,}"
    note(f"the test data has copies of {counted(is_copy.sum(), 'training row')}, so the score is on {instead}")
    return replace(dataset, test=test)


def folds_to_score(part: Part, share: float | None, seed: int, most: int = MOST_FOLDS) -> list[Array]:
    """Masks of the rows to hold out, in turn. There is one, unless it has few groups and no `share` is given."""
    if share == 0:
        return []
    assert part.labels is not None
    by_groups = 0 if part.groups is None else _ENOUGH_TEST_GROUPS / len(np.unique(part.groups))
    size = share or min(_USUAL_SHARE, max(_ENOUGH_TEST_ROWS / len(part), by_groups))
    folds = assign_folds(part.labels, part.groups, size, np.random.default_rng(seed))
    if folds.max() < 0:
        note("each class has only one group of rows, too few for a score; add subjects or takes, or give --test")
        return []
    count = 1
    if share is None and part.groups is not None:
        scorable = np.bincount(folds[np.unique(part.groups, return_index=True)[1]] + 1)[1:]
        count = min(most, len(scorable), 1 + int(np.searchsorted(np.cumsum(scorable), _FEWEST_TEST_GROUPS)))
    held = [folds == fold for fold in range(count)]
    tested, classes = len(np.unique(part.labels[np.any(held, axis=0)])), len(np.unique(part.labels))
    if tested < classes:
        note(f"the held-out rows cover {tested} of the {classes} classes; the rest have too little to spare")
    return held


def takes_to_score(dataset: Dataset, share: float | None, seed: int) -> list[Array]:
    """For each fold, the time step from which each take is held out, or infinity. So it holds for any window."""
    assert dataset.recordings is not None and dataset.train.takes is not None
    takes = dataset.recordings[0]
    lone = {take.label for take, is_lone in zip(takes, lone_classes(takes), strict=True) if is_lone}
    if share == 0 or 2 * len(lone) < len(dataset.schema.labels) + (not lone):
        folds = folds_to_score(dataset.train, share, seed)
        return [np.where(np.isin(np.arange(len(takes)), dataset.train.takes[fold]), 0, np.inf) for fold in folds]
    sizes, held = np.array([len(take.readings) for take in takes]), np.full(len(takes), np.inf)
    frontend: Any = dataset.schema.frontend
    for label in dataset.schema.labels:
        own = np.flatnonzero([take.label == label for take in takes])
        total, wanted = (
            sizes[own].sum(),
            max((share or _USUAL_SHARE) * sizes[own].sum(), frontend.length + frontend.hop),
        )
        starts = total - wanted - (np.cumsum(sizes[own]) - sizes[own])  # of the held stretch, in each take
        if len(own) >= _FEWEST_TAKES:
            is_held = starts < sizes[own] / 2
            is_held[0], is_held[-1] = False, True
            held[own[is_held]] = 0
        elif total - wanted >= frontend.length:
            held[own] = np.where(starts < sizes[own], np.floor(starts.clip(0)), np.inf)
    if np.isinf(held).all():
        note("each class has only one short recording, too few for a score; add takes, or give --test")
        return []
    note("the score is on later stretches of the same recordings, so new ones may do worse; add takes, or give --test")
    return [held]


def held_windows(dataset: Dataset, held_from: Array) -> Array:
    assert dataset.recordings is not None and dataset.train.takes is not None
    firsts = np.array([take.start for take in dataset.recordings[0]]) + held_from
    return dataset.train.starts >= firsts[dataset.train.takes]


def apart_from(train: Part, test: Part, length: int) -> Part:
    """Without the windows that share samples with a later one of the test part."""
    if train.takes is None or test.takes is None or test.starts is None:
        return train
    firsts = np.full(max(train.takes.max(), test.takes.max()) + 1, np.inf)
    np.minimum.at(firsts, test.takes, test.starts)
    return train.take(np.flatnonzero(np.asarray(train.starts) + length <= firsts[train.takes]))
