"""Writing files so that a failure leaves the earlier file whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lutsmith.errors import LutsmithError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Fail now, rather than after a long job, if `path` cannot become a file."""
    target = Path(path).resolve()
    if target.is_dir():
        raise LutsmithError(f"{path} is a folder; give a file name")
    if not target.parent.is_dir():
        raise LutsmithError(
            f"cannot write {path}: the folder {target.parent} does not exist; create it first"
        )
    if not _is_stream(Path(path)) and not os.access(target.parent, os.W_OK):
        raise LutsmithError(f"cannot write {path}: the folder {target.parent} is read-only; choose another")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` in one step, and only if the block finishes."""
    if _is_stream(Path(path)):
        with Path(path).open("wb") as stream:
            yield stream
        return
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".lutsmith-{secrets.token_hex(6)}.part")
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


def _is_stream(path: Path) -> bool:
    """Devices and pipes, such as /dev/null, are written to and never replaced."""
    return path.is_char_device() or path.is_fifo()
