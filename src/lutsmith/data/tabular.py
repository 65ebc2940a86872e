"""A table as a training set."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from lutsmith.data.cells import listed
from lutsmith.data.columns import MISSING, Column, Words, as_words
from lutsmith.data.labels import check_not_measured, classes_of, training_labels
from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema, counted, group_numbers, note
from lutsmith.data.roles import Reading, gives_label_away, read_column
from lutsmith.data.sources import spread
from lutsmith.data.splits import is_log, stretches
from lutsmith.data.tables import Table
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_ROWS, check_limit
from lutsmith.model.arrays import Array
from lutsmith.model.frontend import TableFrontend

TABLE_OPTIONS = ("target", "group", "drop", "keep", "category", "header", "decimal")

_MOST_BLANKS = 1000


def table_dataset(table: Table, options: Options) -> Dataset:
    options.allow("a table", *TABLE_OPTIONS)
    for remark in table.remarks:
        note(remark)
    chosen = {
        option: {table.find(name, f"--{option}") for name in getattr(options, option)}
        for option in ("drop", "keep", "category")
    }
    group = None if options.group is None else table.find(options.group, "--group")
    target = _target(table, options, chosen["drop"] | {group})
    labels, columns = _labelled(table, target, {target, *chosen["category"]})
    source = f"column {table.names[target]!r}"
    classes = classes_of(labels, source, "name the column of labels with --target")
    if target not in chosen["category"]:
        check_not_measured(labels, source)

    decisions, inputs = [], {}
    for at, name in enumerate(table.names):
        if at == target:
            guess = "" if options.target else " (choose another column with --target)"
            decisions.append(Decision(name, "label", listed(classes, 4) + guess))
        elif at == group:
            decisions.append(Decision(name, "group", "its rows stay on one side of every split"))
        elif at in chosen["drop"]:
            decisions.append(Decision(name, "left out", "as asked"))
        else:
            with naming_column(table, at):
                heading = table.header[at] if table.header else name
                overrides = {option: at in chosen[option] for option in ("keep", "category")}
                reading = read_column(heading, columns[at], table.decimal, **overrides)
            columns[at] = []  # frees its memory
            decisions.append(Decision(name, _role(reading), reading.detail))
            if reading.values is not None:
                inputs[name] = reading
    if not inputs:
        reasons = listed([f"{d.column}: {d.detail}" for d in decisions if d.role == "left out"]) or "none"
        raise LutsmithError(f"{table.name} has no column to learn from (left out: {reasons}); see --keep")
    pa.default_memory_pool().release_unused()  # the columns' batches, before the rows are assembled
    _point_out_leaks(inputs, labels)

    values = [reading.values for reading in inputs.values()]
    frontend = TableFrontend(
        target=table.names[target],
        group=None if group is None else table.names[group],
        columns=table.names,
        blanks=tuple(sorted({word for reading in inputs.values() for word in reading.strays})[:_MOST_BLANKS]),
        units={name: reading.unit for name, reading in inputs.items() if reading.unit},
    )
    categories = {at: tuple(words.texts) for at, words in enumerate(values) if isinstance(words, Words)}
    ignored = tuple(name for name in table.names if name not in inputs)
    schema = Schema((len(inputs),), classes, frontend, tuple(inputs), categories, ignored)
    groups = _log_stretches(values, labels) if group is None else as_words(columns[group]).unified().codes
    train = Part(assembled(values, schema.names), labels, groups)
    return Dataset(train, None, schema, counted(len(inputs), "column"), tuple(decisions))


def assembled(values: list[Any], names: tuple[str, ...] | None) -> Any:
    """Columns as one array or, if some are `Words`, as a data frame."""
    if not any(isinstance(column, Words) for column in values):
        rows = np.empty((len(values[0]), len(values)), order="F")
        for at in range(len(values)):
            rows[:, at] = values[at]
        return rows
    import pandas as pd

    cells = [pd.Categorical.from_codes(c.codes, c.texts) if isinstance(c, Words) else c for c in values]
    return pd.DataFrame(dict(zip(names or range(len(cells)), cells, strict=True)))


def whole_columns(table: Table, text_columns: set[int]) -> list[Column]:
    batches, rows = [], 0
    for batch in table.batches(text_columns):
        batches.append(batch.columns[: table.width])
        rows += len(batch)
        check_limit(rows, MAX_ROWS, f"rows in {table.name}", "train on a sample")
    if not rows:
        raise no_rows(table.name)
    return list(zip(*batches, strict=True))


def no_rows(name: str) -> LutsmithError:
    return LutsmithError(f"{name} has no rows of data; check that it was saved with them")


@contextmanager
def naming_column(table: Table, at: int) -> Iterator[None]:
    try:
        yield
    except LutsmithError as error:
        raise LutsmithError(f"column {table.names[at]!r} of {table.name}: {error}") from None


def _target(table: Table, options: Options, taken: set[int | None]) -> int:
    free = [at for at in range(table.width) if at not in taken]
    if len(free) < 2:
        raise LutsmithError(
            f"{table.name} needs a column of labels and at least one to learn from, "
            f"but has only {listed([table.names[at] for at in free]) or 'columns that the options remove'}"
        )
    target = table.usual_target(free) if options.target is None else table.find(options.target, "--target")
    if target in taken:
        raise LutsmithError(f"column {table.names[target]!r} is the target, so --group and --drop cannot name it")
    return target


def _labelled(table: Table, target: int, text_columns: set[int]) -> tuple[Array, list[Column]]:
    """The labels and the columns, without the rows that have no label."""
    columns = whole_columns(table, text_columns)
    source = f"column {table.names[target]!r}"
    with naming_column(table, target):
        words = as_words(columns[target])
    present = words.codes != MISSING
    if not present.any():
        raise LutsmithError(f"{source} of {table.name} is empty; name the column of labels with --target")
    if not present.all():
        note(f"left out {counted(int((~present).sum()), 'row')} where {source} is empty, NA or the like")
        masks = np.split(present, np.cumsum([len(piece) for piece in columns[target]])[:-1])
        columns = [[piece.filter(mask) for piece, mask in zip(c, masks, strict=True)] for c in columns]
    labels = training_labels(Words(words.codes[present], words.texts), source, table.decimal)
    return labels == "true" if pa.types.is_boolean(columns[target][0].type) else labels, columns


def _role(reading: Reading) -> str:
    return "left out" if reading.values is None else "category" if isinstance(reading.values, Words) else "number"


def _log_stretches(values: list[Any], labels: Array) -> Array | None:
    classes = group_numbers(labels)
    if not is_log(spread([column for column in values if not isinstance(column, Words)], 200), classes):
        return None
    note("neighbouring rows are alike, as in a log, so every split keeps stretches of them together; see --group")
    return stretches(classes)


def _point_out_leaks(inputs: dict[str, Reading], labels: Array) -> None:
    budget = max(200, min(20_000, 4_000_000 // len(inputs)))
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), budget), replace=False)
    classes = np.unique(labels[rows], return_inverse=True)[1]
    columns: list[Any] = [reading.values for reading in inputs.values()]
    values = np.array([(column.codes if isinstance(column, Words) else column)[rows] for column in columns])
    levels = np.array([len(column.texts) if isinstance(column, Words) else 0 for column in columns])
    if leaks := list(compress(inputs, gives_label_away(values, classes, levels))):
        note(
            f"{'column' if len(leaks) == 1 else 'each of'} {listed(leaks)} alone gives the label away. "
            "If it is not known at the time of prediction, leave it out with --drop"
        )
