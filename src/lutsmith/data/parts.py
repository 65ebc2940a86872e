"""What the readers take and give."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.model.arrays import Array
from lutsmith.model.convert import is_frame
from lutsmith.model.core import Label, Model
from lutsmith.model.frontend import Frontend
from lutsmith.model.scratch import empty_beside, is_mapped

_COPY_BYTES = 1 << 23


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
    features: Literal["mfcc", "logmel"] | None = None
    window: int | None = None
    hop: int | None = None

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

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array | slice) -> Part:
        return Part(*(None if values is None else _taken(values, chosen) for values in vars(self).values()))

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

    @classmethod
    def of(cls, model: Model) -> Schema:
        inputs = model.inputs
        return cls(inputs.shape, model.labels, model.frontend, inputs.names, inputs.categories, inputs.ignored)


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

    def attach(self, model: Model) -> Model:
        """A model trained on these rows, made able to read more files like theirs."""
        inputs = replace(model.inputs, names=self.schema.names, ignored=self.schema.ignored)
        return replace(model, inputs=inputs, frontend=self.schema.frontend)


def note(message: str) -> None:
    """Tell the user of something done to their data. Unless logging is set up, it goes to standard error."""
    logging.getLogger("lutsmith").warning("note: %s", message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def group_numbers(values: Iterable[Any]) -> Array:
    return np.unique(np.asarray(values), return_inverse=True)[1]


def _taken(values: Any, chosen: Array | slice) -> Any:
    if is_frame(values):
        return values.iloc[chosen]
    if isinstance(chosen, slice) or not is_mapped(values):
        return values[chosen]
    copy = empty_beside(values, (len(chosen), *values.shape[1:]), values.dtype)
    step = max(1, _COPY_BYTES // values[0].nbytes)
    for start in range(0, len(chosen), step):
        copy[start : start + step] = values[chosen[start : start + step]]
    return copy


def _joined(pieces: Sequence[Any]) -> Any:
    if pieces[0] is None:
        return None
    if is_frame(pieces[0]):
        import pandas as pd

        return pd.concat(pieces, ignore_index=True)
    return np.concatenate(pieces)
