"""Any file of readings into a log: text, JSON, MATLAB, a workbook or Parquet."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import msgspec
import numpy as np
import pyarrow as pa

from lutsmith.columns.arrow import as_numbers, as_strings
from lutsmith.columns.kinds import column_kind
from lutsmith.data.parts import Options
from lutsmith.data.recordings.lines import numbered_words, seconds_of
from lutsmith.data.recordings.logs import Columns, Log, Unread
from lutsmith.data.recordings.texts import text_logs
from lutsmith.data.scientific import matlab_arrays
from lutsmith.data.sources import File, reading
from lutsmith.data.tabular import formats
from lutsmith.data.tabular.formats import Tabular, distinct_names
from lutsmith.data.tabular.training import whole_columns
from lutsmith.errors import LutsmithError
from lutsmith.model import Array

_RATE_NAMES = re.compile(r"f_?s|s_?r|(sampl(e|ing)_?)?(rate|freq(uency)?)", re.IGNORECASE)


class _Sensor(msgspec.Struct):
    name: str


class _Payload(msgspec.Struct):
    """The data acquisition format of Edge Impulse."""

    values: list[list[float | None] | float | None]
    sensors: list[_Sensor] = []
    interval_ms: float = 0


def read_logs(files: Sequence[File], options: Options) -> Iterator[Log | Unread]:
    """One for each file, in order."""
    for read, alike in groupby(files, lambda file: _READERS.get(file.suffix)):
        if read is None:
            yield from text_logs(alike, options)
            continue
        for file in alike:
            try:
                yield read(file, options)
            except LutsmithError as error:
                yield Unread(file, f"cannot be read: {error}", is_damaged=True)


def _json(file: File, options: Options) -> Log | Unread:
    try:
        content = json.loads(file.read())
    except ValueError, RecursionError:  # it may have an object on each line
        [log] = text_logs([file], options)
        return log
    content = content.get("payload", content) if isinstance(content, dict) else content
    with reading(file.name, msgspec.ValidationError, ValueError, TypeError, pa.ArrowException):
        if isinstance(content, dict) and "values" in content:
            payload = msgspec.convert(content, _Payload, strict=False)
            values = np.array(payload.values, np.float64).reshape(len(payload.values), -1).T
            names = [sensor.name for sensor in payload.sensors] if len(payload.sensors) == len(values) else None
            rate = 1000 / payload.interval_ms if payload.interval_ms > 0 else None
            return Log(file, Columns(distinct_names(names, len(values)), names is not None), values, rate=rate)
        if isinstance(content, list) and content and all(isinstance(row, dict) for row in content):
            return _of_arrow(file, pa.Table.from_pylist(content).flatten())
        if isinstance(content, dict) and content and all(isinstance(column, list) for column in content.values()):
            return _of_arrow(file, pa.table(content))
    return Unread(file, "is JSON with no `values`, and is no list of readings")


def _of_arrow(file: File, table: pa.Table) -> Log:
    return tabular_log(file, Tabular(file.name, table.column_names, table.num_columns, lambda _: iter([table])))


def tabular_log(file: File, tabular: Tabular) -> Log:
    rows, words, stamps = [], dict[int, dict[str, int]](), set()
    for at, column in enumerate(whole_columns(tabular, set())):
        kind = column_kind(column)
        if kind.holds == "numbers":
            rows.append(as_numbers(column, tabular.decimal, kind.unit)[0])
        elif kind.holds == "dates":
            stamps.add(at)
            rows.append(seconds_of(as_strings(column).combine_chunks()))
        else:
            rows.append(numbered_words(as_strings(column).combine_chunks(), words.setdefault(at, {})))
    return Log(file, Columns(tabular.names, tabular.header is not None, (), words, frozenset(stamps)), np.array(rows))


def _matlab(file: File, options: Options) -> Log | Unread:
    """The channels are its longest arrays. Their names lose a number that is only the file's, as in `X097_DE_time`."""
    arrays = {name: array for name, array in matlab_arrays(file).items() if array.dtype.kind != "U" and array.ndim < 3}
    length = max((max(array.shape, default=0) for array in arrays.values()), default=0)
    names, rows = list[str](), list[Array]()
    for name, array in arrays.items():
        if length > 1 and length in array.shape:
            channels = np.atleast_2d(array if array.shape[0] != length else array.T)
            name = re.sub(r"^[A-Za-z]?\d+_(?=.)", "", name)
            names += [name] if len(channels) == 1 else [f"{name} {at + 1}" for at in range(len(channels))]
            rows += list(channels)
    if not rows:
        return Unread(file, "has no array of readings")
    rates = [
        float(value) for name, value in arrays.items() if _RATE_NAMES.fullmatch(name) and not value.ndim and value > 0
    ]
    return Log(
        file, Columns(distinct_names(names, len(names)), True), np.array(rows, np.float64), rate=next(iter(rates), None)
    )


def _tabular(file: File, options: Options) -> Log:
    return tabular_log(file, formats.open_tabular(file, options))


_READERS: dict[str, Callable[[File, Options], Log | Unread]] = {".json": _json, ".mat": _matlab}
_READERS |= dict.fromkeys((*formats.WORKBOOK_SUFFIXES, *formats.PARQUET_SUFFIXES), _tabular)
SUFFIXES = (".csv", ".tsv", ".jsonl", *_READERS)
