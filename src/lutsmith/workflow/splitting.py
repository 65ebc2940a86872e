"""Choosing the rows that a score comes from."""

from dataclasses import replace

import numpy as np

from lutsmith.data import Dataset, Part
from lutsmith.data.parts import numbers_in
from lutsmith.model import Array
from lutsmith.notes import counted, note
from lutsmith.splits.copies import fingerprints, recurs_anyway
from lutsmith.splits.folds import assign_folds

MOST_FOLDS = 5
_USUAL_SHARE = 0.2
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
