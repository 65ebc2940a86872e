"""Delimited text into cells, with Arrow as the one parser."""

import re
from collections import defaultdict
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.csv

Record = list[str]

_BLANK = "\0"  # stands for an empty line, which Arrow would skip. The readers have removed any others


def parse(content: bytes, separator: str, width: int, block: int, convert: Any, on_other_width: Any = None) -> pa.Table:
    """Columns named by their numbers. Arrow gives each `block` of bytes a thread, and refuses a longer row."""
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(width))), block_size=block, use_threads=block < len(content)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in content, invalid_row_handler=on_other_width
        ),
        convert,
    )


def unpadded(text: str, separator: str) -> str:
    """Without the spaces that start a cell, which would hide its quotes or, between spaces, make empty cells."""
    if separator == " ":
        text = "\n".join(map(str.strip, text.split("\n")))
        text = re.sub("(?m)^# +", "#", text) if "#" in text else text  # np.savetxt's header
    if '"' in text:
        return re.sub(rf'(?<![^{separator}\n])(?=[ "]) *("(?:[^"]|"")*+")?', r"\1", text)
    return re.sub(f"{re.escape(separator)} +", separator, text) if " " in text else text


def split_records(text: str, separator: str) -> tuple[list[Record], list[int]]:
    """Records of any widths, and the number of lines before each and after the last.

    A quote that is never closed takes in the final line break, so that last number is then one too many.
    """
    physical = unpadded(text, separator).removesuffix("\n").split("\n")
    if '"' not in text:  # then there is nothing to parse
        return [line.split(separator) if line else [] for line in physical], list(range(len(physical) + 1))
    text = "".join((line or _BLANK) + "\n" for line in physical)
    others = defaultdict(list)

    def set_aside(row: Any) -> str:
        others[row.actual_columns].append(row)
        return "skip"

    usual = iter(_cells(text, separator, 1 + physical[-1].count(separator), set_aside))
    placed: dict[int, Record] = {}
    for width, rows in others.items():
        cells = _cells("".join(row.text + "\n" for row in rows), separator, width)
        placed |= zip((row.number - 1 for row in rows), cells, strict=True)
    records = [placed.get(at) or next(usual) for at in range(max(placed, default=-1) + 1)] + list(usual)
    records = [[] if record == [_BLANK] else record for record in records]
    lines = [1 + "".join(record).count("\n") for record in records]
    for at in (at for at, count in enumerate(lines) if count > 1):
        records[at] = [cell.replace(_BLANK, "") for cell in records[at]]
    return records, list(accumulate(lines, initial=0))


def _cells(text: str, separator: str, width: int, on_other_width: Any = None) -> list[Record]:
    content, as_text = text.encode(), pyarrow.csv.ConvertOptions(default_column_type=pa.string())
    parsed = parse(content, separator, width, len(content) + 1, as_text, on_other_width)
    cells = pa.chunked_array([chunk for column in parsed.columns for chunk in column.chunks], pa.string())
    return cells.to_numpy().reshape(width, -1).T.tolist()
