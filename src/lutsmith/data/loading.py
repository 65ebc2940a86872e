"""From whatever the user calls their data to the reader for it."""

import difflib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lutsmith.data import tables
from lutsmith.data.arrays import Arrays, array_dataset, array_part, holds_arrays, in_batches
from lutsmith.data.downloads import FOLDERS
from lutsmith.data.folders import folder_dataset, folder_parts, is_media, reads_files
from lutsmith.data.labels import UnknownLabels
from lutsmith.data.matching import known_names, table_parts
from lutsmith.data.parts import Dataset, Options, Part, Schema, note
from lutsmith.data.sources import File, files_in, is_collection, is_pipe
from lutsmith.data.tabular import table_dataset
from lutsmith.errors import LutsmithError
from lutsmith.model.convert import is_frame
from lutsmith.model.core import Model
from lutsmith.model.frontend import ImageFrontend, WindowFrontend

_DEFAULTS = Options()


def load_dataset(data: Any, options: Options = _DEFAULTS, test: Any = None) -> Dataset:
    """Training data from a file, a folder, an archive, a data set's name or a data frame.

    The test part is `test` if that is given, or else the data's own, or else `None`.
    """
    if test is not None and not is_frame(test):
        _is_name(test)  # a mistyped path should not wait for the training data to be read
    dataset = _training_data(data, options)
    if test is not None:
        like_training = Options(header=options.header, decimal=options.decimal)
        dataset = replace(dataset, test=Part.join(list(_parts(dataset.schema, test, like_training, True))))
    if dataset.test is not None and dataset.test.labels is not None:
        unknown = UnknownLabels(dataset.schema.labels)
        unknown.indices(dataset.test.labels)
        unknown.check("the test data")
    return dataset


def stream_rows(model: Model, data: Any, options: Options = _DEFAULTS, *, labelled: bool = False) -> Iterator[Part]:
    """Raw rows for a model, in batches of bounded size: the data's test part if it has one, or else all."""
    return _parts(Schema.of(model), data, options, labelled)


def read_rows(
    model: Model, data: Any, options: Options = _DEFAULTS, *, labelled: bool = False, limit: int | None = None
) -> Part:
    """What `stream_rows` gives, in one piece, and no more than `limit` rows of it."""
    parts, rows = [], 0
    with closing(_parts(Schema.of(model), data, options, labelled)) as stream:  # type: ignore[type-var]
        for part in stream:
            parts.append(part if limit is None else part.take(slice(limit - rows)))
            rows += len(parts[-1])
            if rows == limit:
                break
    return Part.join(parts)


def read_training_rows(model: Model, data: Any, options: Options = _DEFAULTS) -> Part | None:
    """Labelled rows for a model from the training part, if the data has both that and a test part."""
    parts = list(_parts(Schema.of(model), data, options, labelled=True, training=True))
    return Part.join(parts) if parts else None


def _is_name(data: Any) -> bool:
    """Whether `data` names a public data set. A path that exists wins."""
    path = Path(data)
    if path.is_file() or path.is_dir() or is_pipe(path):
        return False
    if str(data).lower() in FOLDERS:
        return True
    if path.exists():
        raise LutsmithError(f"{data} is not an ordinary file; save the data to one first")
    beside = [str(other) for other in path.parent.glob("*")]
    close = difflib.get_close_matches(str(data), [*FOLDERS, *beside[:1000]], 1, 0.8)
    hint = f"did you mean {close[0]}?" if close else f"check the path, or use one of {', '.join(FOLDERS)}"
    raise LutsmithError(f"there is no file, folder or data set called {data}; {hint}")


def _named(name: Any) -> Dataset:
    from lutsmith.data.named import load_named

    return load_named(str(name).lower())


def _training_data(data: Any, options: Options) -> Dataset:
    if is_frame(data):
        return table_dataset(tables.frame_table(data), options)
    if _is_name(data):
        options.allow("a named data set")
        return _named(data)
    path = Path(data)
    if holds_arrays(path):
        return array_dataset(Arrays(path), str(path), options)
    if tables.holds_parquet_parts(path):
        return table_dataset(tables.parquet_parts(path), options)
    with _contents(path) as (files, table):
        if table is not None:
            return table_dataset(tables.open_table(table, options), options)
        return folder_dataset(files, path, options)


def _parts(schema: Schema, data: Any, options: Options, labelled: bool, training: bool = False) -> Iterator[Part]:
    if is_frame(data):
        yield from () if training else table_parts(tables.frame_table(data), schema, options, labelled)
    elif _is_name(data):
        dataset = _named(data)
        part: Any = dataset.train if training else dataset.test
        yield from in_batches(array_part({"x": part.rows, "y": part.labels}, str(data), schema, _DEFAULTS, labelled))
    elif tables.holds_parquet_parts(Path(data)) and not isinstance(schema.frontend, WindowFrontend):
        yield from () if training else table_parts(tables.parquet_parts(Path(data)), schema, options, labelled)
    elif holds_arrays(Path(data)):
        arrays = Arrays(Path(data))
        if training and not (("x_train" in arrays or "x" in arrays) and "x_test" in arrays):
            return
        part = array_part(arrays, str(data), schema, options, labelled, training)
        yield from [part] if training else in_batches(part)
    elif not (training and is_pipe(Path(data))):
        yield from _file_parts(schema, Path(data), options, labelled, training)


def _file_parts(schema: Schema, path: Path, options: Options, labelled: bool, training: bool) -> Iterator[Part]:
    with _contents(path) as (files, file):
        if file is None and schema.frontend is None and schema.shape[2:] in ((), (1,), (3,)) and schema.shape[1:]:
            height, width, *channels = schema.shape  # a model of pictures, trained from Python
            schema = replace(schema, frontend=ImageFrontend(height=height, width=width, colour=channels == [3]))
        # A table is a recording to a model of windows, and rows of values to any other.
        if reads_files(schema) and (file is None or isinstance(schema.frontend, WindowFrontend)):
            yield from folder_parts(files, path, schema, options, labelled, training)
        elif file is None:
            raise LutsmithError(f"the model reads rows of a table or an array, and {path} is not one; give one")
        elif not training:
            table = tables.open_table(file, options, known_names(schema))
            for remark in table.remarks:
                note(remark)
            yield from table_parts(table, schema, options, labelled)


@contextmanager
def _contents(path: Path) -> Iterator[tuple[list[File], File | None]]:
    """The files at a path and, if they amount to one table, that table."""
    with files_in(path) as files:
        found = [file for file in files if file.suffix in tables.SUFFIXES] if is_collection(path) else files
        is_one_table = len(found) == 1 and not any(map(is_media, files))
        yield files, found[0] if is_one_table else None
