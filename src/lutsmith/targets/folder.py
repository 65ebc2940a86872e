"""Export folders. A manifest lists the files that lutsmith wrote, and only those are ever replaced."""

import hashlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike, replacing
from lutsmith.format.container import to_bytes
from lutsmith.model import Training
from lutsmith.runtime.model import Model, load
from lutsmith.targets.base import find_target
from lutsmith.targets.pipelines import as_model

MANIFEST = "lutsmith.json"
MODEL_COPY = "lutsmith.lut"  # lets `profile` and `synth` work from the folder alone


class _Manifest(msgspec.Struct, forbid_unknown_fields=True):
    target: str
    options: dict[str, Any]
    files: dict[str, str]  # relative path -> digest of what was written


@dataclass(frozen=True)
class Export:
    """An export folder, as its manifest describes it."""

    folder: Path
    target: str
    options: Any
    files: tuple[str, ...]
    kept: tuple[str, ...] = ()  # the user's own versions of examples and notes, which were not replaced

    def model(self) -> Model:
        """The model that was exported."""
        return load(self.folder / MODEL_COPY)

    def is_of(self, model: Model) -> bool:
        return to_bytes(self.model().network) == _model_copy(model)


def export(model: Any, folder: PathLike, to: str = "c", **options: Any) -> Export:
    """Write a model, a fitted estimator or a pipeline as `c`, `arduino` or `verilog` code.

    An earlier export of the same kind in the folder is replaced. A file that lutsmith did not write, or that was edited
    since, is never changed or removed.
    """
    model, folder, target = as_model(model), Path(folder), find_target(to)
    chosen = target.parse(options)
    if folder.exists() and not folder.is_dir():
        raise LutsmithError(f"{folder} is a file; give a folder to export into")
    texts = target.emit(model.network, chosen)
    contents = {name: text.encode() for name, text in texts.items()} | {MODEL_COPY: _model_copy(model)}
    digests = {name: _digest(content) for name, content in contents.items()}
    earlier = _read_manifest(folder) if (folder / MANIFEST).exists() else _Manifest(to, {}, {})
    if find_target(earlier.target).sources != target.sources:
        raise LutsmithError(f"{folder} holds {earlier.target} code, which would be lost; give each kind its own folder")
    other_prefix = earlier.options.get("prefix", chosen.prefix)
    if other_prefix != chosen.prefix and earlier.files.get(MODEL_COPY) != digests[MODEL_COPY]:
        raise LutsmithError(f"{folder} holds another model, {other_prefix!r}; give each model its own folder")

    theirs = [name for name in contents if _is_users(folder / name, digests[name], earlier.files.get(name))]
    if blocking := [name for name in theirs if name.endswith((*target.sources, MODEL_COPY))]:
        raise LutsmithError(
            f"{folder / blocking[0]} is your own file or has your edits; move it away, or export elsewhere"
        )
    manifest = msgspec.json.encode(_Manifest(to, msgspec.to_builtins(chosen), digests))
    ours = {name: content for name, content in contents.items() if name not in theirs}
    _write_together(folder, {MANIFEST: msgspec.json.format(manifest) + b"\n"} | ours)
    for name, digest in earlier.files.items():
        if name not in contents and not _is_users(folder / name, digest):
            _remove(folder, Path(name))
    return Export(folder, to, chosen, tuple(texts), tuple(theirs))


def open_export(folder: PathLike) -> Export:
    folder = Path(folder)
    if missing := [name for name in (MANIFEST, MODEL_COPY) if not (folder / name).is_file()]:
        raise LutsmithError(f"{folder} has no {missing[0]}; give a folder that `lutsmith export` wrote")
    manifest = _read_manifest(folder)
    options = find_target(manifest.target).parse(manifest.options)
    return Export(folder, manifest.target, options, tuple(name for name in manifest.files if name != MODEL_COPY))


def _read_manifest(folder: Path) -> _Manifest:
    with suppress(msgspec.DecodeError):
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
        if not any(Path(name).anchor or ".." in Path(name).parts for name in manifest.files):
            return manifest
    raise LutsmithError(f"{folder / MANIFEST} is damaged or is not lutsmith's; export into a new folder")


def _model_copy(model: Model) -> bytes:
    return to_bytes(replace(model.network, training=Training()))


def _digest(content: bytes) -> str:
    # Git on Windows changes line endings, which is no edit.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_users(path: Path, *our_digests: str | None) -> bool:
    return path.exists() and not (path.is_file() and _digest(path.read_bytes()) in our_digests)


def _write_together(folder: Path, contents: dict[str, bytes]) -> None:
    """No file is replaced until all are written, and the first is replaced last."""
    with ExitStack() as drafts:
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            stream = drafts.enter_context(replacing(folder / name))
            stream.write(content)
            stream.flush()


def _remove(folder: Path, name: Path) -> None:
    """Remove a file, and the subfolders that this leaves empty."""
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in name.parents[:-1]:
            (folder / parent).rmdir()
