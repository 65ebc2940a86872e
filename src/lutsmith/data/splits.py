"""Holding rows out for testing."""

import numpy as np

from lutsmith.data.parts import Part, group_numbers
from lutsmith.model.arrays import Array


def hold_out(part: Part, share: float, seed: int) -> tuple[Part, Part]:
    """Training and test rows. The test rows may be none, if nothing can be spared."""
    held = held_rows(part, share, seed)
    return part.take(np.flatnonzero(~held)), part.take(np.flatnonzero(held))


def held_rows(part: Part, share: float, seed: int) -> Array:
    """A mask of about `share` of each class. No group is divided, and no class is held out entirely."""
    assert part.labels is not None
    rng = np.random.default_rng(seed)
    classes = group_numbers(part.labels)
    groups = np.arange(len(part)) if part.groups is None else group_numbers(part.groups)
    sizes = np.bincount(groups)

    # Each class's groups are spread evenly over 0..1, so any prefix of that order is stratified.
    group_classes = np.empty(len(sizes), np.int64)
    group_classes[groups] = classes
    shuffled = rng.permutation(len(sizes))
    by_class = shuffled[np.argsort(group_classes[shuffled], kind="stable")]
    counts = np.bincount(group_classes)
    owners = group_classes[by_class]
    ranks = np.arange(len(sizes)) - (np.cumsum(counts) - counts)[owners]
    places = np.empty(len(sizes))
    places[by_class] = (ranks + rng.uniform(0.25, 0.75, len(counts))[owners]) / counts[owners]

    lasts = np.zeros(classes.max() + 1)
    np.maximum.at(lasts, classes, places[groups])
    order = np.argsort(places, kind="stable")
    order = order[~np.isin(places[order], lasts)]
    halfway = np.cumsum(sizes[order]) - sizes[order] / 2
    held = np.zeros(len(sizes), bool)
    held[order[: max(1, np.count_nonzero(halfway < share * len(part)))]] = True
    return held[groups]
