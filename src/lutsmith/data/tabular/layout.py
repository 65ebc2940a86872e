"""Which of a file's first rows is its header, and where its data starts."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from lutsmith.columns.cells import name_key, parse_number, tidy
from lutsmith.data.tabular.records import Record

_EDGE_COLUMNS = 64  # wide data is judged by this many columns at each end
_ENOUGH_ROWS = 20
_DASHES = " \t-=\N{EN DASH}\N{EM DASH}"  # a rule under the header, or units for columns that have none


@dataclass(frozen=True)
class Layout:
    header: Record | None
    header_at: int | None
    start: int  # the first record that may be data
    stored_width: int  # cells in a record
    width: int  # the same, less the empty cells that a trailing separator leaves
    text_columns: frozenset[int]  # those that hold words, as far as the first rows show

    def is_row(self, record: Record) -> bool:
        """Whether a record has a cell for each column, as a blank line does not."""
        return len(record) >= self.width


def edge_columns(width: int) -> list[int]:
    return sorted({*range(min(width, _EDGE_COLUMNS)), *range(max(0, width - _EDGE_COLUMNS), width)})


def find_layout(records: list[Record], known: Collection[str], has_header: bool | None, empty_rows: bool) -> Layout:
    """`records` are the first of a file, and not all blank. `known` are names that its header may have."""
    head = _Head(records)
    at = head.header_at(known, has_header)
    start = 0 if at is None else at + 1
    while start < len(records) and head.is_preamble(records[start], below_header=at is not None):
        start += 1
    while empty_rows and start and len(records[start - 1]) == head.width and not _used_width(records[start - 1]):
        start -= 1
    body = [record for record in records[start:] if len(record) == head.width]
    used = max(map(_used_width, body), default=head.width)
    if at is None:
        width = used if len(body) >= _ENOUGH_ROWS else head.width
        return Layout(None, None, start, head.width, width, head.texts)
    header = [tidy(cell) for cell in records[at][: _used_width(records[at])]]
    if header:  # np.savetxt and many loggers write their header as a comment
        header[0] = re.sub(r"^# *(?=\w)", "", header[0])
    if len(records[at]) == head.width - 1 and len(header) == used - 1:
        header.insert(0, "")  # R gives its row names no heading
    width = max(used, len(header))
    header += [""] * (width - len(header))
    return Layout(header, at, start, max(width, head.width), width, head.texts)


class _Head:
    def __init__(self, records: list[Record]) -> None:
        self.records = records
        used = list(filter(_used_width, records))
        lengths = Counter(map(len, used))
        self.width = max(lengths, key=lambda length: (length * lengths[length], length))
        self.full = [record for record in used if len(record) == self.width]
        self.lower = self.full[len(self.full) // 2 :]  # below any title
        leaning = {
            column: sum(_kind(record[column]) for record in self.lower[:_ENOUGH_ROWS])
            for column in edge_columns(self.width)
        }
        self.numeric = [column for column, lean in leaning.items() if lean > 0]
        self.texts = frozenset(column for column, lean in leaning.items() if lean < 0)
        self.filled = max(map(_filled, self.lower[:_ENOUGH_ROWS]))

    def header_at(self, known: Collection[str], has_header: bool | None) -> int | None:
        if has_header is False:
            return None
        above = []
        for at, record in enumerate(self.records):
            if len(record) >= self.width - 1 and 2 * _filled(record) > self.filled:
                above.append(at)
                numbers, words = self._counts(record)
                if (numbers and not words) or len(above) == (_ENOUGH_ROWS if self.numeric else 3):
                    break
        keys = set(map(name_key, known))
        hits = {at: len(keys.intersection(map(name_key, self.records[at]))) if keys else 0 for at in above}
        for at in sorted(above, key=lambda at: -hits[at])[:1]:
            if hits[at] and (hits[at] >= 0.75 * self.filled or self._is_header(self.records[at])):
                return at
        if not self.numeric:
            too_few_to_tell = keys and len(self.full) < _ENOUGH_ROWS
            above = [] if too_few_to_tell and not has_header else above[:1]
        if named := [at for at in above if self._is_header(self.records[at])]:
            # Group names above the header repeat, and units below it repeat or have gaps or brackets.
            return max(named, key=lambda at: (not self._counts(self.records[at])[0], len(_names(self.records[at])), at))
        return above[0] if has_header and above else None

    def is_preamble(self, record: Record, below_header: bool) -> bool:
        """Whether a record at the top is blank, a title or a row of units."""
        numbers, words = self._counts(record)
        if self._recurs(record):
            return False
        if not "".join(record).strip(_DASHES) or (words and not numbers and len(self.numeric) > 1):
            return True
        return not below_header and len(record) != self.width and _filled(record) <= 2

    def _counts(self, record: Record) -> tuple[int, int]:
        """How many numbers and words a record has where the data has numbers."""
        shift = len(record) == self.width - 1
        kinds = [_kind(record[column - shift]) for column in self.numeric if column - shift < len(record)]
        return kinds.count(1), kinds.count(-1)

    def _is_header(self, record: Record) -> bool:
        numbers, words = self._counts(record)
        if len(record) != self.width:
            return words >= numbers
        if self._recurs(record):
            return False
        others = [other for other in self.full if other != record]
        if words > numbers:
            return True
        if any(record[column] == other[column] for column in self.texts for other in others):
            return False
        if words == numbers:
            return bool(words) or not self.numeric
        # Wavelengths, years and positions make headers of numbers, which rise as data seldom does.
        if not self._rises(record) or 2 * sum(map(self._rises, others[:_ENOUGH_ROWS])) > _ENOUGH_ROWS:
            return False
        counts_up = self.width > 2 and any(
            [cell.strip() for cell in record] == list(map(str, range(first, first + self.width))) for first in (0, 1)
        )
        has_classes = any(2 * len({other[c] for other in others}) < len(others) for c in self.texts)
        return bool(words) or counts_up or (has_classes and numbers > 1)

    def _recurs(self, record: Record) -> bool:
        """Whether one of a record's words comes again lower in its column, as only data's do."""
        words = [at for at in edge_columns(self.width) if len(record) == self.width and _kind(record[at]) < 0]
        return any(record[at] == other[at] and record != other for at in words for other in self.lower)

    def _rises(self, record: Record) -> bool:
        values = [parse_number(record[column]) for column in self.numeric]
        return all(a < b for a, b in pairwise(value for value in values if value is not None))


def _kind(cell: str) -> int:
    """1 for a number, 0 for a missing value and -1 for a word."""
    number = parse_number(cell)
    return -1 if number is None else 0 if math.isnan(number) else 1


def _filled(record: Record) -> int:
    return sum(1 for cell in record if cell.strip())


def _used_width(record: Record) -> int:
    width = len(record)
    while width and not record[width - 1].strip():
        width -= 1
    return width


def _names(record: Record) -> set[str]:
    return {name for cell in record if (name := cell.strip()) and name[0] not in "[("}
