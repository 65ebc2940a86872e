"""Holding rows out for testing."""

from collections.abc import Iterable

import numpy as np

from lutsmith.data.parts import Part, group_numbers
from lutsmith.model.arrays import Array

_FEWEST_STRETCHES = 20  # of each class
_LONGEST_STRETCH = 2000
_PAIRS = (100, 2000)  # the fewest neighbours that can show a log, and the most that are looked at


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


def is_log(columns: Iterable[Array], classes: Array) -> bool:
    """Whether labels come in runs, and some reading is nearer to its neighbour's than to others of its class.

    A random split of such rows tests the model on near copies of what it trained on.
    """
    in_runs = np.flatnonzero(classes[1:] == classes[:-1])
    counts = np.bincount(classes)
    if len(classes) - 1 - len(in_runs) > 0.5 * len(classes) * (1 - ((counts / len(classes)) ** 2).sum()):
        return False
    rng = np.random.default_rng(0)
    rows = rng.choice(in_runs, min(len(in_runs), _PAIRS[1]), replace=False)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    strangers = rows[np.lexsort((rng.random(len(rows)), classes[rows]))] + 1
    for values in columns:
        with np.errstate(invalid="ignore"):
            lead = np.abs(values[strangers] - values[rows]) - np.abs(values[rows + 1] - values[rows])
        nearer, further = np.count_nonzero(lead > 0), np.count_nonzero(lead < 0)
        if nearer > _PAIRS[0] and nearer > 4 * further and len(np.unique(values[rows])) > _FEWEST_STRETCHES:
            return True
    return False


def stretches(classes: Array) -> Array:
    """A group for each row: every class's rows, cut in their order into equal stretches."""
    counts = np.bincount(classes)
    pieces = np.maximum(_FEWEST_STRETCHES, counts // _LONGEST_STRETCH)
    ranks = np.empty(len(classes), np.int64)
    ranks[np.argsort(classes, kind="stable")] = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    return (np.cumsum(pieces) - pieces)[classes] + ranks * pieces[classes] // counts[classes]
