"""Tabular data as a training set."""

from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from lutsmith.columns.arrow import MISSING, Column, Words, as_words, naming_column
from lutsmith.columns.cells import spelling_key
from lutsmith.data.labels import check_not_measured, classes_of, training_labels
from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema, group_keys
from lutsmith.data.tabular.footers import footer_rows
from lutsmith.data.tabular.formats import Tabular
from lutsmith.data.tabular.roles import Reading, gives_label_away, group_rank, read_column
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_ROWS, check_limit
from lutsmith.model import Array, TabularFrontend
from lutsmith.notes import counted, listed, note

_OPTIONS = ("target", "group", "drop", "keep", "category", "header", "decimal", "encoding")

_MOST_BLANKS = 1000


def tabular_dataset(tabular: Tabular, options: Options) -> Dataset:
    options.allow("tabular data", *_OPTIONS)
    for remark in tabular.remarks:
        note(remark)
    chosen = {
        option: {tabular.find(name, f"--{option}") for name in getattr(options, option)}
        for option in ("drop", "keep", "category")
    }
    group = None if options.group is None else tabular.find(options.group, "--group")
    target = _target(tabular, options, chosen["drop"] | {group})
    labels, columns = _labelled(tabular, target, {target, *chosen["category"]}, as_written=target in chosen["keep"])
    source = f"column {tabular.names[target]!r}"
    classes = classes_of(labels, source, "name the column of labels with --target")
    if target not in chosen["category"]:
        check_not_measured(labels, source)

    readings, ranks = {}, {}
    for at, name in enumerate(tabular.names):
        if at not in (target, group):
            with naming_column(name, tabular.name):
                heading = tabular.header[at] if tabular.header else name
                overrides = {option: at in chosen[option] for option in ("keep", "category")}
                dropped = Reading(None, "as asked") if at in chosen["drop"] else None
                readings[at] = dropped or read_column(heading, columns[at], tabular.decimal, **overrides)
                if group is None and not any(overrides.values()):
                    ranks[at] = group_rank(heading, columns[at], readings[at].values is None, labels)
            if ranks.get(at) is None:
                columns[at] = []  # frees its memory
    found = min(((rank, at) for at, rank in ranks.items() if rank is not None), default=(0, None))[1]
    decisions = {at: Decision(tabular.names[at], _role(reading), reading.detail) for at, reading in readings.items()}
    guess = "" if options.target else " (choose another column with --target)"
    decisions[target] = Decision(tabular.names[target], "label", listed(classes, 4) + guess)
    if (group := found if group is None else group) is not None:
        guess = "" if found is None else " (learn from it with --keep)"
        decisions[group] = Decision(tabular.names[group], "group", "its rows stay on one side of every split" + guess)
    inputs = {tabular.names[at]: each for at, each in readings.items() if each.values is not None and at != group}
    if not inputs:
        reasons = listed([f"{d.column}: {d.detail}" for d in decisions.values() if d.role == "left out"]) or "none"
        raise LutsmithError(f"{tabular.name} has no column to learn from (left out: {reasons}); see --keep")
    pa.default_memory_pool().release_unused()  # the columns' batches, before the rows are assembled
    _point_out_leaks(inputs, labels)

    values = [reading.values for reading in inputs.values()]
    frontend = TabularFrontend(
        target=tabular.names[target],
        group=None if group is None else tabular.names[group],
        columns=tabular.names,
        separator=tabular.separator,
        decimal=tabular.decimal,  # type: ignore[arg-type]
    )
    schema = Schema(
        (len(inputs),),
        classes,
        frontend,
        names=tuple(inputs),
        categories={at: tuple(words.texts) for at, words in enumerate(values) if isinstance(words, Words)},
        ignored=tuple(name for name in tabular.names if name not in inputs),
        units={at: reading.unit for at, reading in enumerate(inputs.values()) if reading.unit},
        missing_words=tuple(sorted({word for reading in inputs.values() for word in reading.strays})[:_MOST_BLANKS]),
    )
    train = Part(assembled(values, schema.names), labels, None if group is None else groups_in(columns[group]))
    listing = tuple(decision for _, decision in sorted(decisions.items()))
    return Dataset(train, None, schema, counted(len(inputs), "column"), listing)


def groups_in(column: Column) -> Array:
    words = as_words(column)
    return group_keys([*map(spelling_key, words.texts), ""])[words.codes]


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


def whole_columns(tabular: Tabular, text_columns: set[int]) -> list[Column]:
    batches, rows = [], 0
    for batch in tabular.batches(text_columns):
        batches.append(batch.columns[: tabular.width])
        rows += len(batch)
        check_limit(rows, MAX_ROWS, f"rows in {tabular.name}", "train on a sample")
    if not rows:
        raise no_rows(tabular.name)
    return list(zip(*batches, strict=True))


def no_rows(name: str) -> LutsmithError:
    return LutsmithError(f"{name} has no rows of data; check that it was saved with them")


def _target(tabular: Tabular, options: Options, taken: set[int | None]) -> int:
    free = [at for at in range(tabular.width) if at not in taken]
    if len(free) < 2:
        raise LutsmithError(
            f"{tabular.name} needs a column of labels and at least one to learn from, "
            f"but has only {listed([tabular.names[at] for at in free]) or 'columns that the options remove'}"
        )
    target = tabular.usual_target(free) if options.target is None else tabular.find(options.target, "--target")
    if target in taken:
        raise LutsmithError(f"column {tabular.names[target]!r} is the target, so --group and --drop cannot name it")
    return target


def _labelled(tabular: Tabular, target: int, text_columns: set[int], as_written: bool) -> tuple[Array, list[Column]]:
    """The labels and the columns, without footers or rows that have no label."""
    columns = whole_columns(tabular, text_columns)
    source = f"column {tabular.names[target]!r}"
    with naming_column(tabular.names[target], tabular.name):
        words = as_words(columns[target])
    codes = words.codes[: len(words.codes) - footers(tabular, columns)]
    present = np.append(codes != MISSING, np.zeros(len(words.codes) - len(codes), bool))
    if not present.any():
        raise LutsmithError(f"{source} of {tabular.name} is empty; name the column of labels with --target")
    if unlabelled := np.count_nonzero(codes == MISSING):
        note(f"left out {counted(unlabelled, 'row')} where {source} is empty, NA or the like")
    if target == tabular.width - 1 and present[-1] and tabular.ends_in_mid_line() and _is_cut_short(words):
        note(f"{tabular.name}: skipped its last line, whose label {words.texts[codes[-1]]!r} is cut short")
        present[-1] = False
    if not present.all():
        masks = np.split(present, np.cumsum([len(piece) for piece in columns[target]])[:-1])
        columns = [[piece.filter(mask) for piece, mask in zip(c, masks, strict=True)] for c in columns]
        words = Words(words.codes[present], words.texts)
        words = words.respelt([text if count else None for text, count in zip(words.texts, words.counts, strict=True)])
    labels = training_labels(words, source, tabular.decimal, as_written)
    return labels == "true" if pa.types.is_boolean(columns[target][0].type) else labels, columns


def footers(tabular: Tabular, columns: list[Column]) -> int:
    if count := footer_rows(columns, tabular.decimal):
        note(f"{tabular.name}: skipped the last {counted(count, 'row')}, of sums or means")
    return count


def _is_cut_short(labels: Words) -> bool:
    """Whether the last row's label is the start of another, and no other row's."""
    last = labels.texts[labels.codes[-1]]
    return labels.counts[labels.codes[-1]] == 1 and sum(text.startswith(last) for text in labels.texts) > 1


def _role(reading: Reading) -> str:
    return "left out" if reading.values is None else "category" if isinstance(reading.values, Words) else "number"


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
