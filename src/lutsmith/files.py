"""Writing files so that a failure leaves the earlier file whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from lutsmith.errors import LutsmithError

PathLike = str | os.PathLike[str]

# What lutsmith writes, by a mark near the start of the file.
_MARKS = {"model": b'"lutsmith":', "predictions": b"prediction,probability", "report": b"<!doctype html>"}
_HEAD_BYTES = 1 << 16

_drafts: set[Path] = set()


def check_writable(path: PathLike) -> None:
    """Fail now, rather than after a long job, if `path` cannot become a file."""
    if is_stream(path):
        return
    target = Path(path).resolve()
    if target.is_dir():
        raise LutsmithError(f"{path} is a folder; give a file name")
    if not target.parent.is_dir():
        raise LutsmithError(f"cannot write {path}: the folder {target.parent} does not exist; create it first")
    if not os.access(target.parent, os.W_OK):
        raise LutsmithError(f"cannot write {path}: the folder {target.parent} is read-only; choose another")
    if target.exists() and not os.access(target, os.W_OK):
        raise LutsmithError(f"{path} is read-only; remove it, or choose another name")


def check_output(output: Path, kind: Literal["model", "predictions", "report"], *inputs: PathLike | None) -> None:
    """Fail before any work if `output` cannot be written, or if writing it would destroy the user's data."""
    check_writable(output)
    if not output.is_file():
        return
    sources = [Path(source) for source in inputs if source and Path(source).exists()]
    if any(map(output.samefile, sources)):
        raise LutsmithError(f"writing {output} would destroy the command's own input; choose another name")
    with output.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    is_usual = output.suffix.lower() == {"model": ".lut", "report": ".html"}.get(kind)
    is_placeholder = b"\0" not in head and len(head.splitlines()) < 2 and len(head) < 100
    if not (is_usual or is_placeholder or _MARKS[kind] in head):
        raise LutsmithError(f"{output} is no {kind} file, and would be lost; choose another name, or remove it")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` in one step, and only if the block finishes."""
    try:
        with Path(path).open("wb") if is_stream(path) else _draft_of(path) as stream:
            yield stream
    except OSError as error:
        if error.errno and error.filename is None:  # a failed write does not say what it was writing
            error.filename = str(path)
        raise


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


def is_stream(path: PathLike) -> bool:
    """Devices and pipes, such as /dev/null, are written to and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


@contextmanager
def _draft_of(path: PathLike) -> Iterator[BinaryIO]:
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".lutsmith-{secrets.token_hex(6)}.part")
    _drafts.add(draft)
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)
