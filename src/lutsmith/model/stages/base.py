"""What every stage supplies, and how stages are chained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.model.arrays import Array, require

ValueKind = Literal["integers", "bits", "votes"]


@dataclass(frozen=True, eq=False)
class Values:
    """The integers that a stage takes or gives for one row. They are flattened, last axis fastest."""

    axes: tuple[str, ...]
    shape: tuple[int, ...]
    lowest: Array
    highest: Array

    def __len__(self) -> int:
        return math.prod(self.shape)


class Stage:
    """One integer step of a network. It reads the latest values of the kind that it `takes`.

    The codes are the first integers, and every stage's votes are added up for the head.
    """

    name: ClassVar[str]
    takes: ClassVar[ValueKind]
    gives: ClassVar[ValueKind]
    table_bits = 0  # of learned table content, as the papers count it

    def output(self, given: Values) -> Values:
        """The shape and range of what it gives. Raises `InvalidModel` unless it can read `given`."""
        raise NotImplementedError

    def evaluate(self, values: Array) -> Array:
        """Its meaning, from `[rows, given]` to `[rows, output]`. Every back end must equal this on every input."""
        raise NotImplementedError

    def reads(self, given: Values) -> Array:
        """For each given value, whether the output can depend on it."""
        return np.ones(len(given), bool)


def chain(codes: Values, stages: Sequence[Stage]) -> list[tuple[Values, Values]]:
    """What each stage takes and gives. This checks them all."""
    latest, links = {"integers": codes}, []
    for stage in stages:
        require(stage.takes in latest, f"a {stage.name} stage comes before any that gives it {stage.takes}")
        links.append((latest[stage.takes], stage.output(latest[stage.takes])))
        latest[stage.gives] = links[-1][1]
    return links


@dataclass(frozen=True)
class Lowerings[T]:
    """A back end's one table, from each type of stage to how it is done there."""

    back_end: str
    table: Mapping[type[Stage], T]

    def __getitem__(self, stage: Stage) -> T:
        if type(stage) not in self.table:
            raise LutsmithError(f"this model has a {stage.name} stage, which {self.back_end} cannot express")
        return self.table[type(stage)]
