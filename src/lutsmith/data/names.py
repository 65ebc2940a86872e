"""What the names of files and folders say, and the label files beside them: class, group, and which part."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from lutsmith.columns.cells import tidy
from lutsmith.data.parts import group_keys
from lutsmith.data.sources import File, reading
from lutsmith.data.tabular.roles import name_words
from lutsmith.errors import LutsmithError
from lutsmith.model import Array
from lutsmith.notes import counted, listed, note

LABEL_FILE_SUFFIX = ".labels"

_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation", "dev")  # the first that exists is the test part
_PART_WORDS = {"", "set", "data", "dataset", "split", "part", "files", "images", "img", "imgs", "seg"}


class Span(msgspec.Struct, rename="camel"):
    """A label for some of a file's rows, the last included."""

    label: str
    start_index: int = 0
    end_index: int = 2**62


class _Label(msgspec.Struct):
    type: Literal["label", "multi-label", "unlabeled"]
    label: str = ""
    labels: list[Span] = []


class _Entry(msgspec.Struct):
    path: str
    label: _Label | None = None


class _LabelFile(msgspec.Struct, rename="camel"):
    """Edge Impulse's `info.labels` has the first, and its `structured_labels.labels` the second."""

    files: list[_Entry] = []
    structured_labels: dict[str, list[Span]] = {}


def listed_labels(files: Sequence[File]) -> dict[PurePosixPath, list[Span]]:
    """What the label files among these say of the others. A file that they call unlabelled has no spans."""
    found = {}
    for file in (file for file in files if file.suffix == LABEL_FILE_SUFFIX):
        with reading(file.name, msgspec.DecodeError):
            content = msgspec.json.decode(file.read(), type=_LabelFile)
        for entry in (entry for entry in content.files if entry.label):
            assert entry.label is not None
            found[file.path.parent / entry.path] = (
                [Span(entry.label.label)] if entry.label.label else entry.label.labels
            )
        found |= {file.path.parent / name: spans for name, spans in content.structured_labels.items()}
    return found


def is_field(text: str | None) -> bool:
    """Whether `--target` or `--group` could mean a part of a file's path."""
    return bool(re.fullmatch("(part )?[0-9]+|folder|name|prefix", text or ""))


def usual_field(files: Sequence[File]) -> str | None:
    """For files in one folder: `name` if they are `LABEL.ID` or one for each class, and `prefix` for `walk3`."""
    stems = [file.path.stem for file in files]
    if not len({file.path.parent for file in files}) == 1 < len(files):
        return None
    if _are_dotted(stems) or not re.search("[0-9]", "".join(stems)):
        return "name"
    counts = Counter(map(_prefix, stems))
    are_classes = len(counts) > 1 and min(counts.values()) > 1 and not re.search("[0-9]", "".join(counts))
    return "prefix" if are_classes else None


def _prefix(stem: str) -> str:
    return re.sub(r"(?<=[^-_ (\d])[-_ (]*\d+\)?$", "", stem)


def _are_dotted(stems: list[str]) -> bool:
    """`1.5` in `7_anna_1.5` is a number."""
    return all(re.fullmatch(r"[^.]+\.[^_]+", stem) for stem in stems) and not all(
        re.search(r"_\d+\.\d+$", stem) for stem in stems
    )


def shared_depth(files: Sequence[File]) -> int:
    """How many leading folders all the files share."""
    return len(PurePosixPath(posixpath.commonpath({file.path.parent for file in files})).parts)


def divided(files: Sequence[File]) -> tuple[Sequence[File], Sequence[File]]:
    """The training and test files, if the top folders are named as such."""
    depth = shared_depth(files)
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


def file_groups(files: Sequence[File], field: str | None) -> Array | None:
    return None if field is None else group_keys(name_fields(files, field, "--group"))


def file_labels(files: Sequence[File], source: Path, field: str | None) -> list[str]:
    if field is not None:
        return name_fields(files, field, "--target")
    depth = shared_depth(files)
    loose = [file for file in files if len(file.path.parts) == depth + 1]
    if len(loose) == len(files):
        outer = source.resolve() if source.is_dir() else source.resolve().parent
        return [_text(files[0].path.parent.name or outer.name)] * len(files)
    if loose:
        raise LutsmithError(f"{loose[0].name} is in no class's folder; move it into one, or out of {source}")
    return [_text(file.path.parts[depth]) for file in files]


def name_fields(files: Sequence[File], field: str, option: str) -> list[str]:
    if field == "folder":
        return [_text(file.path.parent.name) for file in files]
    if field == "prefix":
        return [_text(_prefix(file.path.stem)) for file in files]
    if field == "name":
        return [_text(file.path.stem.partition(".")[0]) for file in files]
    stems, field = [file.path.stem for file in files], field.removeprefix("part ")
    between = "[.]" if _are_dotted(stems) else "_" if all("_" in stem for stem in stems) else "[-_. ]"
    names = [re.split(between, file.path.stem) for file in files]
    for file, parts in zip(files, names, strict=True):
        if not field.isdecimal() or not 1 <= int(field) <= len(parts):
            raise LutsmithError(
                f"for a folder, {option} is folder, name or prefix, or counts the parts of a name such as 7_anna_12; "
                f"{file.name} has parts 1 to {len(parts)}, not {field!r}"
            )
    return [_text(parts[int(field) - 1]) for parts in names]


def origin(field: str | None) -> str:
    if field in (None, "folder", "name", "prefix"):
        return field or "folder"
    return f"part {str(field).removeprefix('part ')} of the name"


def _text(name: str) -> str:
    """A file's name may hold bytes that are not text, which no model file could store."""
    return tidy(name.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def wanted_part(files: Sequence[File], training: bool) -> Sequence[File]:
    """The test folder's files if there is one, and otherwise all. With `training`, those that this leaves."""
    train_files, test_files = divided(files)
    return (train_files if test_files else []) if training else test_files or train_files


def usable(found: list[File], files: Sequence[File], kind: str, source: Path) -> list[File]:
    """The files that were `found` to be of a kind, after saying what becomes of the rest."""
    if not found:
        suffixes = Counter(file.suffix or file.path.name for file in files).most_common(3)
        seen = ", but " + " and ".join(counted(count, f"{suffix} file") for suffix, count in suffixes) if files else ""
        raise LutsmithError(
            f"{source} holds no {kind}{seen}; lutsmith reads a folder for each class, of PNG or JPEG pictures, WAV "
            "sounds, or recordings in text, JSON or .mat, and a model reads the kind that it was trained on"
        )
    # Files that lie above all the classes' folders, such as a README, are no loss.
    paths = {file.path for file in found}
    others = [file.path for file in files if file.path not in paths and file.suffix != LABEL_FILE_SUFFIX]
    if not others:
        return found
    depth = shared_depth(found)
    is_flat = all(len(file.path.parts) == depth + 1 for file in found)
    skipped = [path for path in others if len(path.parts) > depth + 1 - is_flat]
    used = {path.parent for path in paths}
    if lost := sorted(
        {str(path.parent) for path in skipped if not used & set(path.parents[: len(path.parts) - depth - 1 + is_flat])}
    ):
        note(f"{source}: {listed(lost)} holds no {kind}, so it is not read")
    if kinds := Counter(path.suffix.lower() or path.name for path in skipped):
        note(f"{source}: skipped {counted(kinds.total(), 'file')} among the {kind}: {listed(list(kinds))}")
    return found


def check_two_classes(labels: Sequence[str], source: Path, kind: str) -> None:
    if len(set(labels)) == 1:
        raise LutsmithError(
            f"{source} needs a folder for each class, but all its {kind} are in {labels[0]!r}; if names such "
            "as 7_anna_12 hold the label, give its place in them, as in --target 1"
            + "; if these have a column of labels, name it with --target"
            * (kind == "recordings")
        )
