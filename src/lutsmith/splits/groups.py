"""Which rows must stay on one side of a split, because a model that has seen one has as good as seen the rest."""

from typing import NamedTuple

import numpy as np

from lutsmith.model import Array
from lutsmith.splits.copies import copy_numbers, fingerprints, overlaps
from lutsmith.splits.folds import is_undivided, numbered, renumbered
from lutsmith.splits.logs import divided, takes


class Grouping(NamedTuple):
    groups: Array | None  # a number for each row, or `None` if each stands alone
    copies: Array | None  # the same, for copies alone
    remarks: tuple[str, ...]  # what was found, for the user


def find_groups(rows: Array, classes: Array, given: Array | None = None, prints: Array | None = None) -> Grouping:
    """The `given` groups or, without any, overlapping windows or a log's takes; and copies of a row.

    `rows` are numbers, in the order in which they came. `prints` are their fingerprints, if those are known.
    """
    classes, groups, remarks = numbered(classes), None if given is None else numbered(given), []
    if groups is None and len((pairs := overlaps(rows))[0]):
        alike = classes[pairs[0]] == classes[pairs[1]]
        groups = _connected(len(rows), pairs[0][alike], pairs[1][alike])
        remarks.append("the rows are windows that overlap, so every split keeps each run of them together")
    copies = copy_numbers(rows, classes, fingerprints(rows) if prints is None else prints)
    if groups is None and (groups := _log_groups(rows, classes, copies)) is not None:
        remarks.append("neighbouring rows are alike, as in a log, so every split keeps each take together; see --group")
        if is_undivided(classes, groups).any():
            groups = divided(classes, groups, copies)
            remarks.append(
                "a class was logged in one take, so it is scored on stretches of that; new takes may do worse"
            )
    if copies is not None:
        groups = copies if groups is None else _joined_by_copies(groups, copies)
    return Grouping(None if groups is None else renumbered(groups), copies, tuple(remarks))


def _log_groups(rows: Array, classes: Array, copies: Array | None) -> Array | None:
    """Copies that lie side by side would look like a log."""
    if copies is None or 2 * np.count_nonzero(np.diff(copies)) > len(rows):
        return takes(rows, classes)
    is_new = np.append(True, np.diff(copies) != 0)
    found = takes(rows[is_new], classes[is_new])
    return None if found is None else found[np.cumsum(is_new) - 1]


def _joined_by_copies(groups: Array, copies: Array) -> Array:
    """A group that is mostly a copy of another joins it. A few shared rows, such as an idle sensor's, join nothing."""
    count = groups.max() + 1
    copies, holders = np.divmod(np.unique(copies * count + groups), count)
    firsts = holders[np.searchsorted(copies, copies)]
    pairs, shared = np.unique((holders * count + firsts)[holders != firsts], return_counts=True)
    one, other = np.divmod(pairs, count)
    sizes = np.bincount(holders)
    mostly = 2 * shared >= np.minimum(sizes[one], sizes[other])
    return _connected(count, one[mostly], other[mostly])[groups]


def _connected(count: int, one: Array, other: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)
