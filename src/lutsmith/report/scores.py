"""How often a model is right."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.trial import UNKNOWN

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations
_UNEVEN = 1.5  # the largest class over the smallest


@dataclass(frozen=True)
class Score:
    """A confusion matrix, kept sparse because there may be thousands of classes."""

    classes: int
    cells: tuple[tuple[int, int, int], ...] = ()  # true class, predicted class, rows

    @classmethod
    def of(cls, truth: Array, predicted: Array, classes: int) -> Score:
        keys, counts = np.unique(truth.astype(np.int64) * classes + predicted, return_counts=True)
        return cls(
            classes, tuple((*divmod(key, classes), n) for key, n in zip(keys.tolist(), counts.tolist(), strict=True))
        )

    def __add__(self, other: Score) -> Score:
        totals: Counter[tuple[int, int]] = Counter()
        for truth, predicted, rows in self.cells + other.cells:
            totals[truth, predicted] += rows
        return Score(self.classes, tuple((*pair, rows) for pair, rows in sorted(totals.items())))

    @cached_property
    def rows(self) -> int:
        return sum(rows for _, _, rows in self.cells)

    @cached_property
    def support(self) -> Array:
        """Rows that belong to each class."""
        return self._totals((truth, rows) for truth, _, rows in self.cells if truth != UNKNOWN)

    @cached_property
    def chosen(self) -> Array:
        """Rows predicted as each class."""
        return self._totals((predicted, rows) for _, predicted, rows in self.cells)

    @cached_property
    def correct(self) -> Array:
        return self._totals((truth, rows) for truth, predicted, rows in self.cells if truth == predicted)

    @property
    def accuracy(self) -> float:
        return int(self.correct.sum()) / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have rows."""
        present = self.support > 0
        return float(np.mean(self.correct[present] / self.support[present])) if present.any() else 0.0

    @property
    def is_uneven(self) -> bool:
        present = self.support[self.support > 0]
        return len(present) > 1 and bool(present.max() >= _UNEVEN * present.min())

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        share, weight = self.accuracy, _Z**2 / self.rows
        centre = (share + weight / 2) / (1 + weight)
        reach = math.sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
        return max(0.0, centre - reach), min(1.0, centre + reach)

    def figures(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "accuracy_interval": self.interval,
            "balanced_accuracy": self.balanced_accuracy,
            "rows": self.rows,
        }

    def by_class(self, labels: Sequence[object]) -> list[dict[str, Any]]:
        counts = zip(labels, self.support.tolist(), self.chosen.tolist(), self.correct.tolist(), strict=True)
        return [
            {
                "label": label,
                "rows": rows,
                "recall": hits / rows if rows else None,
                "precision": hits / chosen if chosen else None,
            }
            for label, rows, chosen, hits in counts
        ]

    def _totals(self, counts: Iterable[tuple[int, int]]) -> Array:
        totals = np.zeros(self.classes, np.int64)
        for index, rows in counts:
            totals[index] += rows
        return totals
