"""A folder of files in which each line is an example, as one table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from lutsmith.data.names import file_labels, usual_field
from lutsmith.data.parts import Options
from lutsmith.data.recordings.files import Account
from lutsmith.data.recordings.reading import Source
from lutsmith.data.recordings.roles import usual_logs
from lutsmith.data.sources import File
from lutsmith.data.tabular.formats import Tabular, distinct_names


def rows_table(source: Source, files: Sequence[File], options: Options, labelled: bool = True) -> Tabular:
    """Its last column, `label`, is from each file's folder or name."""
    account = Account(source.path)
    logs = account.logs(source.read(files, options))
    if not logs:
        account.settle()
    columns, tables = usual_logs(logs)[0].columns, []
    for log in logs:
        if set(log.columns.names) != set(columns.names):
            account.unfit(log, "has other columns than most")
    logs = [log for log in logs if set(log.columns.names) == set(columns.names)]
    read = [log.file for log in logs]
    labels = file_labels(read, Path(source.path), options.target or usual_field(read)) if labelled else [""] * len(logs)
    for log, label in zip(logs, labels, strict=True):
        account.used(log)
        cells = []
        for at in map(log.columns.names.index, columns.names):
            values = log.values[at]
            words = log.columns.words.get(at)
            cells.append(
                pa.array(values, from_pandas=True)
                if words is None
                else pa.array(list(words), pa.string()).take(pa.array(values, from_pandas=True).cast(pa.int64()))
            )
        cells += [pa.array(np.full(len(log), label))] * labelled
        tables.append(pa.table(cells, names=list(map(str, range(len(cells))))))
    account.settle()
    names = distinct_names([*columns.names, *["label"] * labelled], len(columns.names) + labelled)
    return Tabular(str(source.path), names, len(names), lambda _: iter(tables))
