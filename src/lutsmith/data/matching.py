"""A table as rows for a model: its columns are found by name, or by position if there are no names."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from lutsmith.data.cells import listed, match, name_key, word_key
from lutsmith.data.columns import MISSING, Words, as_numbers, as_words
from lutsmith.data.labels import as_known
from lutsmith.data.parts import Options, Part, Schema, note
from lutsmith.data.tables import LABEL_NAMES, Table, numbered_names
from lutsmith.data.tabular import assembled, naming_column, no_rows
from lutsmith.errors import LutsmithError


def known_names(schema: Schema) -> tuple[str, ...]:
    return getattr(schema.frontend, "columns", ()) or (schema.names or ()) + schema.ignored


def table_parts(table: Table, schema: Schema, options: Options, labelled: bool) -> Iterator[Part]:
    """One part for each batch of the table."""
    matcher = _Matcher(table, schema, options.target, labelled)
    target = matcher.target() if labelled else None
    if extra := [table.names[at] for at in matcher.unknown() if at != target]:
        note(f"{table.name}: ignored {listed(extra)}, which the model was not trained with")
    text_columns = {matcher.inputs[column] for column in schema.categories}
    rows = unlabelled = 0
    for batch in table.batches(text_columns if target is None else text_columns | {target}):
        if not len(batch):
            continue
        part = Part(matcher.rows(batch, rows))
        rows += len(batch)
        if target is not None:
            with naming_column(table, target):
                words = as_words([batch.column(target)])
            present = np.flatnonzero(words.codes != MISSING)
            unlabelled += len(batch) - len(present)
            if not len(present):
                continue
            labels = as_known(np.array(words.texts), schema.labels, table.decimal)[words.codes[present]]
            part = Part(part.take(present).rows if len(present) < len(batch) else part.rows, labels)
        yield part
    if not rows:
        raise no_rows(table.name)
    if unlabelled == rows:
        raise LutsmithError(f"the column of labels in {table.name} is empty; use `lutsmith predict` for it")
    if unlabelled:
        note(f"left out {unlabelled:,} rows of {table.name} that have no label")


class _Matcher:
    def __init__(self, table: Table, schema: Schema, target: str | None, labelled: bool) -> None:
        self.table, self.schema, self.labelled = table, schema, labelled
        self.chosen = None if target is None else table.find(target, "--target")
        self.count = math.prod(schema.shape)
        self.columns: tuple[str, ...] = getattr(schema.frontend, "columns", ())
        self.target_name = schema.frontend and schema.frontend.target
        self.blanks = set(getattr(schema.frontend, "blanks", ()))
        self.units: dict[str, str] = getattr(schema.frontend, "units", {})
        self.reported: set[int] = set()
        had_no_header = bool(self.columns) and self.columns == numbered_names(len(self.columns))
        self.by_name = bool(table.header and schema.names and not had_no_header)
        # The table's columns under the names that the model knows, where it has any.
        self.names = table.names if self.by_name else self._names_by_position()
        self.inputs = self._inputs_by_name() if self.names else self._inputs_by_position()

    def target(self) -> int:
        if self.chosen is not None:
            return self.chosen
        if self.target_name and self.names and self.columns:
            [at] = match([self.target_name], self.names, name_key)
        else:
            spare = sorted(set(range(self.table.width)) - set(self.inputs))
            at = self.table.usual_target(spare) if spare else None
        if at is None:
            expected = f", such as {self.target_name!r}" if self.target_name else ""
            raise LutsmithError(
                f"{self.table.name} has no column of labels{expected}; name it with --target, "
                "or use `lutsmith predict` for data without labels"
            )
        return at

    def unknown(self) -> list[int]:
        """Columns that the training table did not have."""
        if not self.by_name:
            return []
        spare = sorted(set(range(self.table.width)) - set(self.inputs))
        places = match([self.names[at] for at in spare], known_names(self.schema), name_key)
        return [at for at, place in zip(spare, places, strict=True) if place is None]

    def rows(self, batch: pa.Table, rows_before: int) -> Any:
        values: list[Any] = []
        pieces = batch.columns
        for column, at in enumerate(self.inputs):
            if pieces[at].type == pa.float64() and column not in self.schema.categories:
                values.append(pieces[at].to_numpy())
                continue
            with naming_column(self.table, at):
                if column in self.schema.categories:
                    values.append(self._categories(column, as_words([pieces[at]])))
                else:
                    values.append(self._numbers(column, pieces[at], rows_before))
        return assembled(values, self.schema.names)

    def _numbers(self, column: int, piece: pa.ChunkedArray, rows_before: int) -> Any:
        unit = self.units.get(self.schema.names[column], "") if self.schema.names else ""
        values, strays = as_numbers([piece], self.table.decimal, unit)
        for word, row in strays.items():
            if word not in self.blanks:
                raise LutsmithError(
                    f"data row {rows_before + row + 1:,} has {listed([word])} where the model reads a number; "
                    "correct that cell or empty it"
                )
        return values

    def _categories(self, column: int, words: Words) -> Words:
        known = self.schema.categories[column]
        places = match(words.texts, known, word_key)
        unseen = [text for text, at in zip(words.texts, places, strict=True) if at is None]
        if unseen and column not in self.reported:
            self.reported.add(column)
            note(f"column {self.table.names[self.inputs[column]]!r} has {listed(unseen)}, new since training")
        return words.respelt([t if at is None else known[at] for t, at in zip(words.texts, places, strict=True)])

    def _names_by_position(self) -> tuple[str, ...]:
        if not self.columns:
            return ()
        unlabelled = tuple(name for name in self.columns if name != self.target_name)
        for names in (self.columns, unlabelled, self.schema.names or ()):
            if len(names) == self.table.width:
                return names
        raise self._wrong_width(f"the model was trained on {len(self.columns):,} and reads {self.count:,}")

    def _inputs_by_position(self) -> list[int]:
        columns = list(range(self.table.width))
        if len(columns) > self.count and self.table.header and not self.table.header[0]:
            del columns[0]  # a data frame's index
        if len(columns) == self.count + 1 and self.chosen in columns:
            columns.remove(self.chosen)
        elif len(columns) == self.count + 1:
            target = self.table.usual_target(columns)
            if self.labelled or name_key(self.table.names[target]) in LABEL_NAMES:
                columns.remove(target)
        if len(columns) != self.count:
            raise self._wrong_width(f"the model reads {self.count:,}")
        return columns

    def _wrong_width(self, expected: str) -> LutsmithError:
        remedy = "add a header so that they match by name" if self.schema.names else "give those alone"
        remedy = "give the same columns" if self.table.header and self.schema.names else remedy
        return LutsmithError(f"{self.table.name} has {self.table.width:,} columns, but {expected}; {remedy}")

    def _inputs_by_name(self) -> list[int]:
        wanted = self.schema.names or ()
        places = match(wanted, self.names, name_key)
        if len(set(places)) < len(places):  # a column serves only the name that it spells exactly
            places = [
                at if at is not None and self.names[at] == n else None for n, at in zip(wanted, places, strict=True)
            ]
        if missing := [name for name, at in zip(wanted, places, strict=True) if at is None]:
            raise LutsmithError(
                f"{self.table.name} lacks {listed(missing)}, which the model reads; it has {listed(self.names, 12)}"
            )
        inputs = [at for at in places if at is not None]
        if self.by_name and (header := self.table.header):
            read = {header[at] for at in inputs}
            known = set(known_names(self.schema))
            for given, name in zip(header, self.names, strict=True):
                if given and given != name and given in read and name not in known:
                    raise LutsmithError(f"{self.table.name} has column {given!r} twice; remove one")
        return inputs
