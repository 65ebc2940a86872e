"""What the readers take and give."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from lutsmith.columns.frames import is_frame
from lutsmith.data.windows import Windows
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_RATE, MIN_RATE
from lutsmith.model import Array, Frontend, Label, WindowFrontend
from lutsmith.model.axes import axes_of
from lutsmith.runtime.model import Model
from lutsmith.runtime.scratch import empty_beside, is_mapped
from lutsmith.splits.folds import held_rows

BATCH_BYTES = 1 << 25

_COMPARED_STEPS = 16
_COPY_BYTES = 1 << 23
_Positive = Annotated[int, msgspec.Meta(ge=1)]
_Features = Literal["words", "spectrum", "mfcc", "logmel", "statistics"]
_ALLOWED: dict[str, Any] = {"header": bool, "decimal": Literal[".", ","], "size": tuple[_Positive, _Positive]}
_ALLOWED |= {"colour": bool, "features": _Features, "window": _Positive, "hop": _Positive}
_ALLOWED |= {"rate": Annotated[float, msgspec.Meta(ge=MIN_RATE, le=MAX_RATE)]}


@dataclass(frozen=True)
class Options:
    """Overrides for what the readers would decide. docs/data.md explains each."""

    target: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = None  # "." or ","
    size: tuple[int, int] | None = None  # of images: width, height
    colour: bool | None = None
    features: _Features | None = None
    window: int | None = None
    hop: int | None = None
    encoding: str | None = None
    axes: str | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        """Columns may be given by number or one at a time, and the decimal mark by name."""
        plain: dict[str, Any] = {"decimal": {"point": ".", "comma": ","}.get(self.decimal or "", self.decimal)}
        plain |= {name: str(column) for name in ("target", "group") if (column := getattr(self, name)) is not None}
        for name in ("drop", "keep", "category"):
            columns = getattr(self, name)
            plain[name] = tuple(
                map(str, [columns] if isinstance(columns, str | int) else () if columns is None else columns)
            )
        vars(self).update(plain | {"axes": ",".join(axes_of(self.axes)) or None})
        for name, allowed in _ALLOWED.items():
            try:
                msgspec.convert(value := getattr(self, name), allowed | None)
            except msgspec.ValidationError as error:
                raise LutsmithError(f"{name}={value!r} is not allowed: {error}") from None
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise LutsmithError(f"there is no encoding {self.encoding!r}; give one such as utf-8 or cp1252") from None

    @property
    def of_text(self) -> Options:
        """Those that say how a file is written, which hold for test data too."""
        return Options(header=self.header, decimal=self.decimal, encoding=self.encoding)

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any other option that is set, since it would have no effect on this kind of data."""
        for name, value in vars(self).items():
            if name not in names and value not in (None, (), []):
                raise LutsmithError(f"--{name} does not apply to {kind}; leave it out")


@dataclass(frozen=True, eq=False)
class Part:
    """Rows, and whatever is known about each."""

    rows: Any  # an array or a data frame
    labels: Array | None = None
    groups: Array | None = None  # rows with equal numbers must stay on one side of any split
    files: Array | None = None  # the file that a row came from, if the data is a folder
    starts: Array | None = None  # the row's first sample in that file, if files are cut into windows
    takes: Array | None = None  # a number that the windows of one unbroken stretch of a recording share

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array | slice) -> Part:
        return Part(*(None if values is None else _taken(values, chosen) for values in vars(self).values()))

    def split(self, held: Array) -> tuple[Part, Part]:
        """The rows outside a mask, and those in it."""
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))

    def in_batches(self) -> Iterator[Part]:
        """Of a bounded size."""
        is_array = isinstance(self.rows, np.ndarray | Windows)
        row_bytes = math.prod(self.rows.shape[1:]) * self.rows.dtype.itemsize if is_array else 0
        step = max(1, min(1 << 18, BATCH_BYTES // row_bytes) if is_array else len(self))
        for start in range(0, len(self), step):
            yield self.take(slice(start, start + step))

    @classmethod
    def join(cls, parts: Sequence[Part]) -> Part:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(_joined, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Schema:
    """What a model expects of data, whether or not it has been trained yet."""

    shape: tuple[int, ...]
    labels: tuple[Label, ...]
    frontend: Frontend | None = None
    names: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    units: Mapping[int, str] = field(default_factory=dict)
    missing_words: tuple[str, ...] = ()
    picture: tuple[int, int, int] | None = None
    axes: str | None = None  # as the estimator is told them

    @classmethod
    def of(cls, model: Model) -> Schema:
        inputs = model.inputs
        text = inputs.names, inputs.categories, inputs.ignored, inputs.units, inputs.missing_words
        axes = ("channel,time" if inputs.channels_first else "time,channel") if inputs.is_signal else None
        return cls(inputs.row_shape, model.labels, model.frontend, *text, inputs.picture, axes)


class Take(NamedTuple):
    """An unbroken stretch of a recording, with one label."""

    readings: Array  # [time, channels], with NaN for gaps
    file: str
    start: int  # its first time step in that file
    label: Any
    group: str
    is_whole: bool  # and not cut off by a pause or by another label


class Decision(NamedTuple):
    """What became of one column."""

    column: str
    role: str  # label, group, number, category or left out
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Part
    test: Part | None
    schema: Schema
    description: str  # of one row
    decisions: tuple[Decision, ...] = ()
    is_published: bool = False  # whether its test part is one that others report on, and so is kept whole
    recordings: tuple[list[Take], list[Take]] | None = None  # the training and the test part, before they were cut

    def attach(self, model: Model) -> Model:
        """A model trained on these rows, made able to read more files like theirs."""
        schema, frontend = self.schema, self.schema.frontend
        inputs = replace(
            model.inputs,
            names=schema.names,
            ignored=schema.ignored,
            units=schema.units,
            missing_words=schema.missing_words,
            decimal=(frontend and frontend.decimal) or ".",
            single=model.inputs.single & (not isinstance(frontend, WindowFrontend)),
        )
        return Model(replace(model.network, inputs=inputs, frontend=frontend))


def hold_out(part: Part, share: float, seed: int) -> tuple[Part, Part]:
    """Training and test rows. The test rows may be none, if nothing can be spared."""
    assert part.labels is not None
    return part.split(held_rows(part.labels, part.groups, share, np.random.default_rng(seed)))


def group_keys(values: Iterable[Any]) -> Array:
    """A number for each group's name, which is the same in every batch and file."""
    distinct, places = np.unique(np.asarray(values), return_inverse=True)
    digests = (
        hashlib.blake2b(str(name).encode(errors="replace"), digest_size=8).digest() for name in distinct.tolist()
    )
    return np.frombuffer(b"".join(digests), np.int64)[places]


def numbers_in(rows: Any, schema: Schema) -> Array:
    """The rows as an array of the schema's shape, with each category as its position.

    Of windows that have not been copied out, it is only enough to tell them apart.
    """
    if isinstance(rows, Windows):
        return rows.thinned(_COMPARED_STEPS)  # type: ignore[return-value]
    if not is_frame(rows):
        return rows.reshape(len(rows), *schema.shape)
    columns = [cells for _, cells in rows.items()]
    for at, names in schema.categories.items():
        columns[at] = columns[at].astype("category").cat.set_categories(names).cat.codes
    return np.column_stack(columns).astype(np.float64)


def _taken(values: Any, chosen: Array | slice) -> Any:
    if is_frame(values):
        return values.iloc[chosen]
    if isinstance(values, Windows):
        return values.take(chosen)
    if isinstance(chosen, slice) or not is_mapped(values):
        return values[chosen]
    copy = empty_beside(values, (len(chosen), *values.shape[1:]), values.dtype)
    step = max(1, _COPY_BYTES // values[0].nbytes)
    for start in range(0, len(chosen), step):
        copy[start : start + step] = values[chosen[start : start + step]]
    return copy


def _joined(pieces: Sequence[Any]) -> Any:
    if any(piece is None for piece in pieces):
        return None
    if is_frame(pieces[0]):
        import pandas as pd

        return pd.concat(pieces, ignore_index=True)
    return Windows.join(pieces) if isinstance(pieces[0], Windows) else np.concatenate(pieces)
