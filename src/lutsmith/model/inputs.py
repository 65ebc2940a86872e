"""The columns that a model reads, and the integer (the *code*) that each value becomes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from lutsmith.limits import MAX_CATEGORIES, MAX_FEATURES
from lutsmith.model.arrays import Array, freeze, integer_width, require
from lutsmith.model.stages.base import Values

MAX_EXPONENT = 900  # keeps every code times its scale a normal float64
MAX_OFFSET = 2**53 - 2**32  # keeps offset + code exact in float64
MAX_PRECISION = 22
MAX_SINGLE, MAX_SINGLE_EXPONENT = 2.0**127, 120  # keep overflow and subnormal numbers from changing any code

ARRAY_TYPES: dict[str, Any] = {"kinds": np.uint8, "exponents": np.int16, "offsets": np.int64}
ARRAY_TYPES |= {"low": np.int32, "high": np.int32, "blank": np.int32, "single": np.bool_, "precisions": np.uint8}
ARRAY_TYPES |= {"centres": np.float32, "gains": np.float32}


def compand(values: Array, precisions: Array) -> Array:
    """Whole numbers that keep a value's leading `precision + 1` binary digits and count the rest, as a float does.

    Values below `2 ** (precision + 1)` are only rounded.
    """
    precisions = precisions.astype(np.int32)
    octaves = np.maximum(0, np.frexp(values)[1] - 1 - precisions)
    return np.rint(np.ldexp(values, -octaves)) + np.sign(values) * np.ldexp(octaves, precisions)


class Kind(IntEnum):
    INTEGER = 0
    REAL = 1
    CATEGORY = 2


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each array has an entry per column, and may be given as one value for all.

    A number `x` becomes `clip(rint(x * 2**exponent) - offset, low, high)`, with halves rounded to even.
    A category becomes its position in `categories[column]`, and an unseen one becomes `high`.
    A missing value becomes `blank`: a code outside `low..high` if training saw enough missing values to
    learn from, and otherwise a typical value.

    Three things may happen on the way, in this order. A `single` column's numbers are rounded to float32, so that
    firmware, which has only those, gets the same codes. A scaler makes them `(x - centre) * gain`, in float32. And a
    column of very wide range is companded: see `compand`.
    """

    kinds: Any
    exponents: Any
    offsets: Any
    low: Any
    high: Any
    blank: Any
    shape: tuple[int, ...]  # of one row
    names: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()  # named columns of the training data that the model does not read
    axes: tuple[str, ...] = ("column",)  # a name for each of the row's axes
    channels_first: bool = False  # whether users give a signal as [channel, time]; its codes never lie so
    # How text becomes a number.
    units: Mapping[int, str] = field(default_factory=dict)  # for columns that were written like `12 mm`
    missing_words: tuple[str, ...] = ()  # such as `ERR`, which stood among the numbers in training
    decimal: str = "."
    single: Any = False
    centres: Any = 0.0
    gains: Any = 1.0
    precisions: Any = 0  # bits kept after a companded code's leading one; 0 for an even scale

    def __post_init__(self) -> None:
        require(self.shape and min(self.shape) > 0, "a model needs at least one input")
        require(len(set(self.axes)) == len(self.axes) == len(self.shape), "each axis needs a name of its own")
        require(self.is_signal or not self.channels_first, "only a signal has its channels first")
        count = len(self)
        require(count <= MAX_FEATURES, f"a model has at most {MAX_FEATURES:,} inputs")
        for name, dtype in ARRAY_TYPES.items():
            if np.ndim(value := getattr(self, name)) == 0:
                object.__setattr__(self, name, np.full(count, value))
            freeze(self, name, dtype, count)
        require(self.kinds <= max(Kind), "an input is of an unknown kind")
        require((self.exponents >= -MAX_EXPONENT) & (self.exponents <= MAX_EXPONENT), "an exponent is out of range")
        require((self.offsets >= -MAX_OFFSET) & (self.offsets <= MAX_OFFSET), "an offset is out of range")
        require((self.kinds == Kind.REAL) | (self.exponents == 0), "only a real input has an exponent")
        require(self.low <= self.high, "an input's range is empty")
        if self.names is not None:
            require(len(set(self.names)) == len(self.names) == count, "each input needs a name of its own")
        require(all(0 <= at < count and unit for at, unit in self.units.items()), "a unit is empty, or has no input")
        require(self.decimal in (".", ","), "the decimal mark is a point or a comma")
        self._check_categories()
        self._check_scales()

    def _check_scales(self) -> None:
        may_compand = (self.kinds == Kind.REAL) & (self.offsets == 0) & (self.precisions <= MAX_PRECISION)
        require(may_compand | (self.precisions == 0), "only a real input with no offset is companded")
        require(np.isfinite(self.centres) & np.isfinite(self.gains) & (self.gains != 0), "a scaler is impossible")
        require(not self.is_scaled or (self.single.all() and not self.categories), "only floats go through a scaler")
        ends = np.abs(self.unscaled_readings(np.array([self.lowest - 1, self.highest + 1]))).max(axis=0)
        require(ends < np.where(self.single, MAX_SINGLE, np.inf), "an input's range passes what its type holds")
        require(~self.single | (self.exponents <= MAX_SINGLE_EXPONENT), "an input's codes are finer than any float")

    def _check_categories(self) -> None:
        columns = np.flatnonzero(self.kinds == Kind.CATEGORY).tolist()
        require(sorted(self.categories) == columns, "the category lists do not match the category inputs")
        for column, names in self.categories.items():
            require(len(set(names)) == len(names) <= MAX_CATEGORIES, "categories repeat, or are too many")
            bounds = (self.offsets[column], self.low[column], self.high[column])
            require(bounds == (0, 0, len(names)), "a category input's range does not match its categories")
        object.__setattr__(self, "categories", {column: self.categories[column] for column in columns})

    def __len__(self) -> int:
        return math.prod(self.shape)

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def names_where(self, chosen: Array) -> list[str]:
        return [self.name(column) for column in np.flatnonzero(chosen).tolist()]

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
    def codes(self) -> Values:
        return Values(self.axes, self.shape, self.lowest, self.highest)

    @property
    def picture(self) -> tuple[int, int, int] | None:
        """Height, width and channels, if a row is a picture whose pixels lie in that order."""
        sides = dict(zip(self.axes, self.shape, strict=True))
        order = [axis for axis in self.axes if axis != "channel" or sides[axis] > 1]
        return (
            (sides["y"], sides["x"], sides.get("channel", 1)) if order in (["y", "x"], ["y", "x", "channel"]) else None
        )

    @property
    def is_signal(self) -> bool:
        """Whether a row is a window of samples. There a missing value repeats the one before it, if there is one."""
        return self.axes == ("time", "channel")

    @property
    def row_shape(self) -> tuple[int, ...]:
        """As users give a row."""
        return self.shape[::-1] if self.channels_first else self.shape

    @cached_property
    def time_step(self) -> Inputs:
        """A signal's first time step, with an input for each channel."""
        return Inputs(**{name: getattr(self, name)[: self.shape[1]] for name in ARRAY_TYPES}, shape=self.shape[1:])

    def over_time(self, length: int) -> Inputs:
        """A signal with one of these rows at each time step."""
        arrays: dict[str, Any] = {name: np.tile(getattr(self, name), length) for name in ARRAY_TYPES}
        return Inputs(**arrays, shape=(length, len(self)), axes=("time", "channel"))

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
    def is_scaled(self) -> bool:
        return bool(self.centres.any() or (self.gains != 1).any())

    @cached_property
    def is_companded(self) -> bool:
        return bool(self.precisions.any())

    @cached_property
    def are_bytes(self) -> bool:
        """Whether every byte is its own code, as with pixels."""
        changed = self.exponents.any() or self.offsets.any() or self.is_companded or self.is_scaled
        plain = not (changed or self.optional.any() or self.categories)
        return bool(plain and (self.low == 0).all() and (self.high == 255).all())

    @cached_property
    def quantisation(self) -> Array:
        """Scale, offset, low, high, blank and single as the rows of one float64 array, which holds them exactly."""
        scales = np.ldexp(1.0, self.exponents.astype(np.int32))
        return np.array([scales, self.offsets, self.low, self.high, self.blank, self.single], np.float64)

    def unscaled_readings(self, codes: Array) -> Array:
        """The numbers that codes `[..., inputs]` stand for, after any scaler."""
        values = (codes + self.offsets).astype(np.float64)
        steps = np.ldexp(1.0, self.precisions.astype(np.int32))
        octaves = np.where(self.precisions, np.clip(np.abs(values) // steps - 1, 0, 4096), 0)
        with np.errstate(over="ignore"):
            whole = np.ldexp(values - np.sign(values) * octaves * steps, octaves.astype(np.int32))
            return np.ldexp(whole, -self.exponents.astype(np.int32))

    def readings(self, codes: Array) -> Array:
        """The readings that codes `[..., inputs]` stand for, as nearly as a float can say."""
        values = self.unscaled_readings(codes)
        return values / self.gains + self.centres if self.is_scaled else values
