"""The compare stage: the yes-or-no tests on integers that feed the tables."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lutsmith.limits import MAX_BITS, MAX_TERMS
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.stages.base import Stage, Values


@dataclass(frozen=True, eq=False)
class Bits(Stage):
    """Bit `b` is `sum(signs[b] * codes[columns[b]]) >= constants[b]`, or `==` where `equals[b]`.

    Most bits have one term. Terms come first and padding (sign 0, column 0) after them.
    A test for a category or for a missing value is `==` with its code.
    """

    columns: Array  # [bits, terms]
    signs: Array  # [bits, terms], each -1, 0 or 1
    equals: Array  # [bits]
    constants: Array  # [bits]

    name, takes, gives = "compare", "integers", "bits"

    def __post_init__(self) -> None:
        count, terms = freeze(self, "columns", np.int32, None, None).shape
        signs = freeze(self, "signs", np.int8, count, terms)
        freeze(self, "equals", np.bool_, count)
        freeze(self, "constants", np.int64, count)
        require(count <= MAX_BITS, f"a model has at most {MAX_BITS:,} bits")
        require(1 <= terms <= MAX_TERMS, f"a bit sums between 1 and {MAX_TERMS} inputs")
        require((signs >= -1) & (signs <= 1), "a term's sign must be -1, 0 or 1")
        require(signs[:, 0] == 1, "a bit's first term must be positive")
        require((signs[:, :-1] != 0) | (signs[:, 1:] == 0), "a bit's padding must follow its terms")
        require((signs != 0) | (self.columns == 0), "a bit's padding must name column 0")

    @classmethod
    def on_columns(cls, columns: ArrayLike, constants: ArrayLike, equals: ArrayLike = False) -> Bits:
        """Bits of one term each."""
        single = np.asarray(columns).reshape(-1, 1)
        flags = np.broadcast_to(equals, len(single))
        return cls(single, np.ones_like(single, np.int8), flags, np.ravel(constants))

    @classmethod
    def join(cls, *parts: Bits) -> Bits:
        terms = max(part.columns.shape[1] for part in parts)

        def padded(array: Array) -> Array:
            return np.pad(array, ((0, 0), (0, terms - array.shape[1])))

        return cls(
            np.concatenate([padded(part.columns) for part in parts]),
            np.concatenate([padded(part.signs) for part in parts]),
            np.concatenate([part.equals for part in parts]),
            np.concatenate([part.constants for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.constants)

    def take(self, chosen: Array) -> Bits:
        """The chosen bits, without padding that none of them needs."""
        signs = self.signs[chosen]
        terms = max(1, int(signs.any(axis=0).sum()))
        return Bits(self.columns[chosen, :terms], signs[:, :terms], self.equals[chosen], self.constants[chosen])

    def sum_range(self, given: Values) -> tuple[Array, Array]:
        """The least and the greatest value of each bit's sum."""
        ends = self.signs * given.lowest[self.columns], self.signs * given.highest[self.columns]
        return np.minimum(*ends).sum(axis=1), np.maximum(*ends).sum(axis=1)

    def output(self, given: Values) -> Values:
        """A bit's range shows whether it is always or never set."""
        require((self.columns >= 0) & (self.columns < len(given)), "a bit reads an input that does not exist")
        least, most = self.sum_range(given)
        # A threshold one past the top is a bit that is never set, as thermometers on constant columns have.
        require(
            (self.constants >= least) & (self.constants <= most + ~self.equals),
            "a bit's constant is outside the range of its inputs",
        )
        return Values(("bit",), (len(self),), ~self.equals & (self.constants <= least), self.constants <= most)

    def evaluate(self, values: Array) -> Array:
        sums = (values[:, self.columns].astype(np.int64) * self.signs).sum(axis=2)
        return np.where(self.equals, sums == self.constants, sums >= self.constants)

    def reads(self, given: Values) -> Array:
        return np.bincount(self.columns[self.signs != 0], minlength=len(given)) > 0
