"""What `train` adds to the estimators' checkpoints: telling the user, and the score between its two fits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import msgspec

from lutsmith.cli.output import say
from lutsmith.data import Part
from lutsmith.files import replacing
from lutsmith.model.arrays import Array
from lutsmith.report.scores import Score


@contextmanager
def announcing_checkpoints(estimator: Any) -> Iterator[None]:
    folder = getattr(estimator, "checkpoint", None)
    if folder and Path(folder).is_dir():
        say(f"Going on from {folder}, if its data and settings are these.")
    try:
        yield
    except KeyboardInterrupt:
        if folder and Path(folder).is_dir():
            say(f"Interrupted. The same command will go on from {folder}.")
        raise


def score_record(estimator: Any, whole: Part, held: Array) -> Path | None:
    """Where the first fit's score waits during the second fit, so that resuming that does not repeat both."""
    if not (folder := getattr(estimator, "checkpoint", None)):
        return None
    settings = estimator.get_params() | {"n_jobs": None}
    return Path(folder) / f"score-{joblib.hash((estimator.method, settings, whole, held))}.json"


def recorded(record: Path | None) -> Score | None:
    """The first fit's score, if the second got as far as a checkpoint, which has the settings that they share."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        if record and any(file.stat().st_mtime >= record.stat().st_mtime for file in record.parent.glob("*.npz")):
            return msgspec.json.decode(record.read_bytes(), type=Score)
    return None


@contextmanager
def recording(score: Score, record: Path | None) -> Iterator[None]:
    if record and not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        with replacing(record) as stream:
            stream.write(msgspec.json.encode(score))
    yield
    if record:
        with suppress(OSError):  # the folder may hold other fits' checkpoints
            record.unlink()
            record.parent.rmdir()
