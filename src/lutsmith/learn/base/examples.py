"""Training data as learners see it: codes, class indices and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lutsmith.jit.compile import read_only
from lutsmith.model import Array, Bank, Bits, ClassHead, Inputs, Label, Network
from lutsmith.runtime.model import Model
from lutsmith.splits.copies import fingerprints
from lutsmith.splits.folds import held_rows, numbered, renumbered
from lutsmith.splits.groups import find_groups
from lutsmith.splits.logs import divided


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
        weights: Array | None,
        groups: Array | None,
    ) -> Examples:
        """Examples in an order set by their content, so that a file sorted by class trains like a shuffled one.

        For a learner that takes `weights`, copies of a row become one example, with the sum of theirs.
        """
        codes = read_only(codes)
        prints = fingerprints(codes)
        groups, copies, _ = find_groups(codes.reshape(-1, *inputs.shape), targets, groups, prints)
        rows = np.argsort(prints + targets.astype(np.uint64), kind="stable")
        # Validation must see every class, or it could not calibrate, even if that takes dividing a group.
        groups = np.arange(len(rows)) if groups is None else renumbered(divided(targets, groups, copies)[rows])
        counted = np.ones(len(rows)) if weights is None else weights[rows]
        if copies is not None and weights is not None:
            kinds = numbered(copies[rows] * (targets.max() + 1) + targets[rows]) * len(rows) + groups
            _, first, kinds = np.unique(kinds, return_index=True, return_inverse=True)
            kept = np.sort(first)
            rows, groups, counted = rows[kept], groups[kept], np.bincount(kinds, counted)[kinds[kept]]
        # Rounding makes weights that differ only by a factor the same.
        counted = (counted / counted.mean()).astype(np.float32).astype(np.float64)
        return cls(inputs, labels, codes, rows, targets[rows].astype(np.int32), counted, groups)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        return len(self.labels)

    def fingerprints(self) -> Array:
        return fingerprints(self.codes)[self.rows]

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

    def split(self, share: float, rng: np.random.Generator) -> tuple[Examples, Examples]:
        """Training examples, and about `share` for validation. If none can be spared, both are all of them."""
        held = held_rows(self.targets, self.groups, share, rng)
        return (self.take(~held), self.take(held)) if held.any() else (self, self)

    def network(self, bits: Bits, banks: Sequence[Bank], bias: Array, logit_scale: float = 1.0) -> Network:
        """A classifier of such examples. Only the differences between the biases matter."""
        return Network(self.inputs, (bits, *banks), ClassHead(bias - bias.min(), self.labels, logit_scale))

    def scores(self, network: Network, threads: int = 1) -> Array:
        return Model(network).compiled.scores(self.codes, threads, self.rows)
