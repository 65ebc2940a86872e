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
from lutsmith.data.media import audio, decoding, sound
from lutsmith.data.names import (
    Span,
    check_two_classes,
    divided,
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
from lutsmith.model import Array, AudioFrontend, Frontend, ImageFrontend, SoundFrontend
from lutsmith.notes import listed

_FILES_A_BATCH = 1024
_Spans = dict[Any, list[Span]]


def reads_media(schema: Schema) -> bool:
    return isinstance(schema.frontend, ImageFrontend | AudioFrontend | SoundFrontend)


def is_media(file: File) -> bool:
    return file.suffix in _suffixes("images") + _suffixes("audio")


def media_count(files: Sequence[File]) -> int:
    """Of the commoner kind."""
    return max(len(_of_kind(files, kind)) for kind in ("images", "audio"))


def folder_dataset(files: Sequence[File], source: Path, options: Options, slides: bool) -> Dataset:
    """Sounds are read as PCM if the learner `slides`, unless float features are asked for."""
    kind = max(("images", "audio"), key=lambda kind: len(_of_kind(files, kind)))
    spans = {} if options.target else listed_labels(files)
    options.allow(f"a folder of {kind}", "target", "group", *_images().OPTIONS if kind == "images" else ["features"])
    train_files, test_files = divided(_usable(files, kind, source))
    frontend, description, decisions = _designed(train_files, kind, source, options, spans, slides)
    background = _background(frontend)
    spoken = _apart(train_files, background)[0] or train_files
    frontend = replace(frontend, target=options.target or usual_field(spoken), group=options.group)
    texts = _labels(train_files, source, frontend.target, spans, background)
    check_two_classes(texts, source, kind)
    distinct, codes = np.unique(texts, return_inverse=True)
    labels = training_labels(Words(codes, distinct.tolist()), str(source))
    labels = labels.astype(str) if background else labels  # as the background's is
    group_names = name_fields(spoken, options.group, "--group") if options.group else None

    train = read_files(train_files, frontend, options, labels, _groups(train_files, options.group, background))
    assert train.labels is not None
    classes = classes_of(train.labels, str(source), "put each class's files in one folder")
    decisions.insert(0, Decision(origin(frontend.target), "label", listed(classes, 4)))
    classes += (background,) if background and background not in classes else ()
    axes = "time,channel" if isinstance(frontend, SoundFrontend) else None
    schema, test = Schema(train.rows.shape[1:], classes, frontend, axes=axes), None
    if test_files:
        known = as_known(np.array(_labels(test_files, source, frontend.target, spans, background)), classes)
        test = read_files(test_files, frontend, options, known, _groups(test_files, options.group, background))
    if group_names is not None:
        decisions.append(Decision(origin(options.group), "group", listed(sorted(set(group_names)), 4)))
    return Dataset(train, test, schema, description, tuple(decisions))


def _designed(
    files: Sequence[File], kind: str, source: Path, options: Options, spans: _Spans, slides: bool
) -> tuple[Frontend, str, list[Decision]]:
    if kind == "images":
        return _images().design(files, options)
    if options.features == "statistics":
        raise LutsmithError("--features statistics is for sensor recordings; give words, spectrum, mfcc or logmel")
    if not slides or options.features in ("mfcc", "logmel"):
        return audio.design(files, options)
    spoken, noises = _apart(files, sound.BACKGROUND)
    texts = _labels(spoken, source, options.target or usual_field(spoken), spans) if spoken else []
    frontend, decisions = sound.design([*spoken, *noises], [*texts, *noises.values()], options.features)
    return frontend, sound.describe(frontend), decisions


def folder_parts(
    files: Sequence[File], source: Path, schema: Schema, options: Options, labelled: bool, training: bool
) -> Iterator[Part]:
    """The test folder's rows if there is one, and otherwise all. With `training`, those that this leaves."""
    frontend, spans = schema.frontend, {} if options.target else listed_labels(files)
    assert frontend is not None
    files = wanted_files(files, source, "images" if isinstance(frontend, ImageFrontend) else "audio", training)
    labels = groups = None
    if labelled and files:
        with suppress(LutsmithError):  # new files may be named in another way
            groups = _groups(files, frontend.group, _background(frontend))
        in_name = frontend.target if is_field(frontend.target) else None
        texts = _labels(files, source, options.target or in_name, spans, _background(frontend))
        labels = as_known(np.array(texts), schema.labels)
    for start in range(0, len(files), _FILES_A_BATCH):
        batch = slice(start, start + _FILES_A_BATCH)
        yield read_files(
            files[batch], frontend, options, *(None if of is None else of[batch] for of in (labels, groups))
        )


def wanted_files(files: Sequence[File], source: Path, kind: str, training: bool = False) -> Sequence[File]:
    return wanted_part(_usable(files, kind, source) if is_collection(source) else files, training)


def read_files(
    files: Sequence[File],
    frontend: Frontend,
    options: Options,
    labels: Array | None = None,
    groups: Array | None = None,
) -> Part:
    """`labels` and `groups` have one entry a file. Windows of one file always share a group."""
    if isinstance(frontend, SoundFrontend):
        parts = sound.read_parts(files, frontend, labels)
    elif isinstance(frontend, AudioFrontend):
        parts = audio.read_parts(files, frontend)
    else:
        parts = read_each(files, partial(_images().read, frontend, options=options))
    owners = np.repeat(np.arange(len(files)), list(map(len, parts)))
    if groups is None and len(owners) > len(set(owners.tolist())):
        groups = group_keys([str(file.path) for file in files])
    return replace(
        Part.join(parts),
        labels=None if labels is None else labels[owners],
        groups=None if groups is None else groups[owners],
        files=np.array([str(file.path) for file in files], object)[owners],
        takes=owners if isinstance(frontend, SoundFrontend) and not frontend.longest_clip else None,
    )


def _images() -> Any:
    """Pillow is slow to import."""
    return import_module("lutsmith.data.media.images")


def _suffixes(kind: str) -> tuple[str, ...]:
    return _images().SUFFIXES if kind == "images" else decoding.SUFFIXES


def _of_kind(files: Sequence[File], kind: str) -> list[File]:
    return [file for file in files if file.suffix in _suffixes(kind)]


def _usable(files: Sequence[File], kind: str, source: Path) -> list[File]:
    return usable(_of_kind(files, kind), files, kind, source)


def _background(frontend: Frontend) -> str | None:
    return frontend.unreported[0] if isinstance(frontend, SoundFrontend) and frontend.unreported else None


def _apart(files: Sequence[File], background: str | None) -> tuple[list[File], dict[File, str]]:
    """For a model of words, the files in a folder of background sounds, with its name, come second."""
    noises = {file: name for file in files for name in file.path.parts[:-1] if background and sound.is_background(name)}
    return [file for file in files if file not in noises], noises


def _groups(files: Sequence[File], field: str | None, background: str | None) -> Array | None:
    """A recording of background has no speaker."""
    if field is None:
        return None
    spoken, noises = _apart(files, background)
    names = dict(zip(spoken, name_fields(spoken, field, "--group"), strict=True))
    return group_keys([str(file.path) if file in noises else names[file] for file in files])


def _labels(
    files: Sequence[File], source: Path, field: str | None, spans: _Spans, background: str | None = None
) -> list[str]:
    is_flat = all(len(file.path.parts) == 1 for file in files)
    if background and is_flat and source.is_dir() and sound.is_background(source.name):
        return [background] * len(files)
    spoken, noises = _apart(files, background)
    if all(len(spans.get(file.path, ())) == 1 for file in spoken):
        texts = [spans[file.path][0].label for file in spoken]
    else:
        texts = file_labels(spoken, source, field)
    found = (dict(zip(spoken, texts, strict=True)) | noises).__getitem__
    return [background if background and sound.is_background(text) else text for text in map(found, files)]
