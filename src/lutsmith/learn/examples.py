"""Training data as learners see it: codes, class indices and weights."""

from dataclasses import dataclass, replace

import numpy as np

from lutsmith.kernels.compile import read_only
from lutsmith.kernels.rows import fingerprint_rows
from lutsmith.model.arrays import Array
from lutsmith.model.core import Label
from lutsmith.model.inputs import Inputs

_MANY_REPEATS = 8


@dataclass(frozen=True, eq=False)
class Examples:
    """The examples are `codes[rows]`. Subsets share `codes`, which may be the user's own memory-mapped array."""

    inputs: Inputs
    labels: tuple[Label, ...]
    codes: Array
    rows: Array
    targets: Array  # the class index of each example
    weights: Array  # positive, with mean 1 over the whole training set
    groups: Array  # examples of one group never end up on both sides of a split

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        labels: tuple[Label, ...],
        codes: Array,
        targets: Array,
        weights: Array,
        groups: Array | None,
    ) -> Examples:
        """Examples in an order set by their content, so that a file sorted by class trains like a shuffled one."""
        codes = read_only(codes)
        prints = _fingerprints(codes)
        rows = np.argsort(prints + targets.astype(np.uint64))
        rows = rows[weights[rows] > 0]
        if groups is None:
            # A copy of a training row is no test, unless nearly all data consists of such copies.
            copies = np.cumsum(np.append(0, prints[rows[1:]] != prints[rows[:-1]]))
            groups = copies if copies[-1] * _MANY_REPEATS > len(rows) else np.arange(len(rows))
        else:
            groups = groups[rows]
        return cls(
            inputs,
            labels,
            codes,
            rows,
            targets[rows].astype(np.int32),
            weights[rows] / weights[rows].mean(),
            groups,
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        return len(self.labels)

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """Height, width and channels, if rows are images."""
        shape = self.inputs.shape[1:] if self.inputs.shape[:-2] == (1,) else self.inputs.shape
        return (shape[0], shape[1], shape[2] if len(shape) == 3 else 1) if len(shape) in (2, 3) else None

    def fingerprints(self) -> Array:
        return _fingerprints(self.codes)[self.rows]

    def take(self, chosen: Array) -> Examples:
        parts = {name: getattr(self, name)[chosen] for name in ("rows", "targets", "weights", "groups")}
        return replace(self, **parts)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Indices of examples in random order, each as nearly in proportion to its weight as `count` allows."""
        ends = np.cumsum(self.weights)
        edges = np.minimum(np.floor(ends * (count / ends[-1]) + rng.random()).astype(np.int64), count)
        edges[-1] = count
        return rng.permutation(np.repeat(np.arange(len(self)), np.diff(edges, prepend=0)))

    def sample_codes(self, cells: int = 1 << 22) -> Array:
        """The codes of all examples or, if those are many, of a random part: enough for statistics."""
        count = int(np.clip(cells // len(self.inputs), 1_000, 100_000))
        return self.codes[np.sort(self.rows[:: -(-len(self) // count)])]

    def folds(self, count: int, rng: np.random.Generator) -> Array:
        """A fold below `count` for each example. Groups stay whole, and classes are spread evenly."""
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        shuffled = rng.permutation(len(first))
        dealt = shuffled[np.argsort(self.targets[first[shuffled]], kind="stable")]
        fold = np.empty(len(first), np.int64)
        fold[dealt] = np.arange(len(first)) % count
        return fold[group]

    def split(self, share: float, rng: np.random.Generator) -> tuple[Examples, Examples]:
        """Training examples, and about `share` for validation. If none can be spared, both are all of them."""
        held = self.folds(max(2, round(1 / share)), rng) == 0
        class_sizes = np.bincount(self.targets[~held], minlength=self.classes)
        held &= class_sizes[self.targets] > 0
        return (self.take(~held), self.take(held)) if held.any() else (self, self)

    def accuracy(self, winners: Array) -> float:
        return float(np.average(winners == self.targets, weights=self.weights))


def _fingerprints(codes: Array) -> Array:
    """A number for each row, equal for equal rows."""
    multipliers = np.array(np.random.default_rng(0).integers(2**64, size=codes.shape[1], dtype=np.uint64))
    return fingerprint_rows(codes, multipliers)
