"""What `train` adds to the estimators' checkpoints: telling the user, and keeping the models that it has scored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib

from lutsmith.data import Part
from lutsmith.errors import InvalidModel
from lutsmith.model import Array
from lutsmith.runtime.model import Model, load


@contextmanager
def announcing_checkpoints(estimator: Any, say: Callable[[str], None]) -> Iterator[None]:
    folder = getattr(estimator, "checkpoint", None)
    if folder and Path(folder).is_dir():
        say(f"Going on from {folder}, if its data and settings are these.")
    try:
        yield
    except KeyboardInterrupt:
        if folder and Path(folder).is_dir():
            say(f"Interrupted. The same command will go on from {folder}.")
        raise


def record_file(estimator: Any, whole: Part, held: Array) -> Path | None:
    """The stem of the files in which scored models wait during the last fit, so that resuming skips theirs."""
    if not (folder := getattr(estimator, "checkpoint", None)):
        return None
    settings = estimator.get_params() | {"n_jobs": None}
    return Path(folder) / f"scored-{joblib.hash((estimator.method, settings, whole, held))}"


def recorded(record: Path | None, count: int) -> list[Model] | None:
    """The scored models, if the last fit got as far as a checkpoint, which has the settings that it shares."""
    with suppress(FileNotFoundError, InvalidModel):
        files = _files(record, count)
        if files and any(state.stat().st_mtime >= files[-1].stat().st_mtime for state in files[0].parent.glob("*.npz")):
            return list(map(load, files))
    return None


@contextmanager
def recording(models: list[Model], record: Path | None) -> Iterator[None]:
    files = _files(record, len(models))
    for model, file in zip(models, files, strict=False):
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            model.save(file)
    yield
    for file in files:
        with suppress(OSError):  # the folder may hold other fits' checkpoints
            file.unlink()
            file.parent.rmdir()


def _files(record: Path | None, count: int) -> list[Path]:
    return [record.with_suffix(f".{number}.lut") for number in range(count)] if record else []
