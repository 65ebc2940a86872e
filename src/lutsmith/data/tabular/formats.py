"""Text files, workbooks, Parquet files and data frames as one kind of tabular data: batches of Arrow columns."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from lutsmith.columns.arrow import naming_column
from lutsmith.columns.cells import decimal_mark, match, name_key, tidy
from lutsmith.columns.frames import arrow_column, column_names
from lutsmith.data.parts import Options
from lutsmith.data.scientific import arff_frame
from lutsmith.data.sources import File, reading, spread
from lutsmith.data.tabular.delimited import DelimitedText
from lutsmith.errors import LutsmithError
from lutsmith.model import Frontend
from lutsmith.notes import listed

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
PLAIN_SUFFIXES = (".txt", ".dat", ".data", ".log")  # tabular data, or else a folder's notes

LABEL_NAMES = ("label", "class", "target", "y")

_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class Tabular:
    name: str
    header: Sequence[str] | None
    width: int
    # Takes the columns that must keep their text even where it looks like numbers.
    batches: Callable[[Collection[int]], Iterator[pa.Table]]
    decimal: str | None = "."
    remarks: tuple[str, ...] = ()
    separator: str = ""
    ends_in_mid_line: Callable[[], bool] = lambda: False  # known once the batches are read

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct_names(self.header, self.width)

    def find(self, wanted: str, option: str) -> int:
        """The column that an option names, or gives the number of."""
        [at] = match([wanted], self.names, name_key)
        if at is None and wanted.isdecimal() and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        if at is None:
            choice = f"it has {listed(self.names, 20)}" if self.header else f"give a number, 1 to {self.width}"
            raise LutsmithError(f"{self.name} has no column {wanted!r} for {option}; {choice}")
        return at

    def usual_target(self, among: Sequence[int]) -> int:
        """The column with a name that labels often have, or else the last. `y` beside `x` is an axis."""
        keys = {name_key(self.names[at]): at for at in among}
        usual = (keys[key] for key in LABEL_NAMES if key in keys and not (key == "y" and "x" in keys))
        return next(usual, among[-1])


def numbered_names(width: int) -> tuple[str, ...]:
    return tuple(f"column {number}" for number in range(1, width + 1))


def distinct_names(header: Sequence[str] | None, width: int) -> tuple[str, ...]:
    """One for every column."""
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for given, numbered in zip(header or [""] * width, numbered_names(width), strict=True):
        name = base = given or numbered
        while name in names:
            uses[base] += 1
            name = f"{base} ({uses[base] + 1})"
        names[name] = None
    return tuple(names)


def open_tabular(
    file: File, options: Options, known: Collection[str] = (), like: Frontend | None = None, empty_rows: bool = False
) -> Tabular:
    """`known` are names that the header is likely to have. See `DelimitedText` for the rest."""
    if file.suffix in PARQUET_SUFFIXES:
        return _parquet(file)
    if file.suffix in WORKBOOK_SUFFIXES:
        return _workbook(file, options, known, like, empty_rows)
    if file.suffix == ".arff":
        return frame_tabular(arff_frame(file), file.name)
    if file.suffix in (".json", ".jsonl", ".xml", ".html", ".pkl", ".pickle", ".h5", ".mat", ".lut"):
        raise LutsmithError(
            f"{file.name} is not data that lutsmith reads as a table; give CSV, Parquet, xlsx or .npz"
            + "; for a recording, give --window" * (file.suffix in (".json", ".jsonl"))
        )
    text = DelimitedText(file, options, known, like, empty_rows)
    tabular = _delimited(text)
    if options.encoding or str(text.encoding).lower().startswith("utf"):
        return tabular
    remark = f"{file.name} is not UTF-8, and was read as {text.encoding}; if words look wrong, give --encoding"
    return replace(tabular, remarks=(*tabular.remarks, remark))


def frame_tabular(frame: Any, source: str = "the data frame") -> Tabular:
    def batches(_: Collection[int]) -> Iterator[pa.Table]:
        columns = {}
        for at, (name, cells) in enumerate(frame.items()):
            with naming_column(str(name), source):
                columns[str(at)] = arrow_column(cells)
        yield pa.table(columns)

    names = column_names(frame)
    return Tabular(source, names and list(map(tidy, names)), frame.shape[1], batches)


def _delimited(text: DelimitedText) -> Tabular:
    name, layout = text.file.name, text.layout
    remarks = [f"{name}: skipped lines above the data: {listed(text.skipped, 3)}"] if text.skipped else []
    tabular = Tabular(name, layout.header, layout.width, text.batches, text.decimal, tuple(remarks), text.separator)
    return replace(tabular, ends_in_mid_line=lambda: text.ends_in_mid_line)


def _workbook(file: File, options: Options, known: Collection[str], like: Frontend | None, empty_rows: bool) -> Tabular:
    """A sheet has titles, gaps and totals as CSV does, so it is read as the CSV that it would be saved as."""
    from python_calamine import CalamineError, CalamineWorkbook

    mergeable = file.suffix != ".ods"
    with reading(file.name, CalamineError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=mergeable) for name in book.sheet_names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python()
    if mergeable and sheet.start:
        _fill_down(rows, sheet.start, sheet.merged_cell_ranges)
    typed = (cell for row in spread(rows, 200) for cell in row if isinstance(cell, str))
    decimal = options.decimal or decimal_mark([typed], "", like.decimal if like and not like.separator else None)

    def written(cell: object) -> object:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() else repr(cell).replace(".", decimal or ".")
        return cell

    text = io.StringIO()
    csv.writer(text).writerows(map(written, row) for row in rows)
    saved = file.holding(text.getvalue().encode())
    as_saved = replace(options, decimal=decimal or ".", encoding="utf-8")
    tabular = _delimited(DelimitedText(saved, as_saved, known, empty_rows=empty_rows, separator=","))
    tabular = replace(tabular, decimal=decimal, separator="")
    if sum(other.height > 0 for other in sheets) == 1:
        return tabular
    return replace(tabular, remarks=(f"{file.name}: read its largest sheet, {sheet.name!r}", *tabular.remarks))


def _fill_down(rows: list[list[Any]], start: tuple[int, int], merged: list[Any]) -> None:
    """A cell merged over several rows, as labels often are, belongs to each of them."""
    for (top, left), (bottom, _) in merged:
        first, column = top - start[0], left - start[1]
        if first >= 0 and 0 <= column < len(rows[0]):
            for row in rows[first + 1 : bottom - start[0] + 1]:
                row[column] = rows[first][column]


def _parquet(file: File) -> Tabular:
    import pyarrow.parquet

    with reading(file.name, pa.ArrowException, OSError), file.open() as stream:
        names = pyarrow.parquet.read_schema(stream).names

    def batches(_: Collection[int]) -> Iterator[pa.Table]:
        with reading(file.name, pa.ArrowException, OSError), file.open() as stream:
            source = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            for batch in source.iter_batches(max(1024, _BATCH_CELLS // len(names))):
                yield pa.Table.from_batches([batch])

    return Tabular(file.name, _parquet_header(names), len(names), batches)


def holds_parquet_parts(path: Path) -> bool:
    """Whether a folder is one data set, as Spark and pandas write them, and not one of recordings."""
    patterns = ("part[-.]*.parquet", "*=*/**/*.parquet")
    return path.is_dir() and any(any(path.glob(pattern)) for pattern in patterns)


def parquet_parts(path: Path) -> Tabular:
    import pyarrow.dataset

    with reading(str(path), pa.ArrowException):
        parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    names = parts.schema.names

    def batches(_: Collection[int]) -> Iterator[pa.Table]:
        with reading(str(path), pa.ArrowException):
            for batch in parts.to_batches(batch_size=max(1024, _BATCH_CELLS // len(names)), use_threads=False):
                yield pa.Table.from_batches([batch])

    return Tabular(str(path), _parquet_header(names), len(names), batches)


def _parquet_header(names: list[str]) -> list[str]:
    # pandas stores an index that has no name as a column with this one.
    return ["" if name.startswith("__index_level_") else tidy(name) for name in names]
