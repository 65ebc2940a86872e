"""Training a model together with an honest score for it."""

from typing import Any

import numpy as np
from numba.core import event

from lutsmith.cli.output import say
from lutsmith.cli.resuming import announcing_checkpoints, recorded, recording, score_record
from lutsmith.data import Dataset, Part
from lutsmith.data.labels import class_indices
from lutsmith.data.parts import note
from lutsmith.data.splits import held_rows
from lutsmith.model.arrays import Array
from lutsmith.model.core import Model
from lutsmith.report.scores import Score
from lutsmith.report.trials import Digest, with_trial

_USUAL_SHARE = 0.2
_ENOUGH_TEST_ROWS = 2000  # for an interval of two points either way at worst
_ENOUGH_TEST_GROUPS = 50
_SPARE_SHARE = 0.1  # holding out no more than this costs too little accuracy to train again for


class _FirstRunNotice(event.Listener):
    """Explains the wait if kernels are not on disk yet."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given:
            self.given = True
            say("Compiling kernels for this machine. That can take a minute, and later runs skip it.")

    def on_end(self, compilation: Any) -> None:
        pass


def fit_and_score(estimator: Any, dataset: Dataset, holdout: float | None, seed: int) -> Model:
    """A model that carries its trial: on the test part, or else on rows held out of a first fit."""

    def fit(part: Part) -> Model:
        # A second fit keeps the settings that the first chose, where the estimator can.
        learn = getattr(estimator, "refit", estimator.fit) if hasattr(estimator, "model_") else estimator.fit
        return dataset.attach(learn(part.rows, part.labels, groups=part.groups).model_)

    if "frontend" in estimator.get_params():  # window features take flash, which a budget must allow for
        estimator.set_params(frontend=dataset.schema.frontend)
    whole, score = dataset.train, None
    held = rows_to_score(whole, holdout, seed) if dataset.test is None else None
    refit = held is not None and bool(held.sum() > _SPARE_SHARE * len(whole) + 1)
    with announcing_checkpoints(estimator), event.install_listener("numba:compile", _FirstRunNotice()):
        if held is None:
            model = fit(whole)
            score = None if dataset.test is None else scored(model, dataset.test)
        else:
            record = score_record(estimator, whole, held) if refit else None
            if (score := recorded(record)) is None:
                model = fit(whole.take(np.flatnonzero(~held)))
                score = scored(model, whole.take(np.flatnonzero(held)))
            if refit:
                say(f"Scored on {score.rows:,} held-out rows. Training again on all {len(whole):,}.")
                with recording(score, record):
                    model = fit(whole)
    return with_trial(model, Digest(model).add(whole.rows, classes_in(whole, model)), score, held, refit)


def scored(model: Model, part: Part) -> Score:
    return Score.of(classes_in(part, model), model.winners(part.rows), len(model.labels))


def classes_in(part: Part, model: Model) -> Array:
    assert part.labels is not None
    return class_indices(part.labels, model.labels)


def rows_to_score(part: Part, share: float | None, seed: int) -> Array | None:
    """A mask of the rows to hold out, or `None` if there are none."""
    if share == 0:
        return None
    if share is None:
        by_groups = 0 if part.groups is None else _ENOUGH_TEST_GROUPS / len(np.unique(part.groups))
        share = min(_USUAL_SHARE, max(_ENOUGH_TEST_ROWS / len(part), by_groups))
    held = held_rows(part, share, seed)
    if not held.any():
        note("nothing can be held out without losing a class, so there is no score; add data, or give --test")
        return None
    assert part.labels is not None
    tested, classes = len(np.unique(part.labels[held])), len(np.unique(part.labels))
    if tested < classes:
        note(f"the held-out rows cover {tested} of the {classes} classes; the rest have too little to spare")
    return held
