"""Tabular data as rows for a model: its columns are found by name, or by position if there are no names."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from lutsmith.columns.arrow import MISSING, Words, known_numbers, known_words, naming_column
from lutsmith.columns.cells import find_columns, match, name_key
from lutsmith.data.labels import as_known
from lutsmith.data.parts import Options, Part, Schema
from lutsmith.data.tabular.formats import LABEL_NAMES, Tabular, numbered_names
from lutsmith.data.tabular.training import assembled, footers, groups_in, no_rows
from lutsmith.errors import LutsmithError
from lutsmith.notes import listed, note


def known_names(schema: Schema) -> tuple[str, ...]:
    return getattr(schema.frontend, "columns", ()) or (schema.names or ()) + schema.ignored


def tabular_parts(tabular: Tabular, schema: Schema, options: Options, labelled: bool) -> Iterator[Part]:
    """One part for each batch of the data."""
    matcher = _Matcher(tabular, schema, options.target, labelled)
    target = matcher.target() if labelled else None
    if extra := [tabular.names[at] for at in matcher.unknown() if at != target]:
        note(f"{tabular.name}: ignored {listed(extra)}, which the model was not trained with")
    group = matcher.group() if labelled else None
    text_columns = {matcher.inputs[column] for column in schema.categories}
    rows = unlabelled = 0
    for batch in _without_footers(tabular, tabular.batches(text_columns | {target, group} - {None})):  # type: ignore[arg-type]
        part = Part(matcher.rows(batch, rows), groups=None if group is None else groups_in([batch.column(group)]))
        rows += len(batch)
        if target is not None:
            with naming_column(tabular.names[target], tabular.name):
                words = known_words([batch.column(target)], list(map(str, schema.labels)))
            present = np.flatnonzero(words.codes != MISSING)
            unlabelled += len(batch) - len(present)
            if not len(present):
                continue
            labels = as_known(np.array(words.texts), schema.labels, tabular.decimal)[words.codes[present]]
            part = replace(part.take(present) if len(present) < len(batch) else part, labels=labels)
        yield part
    if not rows:
        raise no_rows(tabular.name)
    if unlabelled == rows:
        raise LutsmithError(f"the column of labels in {tabular.name} is empty; use `lutsmith predict` for it")
    if unlabelled:
        note(f"left out {unlabelled:,} rows of {tabular.name} that have no label")


def _without_footers(tabular: Tabular, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Footers are looked for in data of one batch, as a spreadsheet is."""
    first = list(islice(batches := filter(len, batches), 2))
    if len(first) == 1:
        first[0] = first[0][
            : len(first[0]) - footers(tabular, [[column] for column in first[0].columns[: tabular.width]])
        ]
    yield from first
    yield from batches


class _Matcher:
    def __init__(self, tabular: Tabular, schema: Schema, target: str | None, labelled: bool) -> None:
        self.tabular, self.schema, self.labelled = tabular, schema, labelled
        self.chosen = None if target is None else tabular.find(target, "--target")
        self.count = math.prod(schema.shape)
        self.columns: tuple[str, ...] = getattr(schema.frontend, "columns", ())
        self.target_name = schema.frontend and schema.frontend.target
        self.missing_words = set(schema.missing_words)
        self.reported: set[int] = set()
        had_no_header = bool(self.columns) and self.columns == numbered_names(len(self.columns))
        self.by_name = bool(tabular.header and schema.names and not had_no_header)
        # The data's columns under the names that the model knows, where it has any.
        self.names = tabular.names if self.by_name else self._names_by_position()
        self.inputs = self._inputs_by_name() if self.names else self._inputs_by_position()

    def target(self) -> int:
        if self.chosen is not None:
            return self.chosen
        if self.target_name and self.names and self.columns:
            [at] = match([self.target_name], self.names, name_key)
        else:
            spare = sorted(set(range(self.tabular.width)) - set(self.inputs))
            at = self.tabular.usual_target(spare) if spare else None
        if at is None:
            expected = f", such as {self.target_name!r}" if self.target_name else ""
            raise LutsmithError(
                f"{self.tabular.name} has no column of labels{expected}; name it with --target, "
                "or use `lutsmith predict` for data without labels"
            )
        return at

    def group(self) -> int | None:
        name = self.schema.frontend and self.schema.frontend.group
        return match([name], self.names, name_key)[0] if name else None

    def unknown(self) -> list[int]:
        """Columns that the training data did not have."""
        if not self.by_name:
            return []
        spare = sorted(set(range(self.tabular.width)) - set(self.inputs))
        places = match([self.names[at] for at in spare], known_names(self.schema), name_key)
        return [at for at, place in zip(spare, places, strict=True) if place is None]

    def rows(self, batch: pa.Table, rows_before: int) -> Any:
        values: list[Any] = []
        pieces = batch.columns
        for column, at in enumerate(self.inputs):
            if pieces[at].type == pa.float64() and column not in self.schema.categories:
                values.append(pieces[at].to_numpy())
                continue
            with naming_column(self.tabular.names[at], self.tabular.name):
                if column in self.schema.categories:
                    values.append(self._categories(column, pieces[at]))
                else:
                    text = self.tabular.decimal, self.schema.units.get(column, ""), self.missing_words
                    values.append(known_numbers([pieces[at]], *text, rows_before))
        return assembled(values, self.schema.names)

    def _categories(self, column: int, piece: pa.ChunkedArray) -> Words:
        words = known_words([piece], known := self.schema.categories[column])
        if column not in self.reported and (unseen := sorted(set(words.texts) - set(known))):
            self.reported.add(column)
            note(f"column {self.tabular.names[self.inputs[column]]!r} has {listed(unseen)}, new since training")
        return words

    def _names_by_position(self) -> tuple[str, ...]:
        if not self.columns:
            return ()
        unlabelled = tuple(name for name in self.columns if name != self.target_name)
        for names in (self.columns, unlabelled, self.schema.names or ()):
            if len(names) == self.tabular.width:
                return names
        raise self._wrong_width(f"the model was trained on {len(self.columns):,} and reads {self.count:,}")

    def _inputs_by_position(self) -> list[int]:
        columns = list(range(self.tabular.width))
        if len(columns) > self.count and self.tabular.header and not self.tabular.header[0]:
            del columns[0]  # a data frame's index
        if len(columns) == self.count + 1 and self.chosen in columns:
            columns.remove(self.chosen)
        elif len(columns) == self.count + 1:
            target = self.tabular.usual_target(columns)
            if self.labelled or name_key(self.tabular.names[target]) in LABEL_NAMES:
                columns.remove(target)
        if len(columns) != self.count:
            raise self._wrong_width(f"the model reads {self.count:,}")
        return columns

    def _wrong_width(self, expected: str) -> LutsmithError:
        remedy = "add a header so that they match by name" if self.schema.names else "give those alone"
        remedy = "give the same columns" if self.tabular.header and self.schema.names else remedy
        return LutsmithError(f"{self.tabular.name} has {self.tabular.width:,} columns, but {expected}; {remedy}")

    def _inputs_by_name(self) -> list[int]:
        inputs = find_columns(self.schema.names or (), self.names, self.tabular.name)
        if self.by_name and (header := self.tabular.header):
            read = {header[at] for at in inputs}
            known = set(known_names(self.schema))
            for given, name in zip(header, self.names, strict=True):
                if given and given != name and given in read and name not in known:
                    raise LutsmithError(f"{self.tabular.name} has column {given!r} twice; remove one")
        return inputs
