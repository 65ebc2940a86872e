"""CSV and its relatives, a batch at a time.

A batch with anything unusual in it is first mended record by record, which is slower but finds the line of a fault.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TextIO

import chardet
import pyarrow as pa
import pyarrow.csv

from lutsmith.columns.cells import decimal_mark, plain
from lutsmith.data.parts import Options
from lutsmith.data.sources import File, reading, spread
from lutsmith.data.tabular.layout import edge_columns, find_layout
from lutsmith.data.tabular.records import Record, parse, split_records, unpadded
from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import core_count
from lutsmith.limits import MAX_FEATURES, MAX_LINE_CHARACTERS, check_limit
from lutsmith.model import Frontend
from lutsmith.notes import listed, note

BATCH_CHARACTERS = 1 << 23

_CHARACTERS_A_COLUMN = 4000  # each column costs something in each batch, so wide files take larger ones
_LEAST_BLOCK = 1 << 21
_HEAD_BYTES = 1 << 22
_HEAD_LINES = 400
_LONGEST_QUOTED = 1 << 17  # characters in a record of several lines; a longer one has a stray quote
_WEB = chardet.EncodingEra.MODERN_WEB  # the encodings in use today
_NULLS = ["", "NA", "N/A", "NaN", "nan", "?", "null", "NULL", "#N/A"]
_TOTAL = r"(?:grand )?totals?:?|sum"


class DelimitedText:
    """The layout of one file, and its data rows."""

    def __init__(
        self,
        file: File,
        options: Options,
        known: Collection[str],
        like: Frontend | None = None,
        empty_rows: bool = False,
        separator: str = "",
    ) -> None:
        """`like` is how the training data was written. `empty_rows` keeps rows in which every cell is empty."""
        self.file, self.empty_rows, self.ends_in_mid_line = file, empty_rows, False
        with reading(file.name), file.open() as stream:
            start = stream.read(_HEAD_BYTES)
        found = (
            options.encoding
            or chardet.detect(_without_padding(start), max_bytes=_HEAD_BYTES, encoding_era=_WEB)["encoding"]
        )
        self.encoding = "utf-8" if found == "ascii" else found  # since only the start was seen
        with self._opened() as text:
            lines = _head(file.name, text)
        self.separator = separator or _separator(lines)
        records, ends = self._head_records(lines)
        self.layout = layout = find_layout(records, known, options.header, empty_rows)
        check_limit(layout.width, MAX_FEATURES, f"columns in {file.name}", "keep the useful ones")
        self.first_line = ends[layout.start]
        self.header_record = None if layout.header_at is None else records[layout.header_at]
        self.header_line = "" if layout.header_at is None else lines[ends[layout.header_at]]
        self.skipped = [
            self.separator.join(filter(None, record))
            for at, record in enumerate(records[: layout.start])
            if at != layout.header_at and "".join(record).strip()
        ]
        sample = spread(records[layout.start :], 100)
        columns = ([record[at] for record in sample if at < len(record)] for at in edge_columns(layout.stored_width))
        usual = like.decimal if like and like.separator == self.separator else None
        self.decimal = options.decimal or decimal_mark(columns, self.separator, usual)

    def batches(self, text_columns: Collection[int]) -> Iterator[pa.Table]:
        """The data rows. `text_columns` keep their text even where it looks like numbers."""
        types = {str(column): pa.string() for column in {*text_columns, *self.layout.text_columns}}
        separator = re.escape(self.separator)
        unusual = re.compile(rf'\n(?:[ \t"{separator}]*\n|"?(?i:{_TOTAL})"?{separator})')
        line = self.first_line
        with self._opened() as stream:
            for _ in range(line):
                stream.readline()
            while text := stream.read(max(BATCH_CHARACTERS, _CHARACTERS_A_COLUMN * min(self.layout.width, 25_000))):
                text = (text + stream.readline(MAX_LINE_CHARACTERS)).replace("\0", "")
                text = text.removeprefix("\N{BYTE ORDER MARK}")
                lines, self.ends_in_mid_line = text.count("\n"), not text.endswith("\n")
                batch = None
                if not (self._needs_care(text) or unusual.search("\n" + text.rstrip("\n") + "\n")):
                    is_padded = self.separator == " " or ('"' in text and f'{self.separator} "' in text)
                    batch = self._parsed(unpadded(text, self.separator) if is_padded else text, types)
                if batch is None:
                    text, lines = self._repaired(text, stream, line)
                    batch = self._parsed(text, types, repaired=True) if text else None
                line += lines
                if batch is not None:
                    yield batch

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        name = self.file.name
        if self.encoding is None:
            raise LutsmithError(f"{name} is not text; give a CSV, Parquet, xlsx or .npz file, or a folder")
        try:
            with reading(name), io.TextIOWrapper(self.file.open(), self.encoding) as stream:
                yield stream
        except UnicodeError as error:
            raise LutsmithError(f"cannot read {name} as text ({error}); name its encoding with --encoding") from None

    def _head_records(self, lines: list[str]) -> tuple[list[Record], list[int]]:
        records, ends = split_records("".join(lines), self.separator)
        if not any("".join(record).strip() for record in records):
            raise LutsmithError(f"{self.file.name} is empty; check that it was saved with its rows")
        return records, ends

    def _needs_care(self, text: str) -> bool:
        repeats_header = self.header_line and "\n" + self.header_line in text
        return bool(repeats_header) or ('"' in text and text.count('"') % 2 == 1)

    def _parsed(self, text: str, types: dict[str, pa.DataType], repaired: bool = False) -> pa.Table | None:
        content = text.encode()
        block = len(content) + 1 if repaired else max(_LEAST_BLOCK, len(content) // core_count() + 1)
        convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS, decimal_point=self.decimal or ".")
        try:
            return parse(content, self.separator, self.layout.stored_width, block, convert)
        except pa.ArrowInvalid:
            if repaired:
                raise
            return None

    def _repaired(self, text: str, rest: TextIO, lines_before: int) -> tuple[str, int]:
        """The batch's data rows, each of the full width, and the number of lines that they took."""
        name, width = self.file.name, self.layout.stored_width
        found, ends = split_records(text, self.separator)
        while ends[-1] > _line_count(text) and len(found[-1][-1]) < _LONGEST_QUOTED and (more := rest.readline()):
            text += (more + "".join(rest.readlines(_LONGEST_QUOTED))).replace("\0", "")  # the cell goes on
            found, ends = split_records(text, self.separator)
        records, remarks, count = [], [], _line_count(text)
        for record, start, end in zip(found, ends, ends[1:], strict=False):
            where = f"line {lines_before + start + 1:,} of {name}"
            if end > count and start == count - 1:  # a last line that is cut short
                record[-1] = record[-1].rstrip("\n")
            elif end > count or (end > start + 1 and sum(map(len, record)) > _LONGEST_QUOTED):
                raise LutsmithError(f'{where} opens a quote (") that is never closed; close or remove it')
            is_empty = not "".join(record).strip()
            if record == self.header_record or (is_empty and not (self.empty_rows and self.layout.is_row(record))):
                continue
            if len(record) >= self.layout.width and not "".join(record[width:]).strip():
                records.append(record if len(record) == width else [*record, *[""] * width][:width])
            elif end >= count and not text.endswith("\n") and len(record) < self.layout.width and records:
                note(f"{name}: skipped its last line, which is cut short: {listed([text.rpartition('\n')[2]])}")
            elif (len(record) == 1 and width > 2) or record[0].startswith(("#", "```")) or _is_total(record):
                remarks.append(self.separator.join(record))
            else:
                raise LutsmithError(
                    f"{where} has {len(record)} cells, "
                    f"but the data has {self.layout.width} columns; "
                    f"correct it, and put quotes around any cell that holds {self.separator!r}"
                )
        if records and _is_total(records[-1]) and sum(r[0] == records[-1][0] for r in records) == 1:
            remarks.append(self.separator.join(records.pop()))
        if remarks:
            note(f"{name}: skipped lines that are not data: {listed(remarks, 3)}")
        output = io.StringIO()
        csv.writer(output, delimiter=self.separator, lineterminator="\n").writerows(records)
        return output.getvalue(), count


def _without_padding(start: bytes) -> bytes:
    """A logger that reserves room leaves a run of NULs, which no encoding has."""
    is_padded = b"\n" in start.partition(b"\0" * 8)[0]
    return re.sub(rb"\0{8,}", b"", start) if is_padded else start


def _line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def _is_total(record: Record) -> bool:
    return bool(re.fullmatch(_TOTAL, plain(record[0])))


def _head(name: str, stream: TextIO) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < _HEAD_LINES and (size < _HEAD_BYTES // 4 or len(lines) < 8):
        if not (line := stream.readline(MAX_LINE_CHARACTERS + 1)):
            break
        check_limit(len(line), MAX_LINE_CHARACTERS, f"characters on a line of {name}", "is it tabular data?")
        lines.append(line.replace("\0", "").removeprefix("\N{BYTE ORDER MARK}"))
        size += len(line)
    return lines


def _separator(head: list[str]) -> str:
    lines = [line[:1000].rstrip("\n") for line in head if line.strip()][-50:]

    def is_common(separator: str) -> bool:
        return 2 * sum(separator in line.strip(" ") for line in lines) > len(lines)

    candidates = list(filter(is_common, ",;\t|")) or list(filter(is_common, " ")) or [","]
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[-1]
