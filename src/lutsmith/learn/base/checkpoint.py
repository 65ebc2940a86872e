"""Saving the state of a long fit, so that the same fit can go on from there after an interruption."""

import hashlib
import json
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from lutsmith.files import replacing
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array

State = dict[str, Any]  # of arrays and numbers, which come back as arrays

INTERVAL_SECONDS = 20.0
_MOST_TIME_SHARE = 0.05  # spent on saving
_NO_EFFECT = ("checkpoint", "n_jobs", "verbose")


class Checkpoint:
    """One fit's state, together with that of its random numbers. Without a file it does nothing."""

    def __init__(self, rng: np.random.Generator, file: Path | None = None) -> None:
        self._rng, self._file = rng, file
        self._due = time.monotonic() + INTERVAL_SECONDS

    def resume(self) -> dict[str, Array] | None:
        """The state last saved, if there is one. The random numbers then go on from where they were."""
        if self._file is None:
            return None
        try:
            with np.load(self._file) as saved:
                state = dict(saved)
        except FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile:
            return None  # a damaged checkpoint only costs the time to train again
        self._rng.bit_generator.state = json.loads(state.pop("rng").item())
        return state

    def offer(self, state: Callable[[], State]) -> None:
        """Call this wherever the fit could go on from `state()`. It is saved only now and then."""
        start = time.monotonic()
        if self._file is None or start < self._due:
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._file) as stream:
            np.savez(stream, rng=json.dumps(self._rng.bit_generator.state), **state())
        self._due = start + max(INTERVAL_SECONDS, (time.monotonic() - start) / _MOST_TIME_SHARE)


@contextmanager
def checkpointed(estimator: Any, examples: Examples, rng: np.random.Generator) -> Iterator[Checkpoint]:
    """A checkpoint in the folder `estimator.checkpoint`, which is removed if the block finishes.

    Its name is a digest of the data, the settings and the seed, so no other fit can take it for its own.
    """
    if estimator.checkpoint is None:
        yield Checkpoint(rng)
        return
    settings = {name: value for name, value in estimator.get_params().items() if name not in _NO_EFFECT}
    identity = (version("lutsmith"), estimator.method, settings, rng.bit_generator.state, examples.inputs.shape)
    digest = hashlib.sha256(repr(identity).encode())
    for array in (examples.fingerprints(), examples.targets, examples.weights, examples.groups):
        digest.update(np.ascontiguousarray(array).data)
    file = Path(estimator.checkpoint) / f"{estimator.method}-{digest.hexdigest()[:24]}.npz"
    yield Checkpoint(rng, file)
    with suppress(OSError):  # none was saved, or the folder holds other things
        file.unlink()
        file.parent.rmdir()
