"""Recording a model's trial, and recognising its training data afterwards."""

import hashlib
import zlib
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from lutsmith.columns.frames import is_frame
from lutsmith.errors import InvalidModel
from lutsmith.model.arrays import Array
from lutsmith.model.convert import to_codes
from lutsmith.model.core import Model
from lutsmith.model.trial import Trial
from lutsmith.report.scores import Score

_ROWS_DIGESTED = 16


class Digest:
    """Of labelled rows, given in one batch or many. It goes by values, so any way of saving them matches."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._first_rows, self._classes, self._rows = hashlib.sha256(), hashlib.sha256(), 0

    def add(self, rows: Any, classes: Array) -> Digest:
        if (wanted := _ROWS_DIGESTED - self._rows) > 0:
            codes = to_codes(self._model.inputs, rows.iloc[:wanted] if is_frame(rows) else rows[:wanted])
            self._first_rows.update(codes.astype("<i4").tobytes())
        self._classes.update(classes.astype("<i2").tobytes())
        self._rows += len(classes)
        return self

    @property
    def text(self) -> str:
        return hashlib.sha256(self._first_rows.digest() + self._classes.digest()).hexdigest()[:16]

    @property
    def is_training_data(self) -> bool:
        trial = self._model.training.trial
        return trial is not None and trial.digest == self.text


def with_trial(
    model: Model, digest: Digest, score: Score | None, held: Array | None = None, refitted: bool = False, folds: int = 1
) -> Model:
    mask, score = b"" if held is None else zlib.compress(np.packbits(held).tobytes()), score or Score(0)
    trial = Trial(digest.text, score.cells, mask, refitted, score.groups, score.effective_groups, folds)
    return replace(model, training=msgspec.structs.replace(model.training, trial=trial))


def trial_score(model: Model) -> Score | None:
    trial = model.training.trial
    if trial is None or not trial.confusion:
        return None
    return Score(len(model.labels), trial.confusion, trial.groups, trial.effective_groups)


def trial_origin(trial: Trial) -> str:
    """Completes "on 500 ..."."""
    if not trial.held:
        return "test rows"
    rows = "held-out rows" if trial.folds == 1 else f"rows held out in {trial.folds} folds"
    return rows + ", before a last fit on all rows" * trial.refitted


def held_mask(trial: Trial, rows: int) -> Array:
    """Which of the training data's rows the trial was scored on."""
    try:
        packed = zlib.decompressobj().decompress(trial.held, -(-rows // 8))
    except zlib.error:
        raise InvalidModel("the model's record of its held-out rows is damaged; train it again") from None
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=rows).astype(bool)
