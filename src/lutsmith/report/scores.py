"""How often a model is right."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lutsmith.model import Array
from lutsmith.model.training import UNKNOWN
from lutsmith.notes import counted

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations
_UNEVEN = 1.5  # the largest class over the smallest


@dataclass(frozen=True)
class Score:
    """A confusion matrix, kept sparse because there may be thousands of classes."""

    classes: int
    cells: tuple[tuple[int, int, int], ...] = ()  # true class, predicted class, rows
    groups: int = 0  # that the rows fall in; 0 if each stands alone
    effective_groups: float = 0.0  # Kish's effective sample size: how many groups of equal size would say as much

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
        total = Score(self.classes, tuple((*pair, rows) for pair, rows in sorted(totals.items())))
        if not (self.groups and other.groups):
            return total
        squares = sum(part.rows**2 / part.effective_groups for part in (self, other))
        return replace(total, groups=self.groups + other.groups, effective_groups=total.rows**2 / squares)

    def in_groups(self, sizes: Mapping[int, int]) -> Score:
        """`sizes` says how many groups have each number of rows."""
        squares = sum(size**2 * count for size, count in sizes.items())
        return replace(self, groups=sum(sizes.values()), effective_groups=self.rows**2 / squares)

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
        """Wilson's 95% interval for the accuracy. A group's rows may all be wrong together, so it counts once."""
        share, weight = self.accuracy, _Z**2 / max(1, self.effective_groups or self.rows)
        centre = (share + weight / 2) / (1 + weight)
        reach = math.sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
        return max(0.0, centre - reach), min(1.0, centre + reach)

    def counted(self, what: str) -> str:
        """Such as "500 test rows" or, where they do not each stand alone, "500 test rows (12 groups)"."""
        noun, comma, rest = what.partition(",")
        groups = f" ({counted(self.groups, 'group')})" * (0 < self.groups < self.rows)
        return f"{self.rows:,} {noun}{groups}{comma}{rest}"

    def figures(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "accuracy_interval": self.interval,
            "balanced_accuracy": self.balanced_accuracy,
            "rows": self.rows,
            "groups": self.groups or self.rows,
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
