"""The columns that a model reads, and the integer (the *code*) that each value becomes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from lutsmith.limits import MAX_CATEGORIES, MAX_FEATURES
from lutsmith.model.arrays import Array, freeze, integer_width, require

MAX_EXPONENT = 900  # keeps every code times its scale a normal float64
MAX_OFFSET = 2**53 - 2**32  # keeps offset + code exact in float64


class Kind(IntEnum):
    INTEGER = 0
    REAL = 1
    CATEGORY = 2


@dataclass(frozen=True, eq=False)
class Inputs:
    """One entry per column.

    A number `x` becomes `clip(rint(x * 2**exponent) - offset, low, high)`, with halves rounded to even.
    A category becomes its position in `categories[column]`, and an unseen one becomes `high`.
    A missing value becomes `blank`: a code outside `low..high` if training saw enough missing values to
    learn from, and otherwise a typical value.
    """

    kinds: Array
    exponents: Array
    offsets: Array
    low: Array
    high: Array
    blank: Array
    shape: tuple[int, ...]  # of one row: (columns,), or (height, width[, channels]) for an image
    names: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()  # named columns of the training table that the model does not read

    def __post_init__(self) -> None:
        require(self.shape and min(self.shape) > 0, "a model needs at least one input")
        count = len(self)
        require(count <= MAX_FEATURES, f"a model has at most {MAX_FEATURES:,} inputs")
        kinds = freeze(self, "kinds", np.uint8, count)
        exponents = freeze(self, "exponents", np.int16, count)
        offsets = freeze(self, "offsets", np.int64, count)
        for name in ("low", "high", "blank"):
            freeze(self, name, np.int32, count)
        require(kinds <= max(Kind), "an input is of an unknown kind")
        require((exponents >= -MAX_EXPONENT) & (exponents <= MAX_EXPONENT), "an exponent is out of range")
        require((offsets >= -MAX_OFFSET) & (offsets <= MAX_OFFSET), "an offset is out of range")
        require((kinds == Kind.REAL) | (exponents == 0), "only a real input has an exponent")
        require(self.low <= self.high, "an input's range is empty")
        if self.names is not None:
            require(len(set(self.names)) == len(self.names) == count, "each input needs a name of its own")
        self._check_categories()

    def _check_categories(self) -> None:
        columns = np.flatnonzero(self.kinds == Kind.CATEGORY).tolist()
        require(sorted(self.categories) == columns, "the category lists do not match the category inputs")
        for column, names in self.categories.items():
            require(len(set(names)) == len(names) <= MAX_CATEGORIES, "categories repeat, or are too many")
            bounds = (self.offsets[column], self.low[column], self.high[column])
            require(bounds == (0, 0, len(names)), "a category input's range does not match its categories")
        object.__setattr__(self, "categories", {column: self.categories[column] for column in columns})

    @classmethod
    def of_integers(cls, shape: tuple[int, ...], low: int, high: int) -> Inputs:
        """Unnamed integer columns that share one range, such as the pixels of an image."""
        zeros = np.zeros(math.prod(shape), np.int64)
        return cls(zeros, zeros, zeros, zeros + low, zeros + high, zeros + min(max(0, low), high), shape)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    @cached_property
    def optional(self) -> Array:
        """Whether a missing value has a code of its own."""
        return (self.blank < self.low) | (self.blank > self.high)

    @cached_property
    def lowest(self) -> Array:
        """The least code, that of a missing value included."""
        return np.minimum(self.low, self.blank).astype(np.int64)

    @cached_property
    def highest(self) -> Array:
        """The greatest code, that of a missing value included."""
        return np.maximum(self.high, self.blank).astype(np.int64)

    @cached_property
    def widths(self) -> Array:
        """Bits per code. A column is two's complement where `lowest` is negative."""
        return np.array(list(map(integer_width, self.lowest.tolist(), self.highest.tolist(), strict=False)))

    @cached_property
    def code_type(self) -> type[np.integer]:
        """The type of an array of codes: the narrowest of three, since each one compiles its own kernels."""
        least, most = self.lowest.min(), self.highest.max()
        return next(t for t in (np.uint8, np.int16, np.int32) if np.iinfo(t).min <= least <= most <= np.iinfo(t).max)

    @cached_property
    def are_bytes(self) -> bool:
        """Whether every byte is its own code, as with pixels."""
        unscaled = not (self.exponents.any() or self.offsets.any() or self.optional.any() or self.categories)
        return bool(unscaled and (self.low == 0).all() and (self.high == 255).all())

    @cached_property
    def recipe(self) -> Array:
        """Scale, offset, low, high and blank as the rows of one float64 array, which holds them exactly."""
        scales = np.ldexp(1.0, self.exponents.astype(np.int32))
        return np.array([scales, self.offsets, self.low, self.high, self.blank], np.float64)
