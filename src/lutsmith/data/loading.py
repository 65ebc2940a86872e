"""From whatever the user calls their data to the reader for it."""

import difflib
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lutsmith.columns.frames import as_rows, is_frame
from lutsmith.data.arrays import Arrays, array_dataset, array_part, holds_arrays
from lutsmith.data.datasets.downloads import FOLDERS
from lutsmith.data.drift import watched
from lutsmith.data.labels import UnknownLabels
from lutsmith.data.media.folders import folder_dataset, folder_parts, is_media, media_count, reads_media
from lutsmith.data.media.streams import joined_sounds
from lutsmith.data.names import divided, wanted_part
from lutsmith.data.parts import Dataset, Options, Part, Schema, numbers_in
from lutsmith.data.recordings.dataset import recordings_dataset
from lutsmith.data.recordings.files import tabular_files
from lutsmith.data.recordings.formats import SUFFIXES as RECORDING_SUFFIXES
from lutsmith.data.recordings.reading import Source, recording_parts
from lutsmith.data.recordings.rows import rows_table
from lutsmith.data.recordings.windows import point_out_short, short_takes
from lutsmith.data.scientific import series_arrays
from lutsmith.data.sources import File, files_in, is_collection, is_pipe
from lutsmith.data.tabular import formats
from lutsmith.data.tabular.matching import known_names, tabular_parts
from lutsmith.data.tabular.training import tabular_dataset
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, ImageFrontend, RecordingFrontend, SoundFrontend
from lutsmith.model.axes import axes_of
from lutsmith.notes import counted, note
from lutsmith.runtime.model import Model
from lutsmith.runtime.windows import as_numbers, stacked
from lutsmith.splits.groups import find_groups

_DEFAULTS = Options()


def load_dataset(data: Any, options: Options = _DEFAULTS, test: Any = None) -> Dataset:
    """Training data from a file, a folder, an archive, a data set's name, a data frame or a pair of rows and labels.

    The test part is `test` if that is given, or else the data's own, or else `None`.
    """
    return completed(read_dataset(data, options, test), options, test)


def read_dataset(data: Any, options: Options, test: Any, slides: bool = False) -> Dataset:
    """The first half of `load_dataset`, after which recordings may be cut anew. `slides` is true of the learner."""
    if isinstance(test, str | os.PathLike):
        _is_name(test)  # a mistyped path should not wait for the training data to be read
    return _training_data(_held(data, options.axes), options, slides)


def completed(dataset: Dataset, options: Options, test: Any) -> Dataset:
    """With its test part and its groups."""
    if test is not None:
        parts = _parts(dataset.schema, _held(test, options.axes), options.of_text, labelled=True)
        dataset = replace(dataset, test=Part.join(list(parts)), is_published=False)
    if dataset.recordings is not None and isinstance(frontend := dataset.schema.frontend, RecordingFrontend):
        point_out_short(short_takes([*dataset.recordings[0], *dataset.recordings[1]], frontend), frontend.length)
    if dataset.test is not None and dataset.test.labels is not None:
        unknown = UnknownLabels(dataset.schema.labels)
        unknown.indices(dataset.test.labels)
        unknown.check("the test data")
    return dataset if dataset.is_published else with_groups(dataset)


def stream_rows(model: Model, data: Any, options: Options = _DEFAULTS, *, labelled: bool = False) -> Iterator[Part]:
    """Raw rows for a model, in batches of bounded size: the data's test part if it has one, or else all."""
    return watched(model, _parts(Schema.of(model), _held(data), options, labelled))


def read_rows(
    model: Model, data: Any, options: Options = _DEFAULTS, *, labelled: bool = False, limit: int | None = None
) -> Part:
    """What `stream_rows` gives, in one piece, and no more than `limit` rows of it."""
    parts, rows = [], 0
    with closing(stream_rows(model, data, options, labelled=labelled)) as stream:  # type: ignore[type-var]
        for part in stream:
            parts.append(part if limit is None else part.take(slice(limit - rows)))
            rows += len(parts[-1])
            if rows == limit:
                break
    return Part.join(parts)


def read_training_rows(model: Model, data: Any, options: Options = _DEFAULTS) -> Part | None:
    """Labelled rows for a model from the training part, if the data has both that and a test part."""
    parts = list(_parts(Schema.of(model), _held(data), options, labelled=True, training=True))
    return Part.join(parts) if parts else None


def read_recordings(model: Model, data: Any, options: Options = _DEFAULTS, *, limit: int) -> list[Array]:
    """For a model of a signal: up to about `limit` time steps, take by take, with their gaps."""
    if not isinstance(model.frontend, RecordingFrontend) or _is_name(data) or holds_arrays(Path(data)):
        return []
    if isinstance(model.frontend, SoundFrontend):
        return joined_sounds(model.frontend, Path(data), limit)
    recordings: list[Array] = []
    with files_in(Path(data)) as files:
        if len(files) == 1 and series_arrays(files[0]):
            return []
        source = Source.at(Path(data), files)
        for takes in source.batches(source.files, model.frontend, options, None, labelled=False):
            for take in takes:
                if limit <= 0:
                    return recordings
                recordings.append(take.readings[:limit])
                limit -= len(take.readings)
    return recordings


def with_groups(dataset: Dataset) -> Dataset:
    """With every training row that belongs with others in their group."""
    train, test, frontend = dataset.train, dataset.test, dataset.schema.frontend
    assert train.labels is not None
    if frontend and frontend.group and train.groups is not None and test is not None and test.groups is not None:
        shared = len(np.intersect1d(train.groups, test.groups))
        if shared:
            note(f"the training and the test data share {counted(shared, 'group')}, which flatters the score")
    groups, _, remarks = find_groups(numbers_in(train.rows, dataset.schema), train.labels, train.groups)
    for remark in remarks:
        note(remark)
    return replace(dataset, train=replace(train, groups=groups))


def _held(data: Any, axes: str | None = None) -> Any:
    """Data that is in memory, as a data frame or as arrays by name. Anything else is a path, or nothing."""
    if data is None or isinstance(data, str | os.PathLike):
        return data
    if isinstance(data, tuple) and len(data) == 2:
        rows: Any = data[0]
        labels = np.asarray(data[1])
        is_signal = "time" in axes_of(axes)
        rows = as_numbers(as_rows(stacked(rows, -(axes == "channel,time")))) if is_signal else as_rows(rows)
        if not is_frame(rows):
            is_text = labels.dtype == object and all(isinstance(label, str) for label in labels.flat)
            return {"x": np.asarray(rows), "y": labels.astype(str) if is_text else labels}
        if len(rows) != len(labels) or "label" in rows:
            raise LutsmithError("give one label for each row, and no column called 'label' among the rows")
        return rows.rename(columns=str).assign(label=labels)
    if not is_frame(data := as_rows(data)):
        raise LutsmithError(f"cannot read a {type(data).__name__}; give a path, a data frame, or (rows, labels)")
    return data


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
    from lutsmith.data.datasets.named import load_named

    return replace(load_named(str(name).lower()), is_published=True)


def _is_signal(options: Options) -> bool:
    """Whether the options say that tabular data is a recording."""
    return bool(
        (options.window or 0) > 1
        or options.hop
        or options.rate
        or options.axes
        or options.features in ("statistics", "spectrum")
    )


def _training_data(data: Any, given: Options, slides: bool) -> Dataset:
    # But for sound, a spectrum is the learner's business.
    options, is_signal = replace(given, features=None) if given.features == "spectrum" else given, _is_signal(given)
    if is_frame(data):
        if is_signal:
            return recordings_dataset(Source.of_frame(data), options, slides)
        return tabular_dataset(formats.frame_tabular(data), options)
    if isinstance(data, dict):
        return array_dataset(data, "the data", options, slides)
    if _is_name(data):
        options.allow("a named data set")
        return _named(data)
    path = Path(data)
    if holds_arrays(path):
        return array_dataset(Arrays(path), str(path), options, slides)
    if formats.holds_parquet_parts(path):
        return tabular_dataset(formats.parquet_parts(path), options)
    with _contents(path) as (files, tabular):
        if tabular is not None and (found := series_arrays(tabular)):
            return array_dataset(found[0], tabular.name, replace(options, axes=found[1] or options.axes), slides)
        if tabular is not None and not is_signal:
            return tabular_dataset(formats.open_tabular(tabular, options), replace(options, window=None))
        if media_count(files) >= max(1, sum(file.suffix in formats.SUFFIXES for file in files)):
            return folder_dataset(files, path, given, slides)
        source = Source.at(path, files)
        return _rows_dataset(source, options) if options.window == 1 else recordings_dataset(source, options, slides)


def _rows_dataset(source: Source, options: Options) -> Dataset:
    train_files, test_files = divided(source.files)
    table = rows_table(source, train_files, options)
    dataset = tabular_dataset(table, replace(options, window=None, target=table.names[-1]))
    if not test_files:
        return dataset
    parts = tabular_parts(rows_table(source, test_files, options), dataset.schema, _DEFAULTS, labelled=True)
    return replace(dataset, test=Part.join(list(parts)))


def _parts(schema: Schema, data: Any, options: Options, labelled: bool, training: bool = False) -> Iterator[Part]:
    if is_frame(data) and isinstance(schema.frontend, RecordingFrontend) and schema.frontend.columns:
        yield from recording_parts(Source.of_frame(data), schema, options, labelled, training)
    elif is_frame(data):
        yield from () if training else tabular_parts(formats.frame_tabular(data), schema, options, labelled)
    elif isinstance(data, dict):
        yield from () if training else array_part(data, "the data", schema, options, labelled).in_batches()
    elif _is_name(data):
        dataset = _named(data)
        part: Any = dataset.train if training else dataset.test
        yield from array_part({"x": part.rows, "y": part.labels}, str(data), schema, _DEFAULTS, labelled).in_batches()
    elif formats.holds_parquet_parts(Path(data)) and not isinstance(schema.frontend, RecordingFrontend):
        yield from () if training else tabular_parts(formats.parquet_parts(Path(data)), schema, options, labelled)
    elif holds_arrays(Path(data)):
        arrays = Arrays(Path(data))
        if training and not (("x_train" in arrays or "x" in arrays) and "x_test" in arrays):
            return
        part = array_part(arrays, str(data), schema, options, labelled, training)
        yield from [part] if training else part.in_batches()
    elif not (training and is_pipe(Path(data))):
        yield from _file_parts(schema, Path(data), options, labelled, training)


def _file_parts(schema: Schema, path: Path, options: Options, labelled: bool, training: bool) -> Iterator[Part]:
    with _contents(path) as (files, file):
        if file is None and schema.frontend is None and schema.picture and schema.picture[2] in (1, 3):
            height, width, channels = schema.picture  # a model of pictures, trained from Python
            schema = replace(schema, frontend=ImageFrontend(height=height, width=width, colour=channels == 3))
        if file is not None and (found := series_arrays(file)):
            arrays = _turned(found[0], found[1], schema)
            yield from () if training else array_part(arrays, file.name, schema, options, labelled).in_batches()
        elif reads_media(schema) and file is None:
            yield from folder_parts(files, path, schema, options, labelled, training)
        elif isinstance(schema.frontend, SoundFrontend):
            raise LutsmithError(f"the model reads sound, and {path} holds none; give WAV files, or an array of PCM")
        # Tabular data is a recording to a model of windows, and rows of values to any other.
        elif isinstance(schema.frontend, RecordingFrontend):
            yield from recording_parts(Source.at(path, files), schema, options, labelled, training)
        elif file is None and not (schema.names and tabular_files(files)):
            raise LutsmithError(f"the model reads tabular data or an array, and {path} is neither; give one")
        elif file is None:
            if wanted := wanted_part((source := Source.at(path, files)).files, training):
                yield from tabular_parts(rows_table(source, wanted, options, labelled), schema, _DEFAULTS, labelled)
        elif not training:
            tabular = formats.open_tabular(file, options, known_names(schema), schema.frontend, empty_rows=not labelled)
            for remark in tabular.remarks:
                note(remark)
            yield from tabular_parts(tabular, schema, options, labelled)


def _turned(arrays: dict[str, Array], axes: str | None, schema: Schema) -> dict[str, Array]:
    """With the axes in the order that a model of a signal was trained with."""
    return arrays | {"x": arrays["x"].swapaxes(1, 2)} if axes and schema.axes == "time,channel" else arrays


@contextmanager
def _contents(path: Path) -> Iterator[tuple[list[File], File | None]]:
    """The files at a path and, if they amount to one file of tabular data, that file."""
    with files_in(path) as files:
        found = tabular_files(files) if is_collection(path) else files
        recorded = sum(file.suffix in RECORDING_SUFFIXES for file in files)
        is_one_file = len(found) == 1 and recorded <= 3 and not any(map(is_media, files))
        yield files, found[0] if is_one_file else None
