"""Lines of one dialect into numbers, by Arrow. Lines that are all as expected take one call."""

from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lutsmith.columns.cells import is_blank, tidy
from lutsmith.data.recordings.dialects import GAP, NUMBER, Dialect
from lutsmith.model import Array

_EMPTY = ["", "-", "--"]  # a line of only these parts two takes
_TIME_OF_DAY = r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d?(?:\.\d+)?)[^:\d]*$"
_CELLS = (f"{NUMBER}|(?i:[-+]?inf(?:inity)?)", f"{GAP}|", r"\pL[\pL !_]{0,11}")  # a number, a gap, a word
_NUMBERING = Lock()


class Lines(NamedTuple):
    values: Array  # float64[columns, lines]
    is_blank: Array | None  # `None` if every line is data
    others: dict[int, str]  # the lines that are neither data nor blank


def parse_lines(content: bytes, dialect: Dialect) -> Lines:
    """`content` is whole lines, with no lone carriage return."""
    if dialect.brackets:
        content = content.translate(None, dialect.brackets.encode())
    if not dialect.pattern:
        try:
            return _as_expected(_unpadded(content) if dialect.is_padded else content, dialect)
        except pa.ArrowInvalid:
            pass
    return _one_by_one(content.decode(dialect.encoding, "replace"), dialect)


def _unpadded(content: bytes) -> bytes:
    text = pa.array([content], pa.large_binary())
    for spaces, replacement in ((r"[ \t]{2,}|\t", " "), (r"(?m)^ | \r?$", "")):
        text = pc.replace_substring_regex(text, spaces, replacement)
    return text[0].as_py()


def _read(content: bytes, dialect: Dialect, types: list[pa.DataType], on_other_width: Any = None) -> list[pa.Array]:
    names = list(map(str, range(len(types))))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.is_quoted else False,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=_EMPTY,
            strings_can_be_null=True,
            decimal_point=dialect.decimal,
        ),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _as_expected(content: bytes, dialect: Dialect) -> Lines:
    types = [pa.float64() if kind == "number" else pa.string() for kind in dialect.kinds]
    columns = _read(content, dialect, types + [pa.null()] * dialect.trailing)[: len(types)]
    if dialect.is_quoted and len(columns[0]) != content.count(b"\n"):
        raise pa.ArrowInvalid("a stray quote has joined some lines")
    return Lines(_matrix(columns, dialect), _blank_rows(columns), {})


def _blank_rows(columns: list[pa.Array]) -> Array | None:
    if not all(column.null_count for column in columns):
        return None
    return np.logical_and.reduce([column.is_null().to_numpy(zero_copy_only=False) for column in columns])


def _one_by_one(text: str, dialect: Dialect) -> Lines:
    lines = pc.utf8_trim(pa.array(text.split("\n")[:-1], pa.string()), " \r\N{BYTE ORDER MARK}")
    columns, fits = _matched(lines, dialect) if dialect.pattern else _split(lines, dialect)
    is_blank = pc.match_substring_regex(lines, r'^[-\s,;|"]*$').to_numpy(zero_copy_only=False)
    numbers, strange, unknown = np.zeros((3, len(lines)), np.int64)
    for at in dialect.columns.numeric:
        cells = pc.utf8_trim_whitespace(columns[at])
        cells = pc.replace_substring(cells, ",", ".") if dialect.decimal == "," else cells
        is_number, is_gap, is_word = (_matches(cells, each) for each in _CELLS)
        is_gap |= cells.is_null().to_numpy(zero_copy_only=False)
        columns[at] = pc.if_else(is_number, pc.utf8_ltrim(cells, "+"), None).cast(pa.float64())
        numbers, unknown = numbers + is_number, unknown + (is_word & ~is_gap)
        strange += ~(is_number | is_gap | is_word)
    # A word among numbers is a failed reading, but a line of words is a message.
    is_data = fits & (strange == 0) & ((numbers > 0) | (unknown == 0)) & ~is_blank
    others = np.flatnonzero(~is_data & ~is_blank)
    values = _matrix([pc.if_else(is_data, column, None) for column in columns], dialect)
    return Lines(values, is_blank, dict(zip(others.tolist(), lines.take(others).to_pylist(), strict=True)))


def _matches(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


def _matched(lines: pa.Array, dialect: Dialect) -> tuple[list[pa.Array], Array]:
    """Each column's cells, and which lines have them."""
    found = pc.extract_regex(lines, dialect.pattern)
    return found.flatten(), found.is_valid().to_numpy(zero_copy_only=False)


def _split(lines: pa.Array, dialect: Dialect) -> tuple[list[pa.Array], Array]:
    """See `_matched`. A line of another width is emptied first, so that Arrow keeps its place."""
    mark, width = "\\" + dialect.separator if dialect.separator == "|" else dialect.separator, len(dialect.kinds)
    if dialect.separator == " ":
        lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), r"\s+", " ")
    lines = pc.replace_substring_regex(lines, f'{mark} +"', f'{dialect.separator}"') if dialect.is_quoted else lines
    if dialect.trailing:
        lines = pc.replace_substring_regex(lines, f'(?:{mark}(?:"")?){{1,{min(dialect.trailing, 999)}}}$', "")
    bare = pc.replace_substring_regex(lines, f'(^|{mark})"[^"]*"', r"\1") if dialect.is_quoted else lines
    marks = pc.count_substring(bare, dialect.separator)
    is_closed = pc.and_(pc.equal(marks, width), pc.ends_with(lines, dialect.separator))  # as only some lines may be
    lines = pc.if_else(is_closed, pc.utf8_slice_codeunits(lines, 0, -1), lines)
    fits = pc.or_(pc.equal(marks, width - 1), is_closed)
    fits = pc.and_not(fits, pc.match_substring_regex(bare, '["\r]' if dialect.is_quoted else "\r"))
    content = "\n".join([*pc.if_else(fits, lines, "").to_pylist(), ""]).encode()
    return _read(content, dialect, [pa.string()] * width), fits.to_numpy(zero_copy_only=False)


def _matrix(columns: list[pa.Array], dialect: Dialect) -> Array:
    values = np.empty((len(columns), len(columns[0])))
    for at, (kind, column) in enumerate(zip(dialect.kinds, columns, strict=True)):
        if kind == "word":
            values[at] = numbered_words(column, dialect.columns.words[at])
        else:
            values[at] = seconds_of(column) if kind == "stamp" else column.to_numpy(zero_copy_only=False)
    return values


def numbered_words(column: pa.Array, numbers: dict[str, int]) -> Array:
    """Each cell's number in `numbers`, which gains those that are new. An empty cell is NaN."""
    encoded = column.dictionary_encode()
    words = list(map(tidy, encoded.dictionary.to_pylist()))
    with _NUMBERING:
        known = [np.nan if is_blank(word) else numbers.setdefault(word, len(numbers)) for word in words]
    return np.array([*known, np.nan])[encoded.indices.fill_null(-1).to_numpy()]


def seconds_of(stamps: pa.Array) -> Array:
    """Since 1970 for ISO dates, and otherwise since midnight."""
    stamps = pc.replace_substring(pc.utf8_trim_whitespace(stamps), ",", ".")
    for zone in (None, "UTC"):
        try:
            nanoseconds = stamps.cast(pa.timestamp("ns", zone)).cast(pa.int64())
        except pa.ArrowInvalid:
            continue
        return nanoseconds.to_numpy(zero_copy_only=False) / 1e9
    stamps = pc.replace_substring_regex(stamps, r"(:\d\d?:\d\d?):(\d+)$", r"\1.\2")
    parts = pc.extract_regex(pc.replace_substring_regex(stamps, r"[-+]\d\d:\d\d$", ""), _TIME_OF_DAY).flatten()
    hours, minutes, seconds = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False) for part in parts
    )
    return 3600 * hours + 60 * minutes + seconds
