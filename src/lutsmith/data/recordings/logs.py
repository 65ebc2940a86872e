"""One file's readings, before anything is known of what its columns mean."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lutsmith.data.sources import File
from lutsmith.model import Array

FEW_ROWS = 8  # a file with no more describes a recording, and is none

_NOWHERE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Columns:
    """What many files of one logger share."""

    names: tuple[str, ...]
    has_header: bool
    units: tuple[str, ...] = ()  # from a line under the header, or else empty
    words: dict[int, dict[str, int]] = field(default_factory=dict)  # for a column of text: each word's number
    stamps: frozenset[int] = frozenset()  # columns of dates or times of day, which are given in seconds

    @property
    def numeric(self) -> list[int]:
        return [at for at in range(len(self.names)) if at not in self.words and at not in self.stamps]

    def heading(self, column: int) -> str:
        """Its name and any unit."""
        return " ".join((self.names[column], *self.units[column : column + 1])).strip()


@dataclass(frozen=True, eq=False)
class Log:
    file: File
    columns: Columns
    values: Array  # float64[columns, rows], with NaN for gaps
    takes: Array = field(default_factory=lambda: _NOWHERE)  # rows that start a take, as after a blank line
    breaks: Array = field(default_factory=lambda: _NOWHERE)  # rows that follow a restart
    skipped: int = 0  # damaged lines
    example: str = ""  # one of those
    rate: float | None = None  # if the file states it

    def __len__(self) -> int:
        return self.values.shape[1]

    def text(self, column: int, row: int) -> str | None:
        """A cell as a label, or `None` if it is empty."""
        if np.isnan(value := self.values[column, row]):
            return None
        return list(self.columns.words[column])[int(value)] if column in self.columns.words else f"{value:.15g}"


class Unread(NamedTuple):
    file: File
    reason: str  # completes "NAME ..."
    is_damaged: bool = False  # and not just something other than readings
