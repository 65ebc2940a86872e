"""A study's output folder, which is also what it resumes from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from lutsmith.errors import LutsmithError

_MARK = ".lutsmith-study"


@contextmanager
def study_folder(folder: Path) -> Iterator[None]:
    """Make the folder, or reopen one that a study made, for this process alone."""
    if folder.exists() and not (folder / _MARK).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LutsmithError(f"{folder} holds other files, which a study could replace; choose a new folder")
    (folder / _MARK).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _MARK / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise LutsmithError(f"another lutsmith is working in {folder}; wait for it, or choose another folder") from None
    with lock:
        yield
