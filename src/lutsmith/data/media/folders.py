"""Folders of pictures or sounds, labelled by the folder that each is in, by its name, or by a label file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lutsmith.columns.arrow import Words
from lutsmith.data.labels import as_known, classes_of, training_labels
from lutsmith.data.names import (
    Span,
    check_two_classes,
    divided,
    file_groups,
    file_labels,
    is_field,
    listed_labels,
    name_fields,
    origin,
    usable,
    usual_field,
    wanted_part,
)
from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema, group_keys
from lutsmith.data.sources import File, is_collection, read_each
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, AudioFrontend, Frontend, ImageFrontend
from lutsmith.notes import listed

# Each is a module with SUFFIXES, OPTIONS, `design` and `read`.
_MEDIA = {ImageFrontend: "images", AudioFrontend: "audio"}
_FILES_A_BATCH = 1024


def reads_media(schema: Schema) -> bool:
    return type(schema.frontend) in _MEDIA


def is_media(file: File) -> bool:
    return file.suffix in _medium("images").SUFFIXES + _medium("audio").SUFFIXES


def media_count(files: Sequence[File]) -> int:
    """Of the commoner kind."""
    return max(len(_of_kind(files, kind)) for kind in _MEDIA.values())


def folder_dataset(files: Sequence[File], source: Path, options: Options) -> Dataset:
    kind = max(_MEDIA.values(), key=lambda kind: len(_of_kind(files, kind)))
    medium, spans = _medium(kind), listed_labels(files)
    options.allow(f"a folder of {kind}", "target", "group", *medium.OPTIONS)
    train_files, test_files = divided(_usable(files, kind, source))
    target = options.target or usual_field(train_files)
    texts = _labels(train_files, source, target, {} if options.target else spans)
    check_two_classes(texts, source, kind)
    distinct, codes = np.unique(texts, return_inverse=True)
    labels = training_labels(Words(codes, distinct.tolist()), str(source))
    group_names = name_fields(train_files, options.group, "--group") if options.group else None

    frontend, description, decisions = medium.design(train_files, options)
    frontend = replace(frontend, target=target, group=options.group)
    train = read_files(train_files, frontend, options, labels, file_groups(train_files, options.group))
    assert train.labels is not None
    classes = classes_of(train.labels, str(source), "put each class's files in one folder")
    schema, test = Schema(train.rows.shape[1:], classes, frontend), None
    if test_files:
        known = as_known(np.array(_labels(test_files, source, target, {} if options.target else spans)), classes)
        test = read_files(test_files, frontend, options, known, file_groups(test_files, options.group))
    decisions.append(Decision(origin(target), "label", listed(classes, 4)))
    if group_names is not None:
        decisions.append(Decision(origin(options.group), "group", listed(sorted(set(group_names)), 4)))
    return Dataset(train, test, schema, description, tuple(decisions))


def folder_parts(
    files: Sequence[File], source: Path, schema: Schema, options: Options, labelled: bool, training: bool
) -> Iterator[Part]:
    """The test folder's rows if there is one, and otherwise all. With `training`, those that this leaves."""
    frontend, spans = schema.frontend, {} if options.target else listed_labels(files)
    assert frontend is not None
    files = wanted_part(_usable(files, _MEDIA[type(frontend)], source) if is_collection(source) else files, training)
    labels = groups = None
    if labelled and files:
        with suppress(LutsmithError):  # new files may be named in another way
            groups = file_groups(files, frontend.group)
        in_name = frontend.target if is_field(frontend.target) else None
        labels = as_known(np.array(_labels(files, source, options.target or in_name, spans)), schema.labels)
    for start in range(0, len(files), _FILES_A_BATCH):
        batch = slice(start, start + _FILES_A_BATCH)
        yield read_files(
            files[batch], frontend, options, *(None if of is None else of[batch] for of in (labels, groups))
        )


def read_files(
    files: Sequence[File],
    frontend: Frontend,
    options: Options,
    labels: Array | None = None,
    groups: Array | None = None,
) -> Part:
    """`labels` and `groups` have one entry a file. Windows of one file always share a group."""
    parts = read_each(files, partial(_medium(_MEDIA[type(frontend)]).read, frontend, options=options))
    owners = np.repeat(np.arange(len(files)), list(map(len, parts)))
    if groups is None and len(owners) > len(set(owners.tolist())):
        groups = group_keys([str(file.path) for file in files])
    return replace(
        Part.join(parts),
        labels=None if labels is None else labels[owners],
        groups=None if groups is None else groups[owners],
        files=np.array([str(file.path) for file in files], object)[owners],
    )


def _medium(kind: str) -> Any:
    return import_module(f"lutsmith.data.media.{kind}")


def _of_kind(files: Sequence[File], kind: str) -> list[File]:
    return [file for file in files if file.suffix in _medium(kind).SUFFIXES]


def _usable(files: Sequence[File], kind: str, source: Path) -> list[File]:
    return usable(_of_kind(files, kind), files, kind, source)


def _labels(files: Sequence[File], source: Path, field: str | None, spans: dict[Any, list[Span]]) -> list[str]:
    if all(len(spans.get(file.path, ())) == 1 for file in files):
        return [spans[file.path][0].label for file in files]
    return file_labels(files, source, field)
