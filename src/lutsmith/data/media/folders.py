"""Folders of pictures, sounds or recordings, labelled by the folder that each is in or by its name."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from lutsmith.columns.arrow import Words
from lutsmith.columns.cells import tidy
from lutsmith.data.labels import as_known, classes_of, training_labels
from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema, group_keys
from lutsmith.data.sources import File, is_collection, read_each, reading, spread
from lutsmith.data.tabular import formats
from lutsmith.data.tabular.roles import name_words
from lutsmith.errors import LutsmithError
from lutsmith.model import (
    Array,
    AudioFrontend,
    Frontend,
    ImageFrontend,
    RecordingFrontend,
    SignalFrontend,
    WindowFrontend,
)
from lutsmith.notes import counted, listed, note

# Each is a module with SUFFIXES, OPTIONS, `design` and `read`.
_MEDIA = {ImageFrontend: "images", AudioFrontend: "audio", WindowFrontend: "recordings", SignalFrontend: "recordings"}
_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation", "dev")  # the first that exists is the test part
_FILES_A_BATCH = 1024
_PART_WORDS = {"", "set", "data", "dataset", "split", "part", "files", "images", "img", "imgs", "seg"}


def reads_files(schema: Schema) -> bool:
    """Whether the model's rows are made from whole files."""
    return type(schema.frontend) in _MEDIA


def is_media(file: File) -> bool:
    return file.suffix in _medium("images").SUFFIXES + _medium("audio").SUFFIXES


def tabular_files(files: Sequence[File]) -> list[File]:
    """Files of tabular data, and plain text beside them that is no note or README, since it is mostly numbers."""
    typed = [file for file in files if file.suffix in formats.SUFFIXES]
    logs = {file.path for file in files if typed and file.suffix in formats.PLAIN_SUFFIXES and _is_numbers(file)}
    return [file for file in files if file.suffix in formats.SUFFIXES or file.path in logs]


def recorded_readings(
    files: Sequence[File], source: Path, frontend: RecordingFrontend, options: Options, limit: int
) -> list[Array]:
    recordings: list[Array] = []
    for file in spread(_usable(files, "recordings", source) if is_collection(source) else files, _FILES_A_BATCH):
        if (room := limit - sum(map(len, recordings))) > 0:
            recordings.append(_medium("recordings").readings(frontend, file, options)[:room])
    return recordings


def folder_dataset(files: Sequence[File], source: Path, options: Options, slides: bool = False) -> Dataset:
    """If the learner `slides`, a recording's rows are windows of readings, and not their statistics."""
    kind = max(_MEDIA.values(), key=lambda kind: len(_of_kind(files, kind, plain_text=False)))
    kind = kind if _of_kind(files, kind, plain_text=False) else "recordings"
    medium = _medium(kind)
    options.allow(f"a folder of {kind}", "target", "group", *medium.OPTIONS)
    train_files, test_files = _divided(_usable(files, kind, source))
    texts = _labels(train_files, source, options.target)
    if len(set(texts)) == 1:
        raise LutsmithError(
            f"{source} needs a folder for each class, but all its {kind} are in {texts[0]!r}; if names such "
            "as 7_anna_12 hold the label, give its place in them, as in --target 1"
            + ("; if these have a column of labels, give one of them" if kind == "recordings" else "")
        )
    distinct, codes = np.unique(texts, return_inverse=True)
    labels = training_labels(Words(codes, distinct.tolist()), str(source))
    group_names = _fields(train_files, options.group, "--group") if options.group else None

    frontend, description, decisions = medium.design(train_files, options)
    frontend = replace(frontend, target=options.target, group=options.group)
    if slides := slides and kind == "recordings" and options.features is None:
        frontend = medium.for_sliding(frontend)
    train = read_files(train_files, frontend, options, labels, _groups(train_files, options.group))
    if lost := sorted(set(labels.tolist()) - set(np.unique(train.labels).tolist())):  # type: ignore[arg-type]
        raise LutsmithError(f"no recording of {listed(lost)} fills a window; give a shorter --window")
    assert train.labels is not None
    classes = classes_of(train.labels, str(source), "put each class's files in one folder")
    schema = Schema(train.rows.shape[1:], classes, frontend, getattr(frontend, "names", None))
    test = None
    if test_files:
        known = as_known(np.array(_labels(test_files, source, options.target)), classes)
        test = read_files(test_files, frontend, options, known, _groups(test_files, options.group))
    decisions.append(Decision(_origin(options.target), "label", listed(classes, 4)))
    if group_names is not None:
        decisions.append(Decision(_origin(options.group), "group", listed(sorted(set(group_names)), 4)))
    dataset = Dataset(train, test, schema, description, tuple(decisions))
    if not slides:
        return dataset
    dataset = replace(dataset, schema=replace(schema, axes="time,channel"), recordings=(train, test))
    return medium.cut(dataset, frontend.length, frontend.hop)


def folder_parts(
    files: Sequence[File], source: Path, schema: Schema, options: Options, labelled: bool, training: bool
) -> Iterator[Part]:
    """The test folder's rows if there is one, and otherwise all. With `training`, those that this leaves."""
    frontend = schema.frontend
    assert frontend is not None
    kind = _MEDIA[type(frontend)]
    train_files, test_files = _divided(_usable(files, kind, source) if is_collection(source) else files)
    if training and not test_files:
        return
    files = train_files if training else test_files or train_files
    labels = groups = None
    if labelled:
        with suppress(LutsmithError):  # new files may be named in another way
            groups = _groups(files, frontend.group)
        in_name = frontend.target if re.fullmatch("[0-9]+|folder", frontend.target or "") else None
        labels = as_known(np.array(_labels(files, source, options.target or in_name)), schema.labels)
    rows = 0
    for start in range(0, len(files), _FILES_A_BATCH):
        batch = slice(start, start + _FILES_A_BATCH)
        part = read_files(
            files[batch], frontend, options, *(None if of is None else of[batch] for of in (labels, groups))
        )
        rows += len(part)
        if isinstance(frontend, SignalFrontend):
            yield from _medium(kind).window_parts(part, frontend.length, frontend.hop)
        elif len(part):
            yield part
    if not rows:
        raise LutsmithError(f"no recording in {source} fills a window; give longer ones")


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
    if groups is None and (len(owners) > len(set(owners.tolist())) or isinstance(frontend, SignalFrontend)):
        groups = group_keys([str(file.path) for file in files])
    return replace(
        Part.join(parts),
        labels=None if labels is None else labels[owners],
        groups=None if groups is None else groups[owners],
        files=np.array([str(file.path) for file in files], object)[owners],
    )


def _medium(kind: str) -> Any:
    return import_module(f"lutsmith.data.media.{kind}")


def _of_kind(files: Sequence[File], kind: str, plain_text: bool = True) -> list[File]:
    if kind == "recordings" and plain_text:
        return tabular_files(files) or [file for file in files if file.suffix in formats.PLAIN_SUFFIXES]
    return [file for file in files if file.suffix in _medium(kind).SUFFIXES]


def _is_numbers(file: File) -> bool:
    with reading(file.name), file.open() as stream:
        start = stream.read(4096).translate(None, b" \t\r\n\0")
    return 3 * len(re.findall(b"[0-9]", start)) > len(start)


def _usable(files: Sequence[File], kind: str, source: Path) -> list[File]:
    found = _of_kind(files, kind)
    if not found:
        raise LutsmithError(
            f"{source} holds no {kind}; lutsmith reads a folder for each class, of PNG or JPEG pictures, "
            "WAV sounds or CSV recordings, and a model reads the kind that it was trained on"
        )
    # Files that lie above all the classes' folders, such as a README, are no loss.
    depth, paths = _depth(found), {file.path for file in found}
    is_flat = all(len(file.path.parts) == depth + 1 for file in found)
    skipped = [file.path for file in files if file.path not in paths and len(file.path.parts) > depth + 1 - is_flat]
    used = {path.parent for path in paths}
    if lost := sorted({str(path.parent) for path in skipped if path.parent not in used}):
        note(f"{source}: {listed(lost)} holds no {kind}, so it is not read")
    others = Counter(path.suffix.lower() or path.name for path in skipped)
    if others:
        note(f"{source}: skipped {counted(others.total(), 'file')} among the {kind}: {listed(list(others))}")
    return found


def _depth(files: Sequence[File]) -> int:
    """How many leading folders all the files share."""
    return len(PurePosixPath(posixpath.commonpath({file.path.parent for file in files})).parts)


def _divided(files: Sequence[File]) -> tuple[Sequence[File], Sequence[File]]:
    """The training and test files, if the top folders are named as such."""
    depth = _depth(files)
    tops = [_part_name(file.path.parts[depth]) if len(file.path.parts) > depth + 1 else "" for file in files]
    test = next((name for name in _TEST if name in tops), None)
    # Beside other folders, `train` may be a class, unless it has folders of its own.
    has_classes = any(top in _TRAIN and len(file.path.parts) > depth + 2 for file, top in zip(files, tops, strict=True))
    if test is None or not set(tops) & set(_TRAIN) or (set(tops) - {*_TRAIN, *_TEST, ""} and not has_classes):
        return files, []
    if unused := sorted(set(tops) - {*_TRAIN, test, ""}):
        note(f"the folder {test!r} is the test part, so {listed(unused)} is not used")
    pairs = list(zip(files, tops, strict=True))
    return [file for file, top in pairs if top in _TRAIN], [file for file, top in pairs if top == test]


def _part_name(folder: str) -> str:
    """`Training_Set` and `cats-train` are `training` and `train`. Any other name stays as it is."""
    words = [word for word in name_words(folder) if word in _TRAIN + _TEST]
    return words[0] if len(words) == 1 and len(set(name_words(folder)) - _PART_WORDS) <= 2 else folder


def _groups(files: Sequence[File], field: str | None) -> Array | None:
    return None if field is None else group_keys(_fields(files, field, "--group"))


def _labels(files: Sequence[File], source: Path, field: str | None) -> list[str]:
    if field is not None:
        return _fields(files, field, "--target")
    depth = _depth(files)
    loose = [file for file in files if len(file.path.parts) == depth + 1]
    if len(loose) == len(files):
        outer = source.resolve() if source.is_dir() else source.resolve().parent
        return [_text(files[0].path.parent.name or outer.name)] * len(files)
    if loose:
        raise LutsmithError(f"{loose[0].name} is in no class's folder; move it into one, or out of {source}")
    return [_text(file.path.parts[depth]) for file in files]


def _fields(files: Sequence[File], field: str, option: str) -> list[str]:
    if field == "folder":
        return [_text(file.path.parent.name) for file in files]
    between = "_" if all("_" in file.path.stem for file in files) else "[-_. ]"
    names = [re.split(between, file.path.stem) for file in files]
    for file, parts in zip(files, names, strict=True):
        if not field.isdecimal() or not 1 <= int(field) <= len(parts):
            raise LutsmithError(
                f"for a folder, {option} is the word folder, or counts the parts of a name such as 7_anna_12; "
                f"{file.name} has parts 1 to {len(parts)}, not {field!r}"
            )
    return [_text(parts[int(field) - 1]) for parts in names]


def _origin(field: str | None) -> str:
    return "folder" if field in (None, "folder") else f"part {field} of the name"


def _text(name: str) -> str:
    """A file's name may hold bytes that are not text, which no model file could store."""
    return tidy(name.encode(errors="surrogateescape").decode(errors="backslashreplace"))
