"""Recording a model's evaluation, and recognising its training data afterwards."""

import hashlib
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from lutsmith.columns.frames import is_frame
from lutsmith.errors import InvalidModel
from lutsmith.model import Array, Evaluation
from lutsmith.report.scores import Score
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.model import Model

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
        evaluation = self._model.training.evaluation
        return evaluation is not None and evaluation.digest == self.text


def with_evaluation(
    model: Model, digest: Digest, score: Score | None, held: Array | None = None, refitted: bool = False, folds: int = 1
) -> Model:
    mask, score = b"" if held is None else zlib.compress(np.packbits(held).tobytes()), score or Score(0)
    evaluation = Evaluation(digest.text, score.cells, mask, refitted, score.groups, score.effective_groups, folds)
    return Model(replace(model.network, training=replace(model.training, evaluation=evaluation)))


def recorded_score(model: Model) -> Score | None:
    evaluation = model.training.evaluation
    if evaluation is None or not evaluation.confusion:
        return None
    return Score(len(model.labels), evaluation.confusion, evaluation.groups, evaluation.effective_groups)


def score_origin(evaluation: Evaluation) -> str:
    """Completes "on 500 ..."."""
    if not evaluation.held:
        return "test rows"
    rows = "held-out rows" if evaluation.folds == 1 else f"rows held out in {evaluation.folds} folds"
    return rows + ", before a last fit on all rows" * evaluation.refitted


def held_mask(evaluation: Evaluation, rows: int) -> Array:
    """Which of the training data's rows the evaluation was scored on."""
    try:
        packed = zlib.decompressobj().decompress(evaluation.held, -(-rows // 8))
    except zlib.error:
        raise InvalidModel("the model's record of its held-out rows is damaged; train it again") from None
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=rows).astype(bool)
