"""Dealing rows into folds. No group is divided, classes are spread evenly, and no fold holds all of a class."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lutsmith.model import Array

NEVER_HELD = -1


def numbered(values: Iterable[Any]) -> Array:
    """Each value's rank among the distinct ones."""
    return np.unique(np.asarray(values), return_inverse=True)[1]


def renumbered(groups: Array) -> Array:
    """Groups numbered in the order in which they come, so that what they were called changes no split."""
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    return numbered(first)[places]


def places(classes: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """A random place in 0..1 for each row, the same within a group, and evenly spread for each class.

    A group of several classes counts as the rarest of them.
    """
    classes, groups = numbered(classes), np.arange(len(classes)) if groups is None else numbered(groups)
    rarest_last = np.argsort(-np.bincount(classes)[classes], kind="stable")
    owners = np.empty(groups.max() + 1, np.int64)
    owners[groups[rarest_last]] = classes[rarest_last]
    shuffled = rng.permutation(len(owners))
    order = shuffled[np.argsort(owners[shuffled], kind="stable")]
    counts, owners = np.bincount(owners), owners[order]
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[owners]
    spread = np.empty(len(order))
    spread[order] = (ranks + rng.random(len(counts))[owners]) / counts[owners]
    return spread[groups]


def assign_folds(classes: Array, groups: Array | None, share: float, rng: np.random.Generator) -> Array:
    """Each row's fold, from 0 and of about `share` of the rows each, or `NEVER_HELD` if training cannot spare it."""
    classes, order = numbered(classes), numbered(places(classes, groups, rng))
    sizes = np.bincount(order)
    sizes[_lone_groups(classes, order, order)] = 0
    middles = (np.cumsum(sizes) - sizes / 2) / len(classes)
    folds = np.where(sizes, middles // share, NEVER_HELD).astype(np.int64)
    folds[_lone_groups(classes, order, folds[order])] = NEVER_HELD
    return (numbered(np.append(folds, NEVER_HELD))[:-1] + NEVER_HELD)[order]


def held_rows(classes: Array, groups: Array | None, share: float, rng: np.random.Generator) -> Array:
    """A mask of about `share` of the rows, or of none if none can be spared."""
    return assign_folds(classes, groups, share, rng) == 0


def is_undivided(classes: Array, parts: Array) -> Array:
    """For each class, whether all its rows are in one part."""
    some = np.zeros(classes.max() + 1, parts.dtype)
    some[classes] = parts
    return np.bincount(classes, parts != some[classes]) == 0


def _lone_groups(classes: Array, groups: Array, parts: Array) -> Array:
    """The last group of each class that lies wholly in one part."""
    lasts = np.zeros(classes.max() + 1, np.int64)
    np.maximum.at(lasts, classes, groups)
    return lasts[is_undivided(classes, parts)]
