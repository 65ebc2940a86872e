"""Bleaching: the count that an entry needs before it votes, chosen on rows that were not counted."""

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.one_pass.counters import Counter
from lutsmith.learn.wnn.one_pass.kernels import bleached_scores
from lutsmith.model import Array

_STEP = 1.04  # between thresholds, once that is more than 1


def most_validation_rows(tables: int, classes: int) -> int:
    """Enough to choose a threshold, and few enough to read in one piece."""
    return int(np.clip((1 << 23) // max(tables, classes), 200, 5000))


def check_threshold(counter: Counter, bleach: int | None) -> None:
    if bleach is not None and bleach > counter.largest:
        raise LutsmithError(f"no tuple occurs {bleach:,} times in a class; lower bleach to {counter.largest:,} or less")


def choose_threshold(counter: Counter, held: Examples, least: int, tolerance: float, threads: int) -> tuple[int, float]:
    """A threshold from `least` up, and its accuracy on `held`.

    It is the highest that comes within `tolerance` of the best accuracy or, without a tolerance, the middle
    one of those within one row of it.
    """
    rungs = np.arange(np.log(max(1, counter.largest / least)) / np.log(_STEP) + 1)
    thresholds = np.unique((least * _STEP**rungs).astype(np.int64))
    best = np.full((len(held), len(thresholds)), -1, np.int32)
    winners = np.zeros(best.shape, np.int32)
    for label, responses in enumerate(counter.responses(held, threads)):
        scores = bleached_scores(responses, thresholds)
        np.putmask(winners, scores > best, label)
        np.maximum(best, scores, out=best)
    accuracies = (winners == held.targets[:, None]).mean(axis=0)
    good = np.flatnonzero(accuracies >= accuracies.max() - (tolerance or 1.5 / len(held)))
    chosen = good[-1] if tolerance else good[(len(good) - 1) // 2]
    return int(thresholds[chosen]), float(accuracies[chosen])


def scores_at(counter: Counter, held: Examples, threshold: int, threads: int) -> Array:
    """`[examples, classes]`."""
    return np.column_stack([(some >= threshold).sum(axis=0) for some in counter.responses(held, threads)])
