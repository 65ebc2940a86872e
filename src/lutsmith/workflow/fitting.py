"""Training a model together with a score that describes it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba.core import event
from sklearn.base import clone

from lutsmith.data import Dataset, Part
from lutsmith.data.windows import Windows
from lutsmith.learn.sliding.budget import STEP_INSTRUCTIONS
from lutsmith.lower.mcu.flash import finer_than_floats, flash_bytes
from lutsmith.lower.mcu.stream import Stream
from lutsmith.model import Array, SoundFrontend
from lutsmith.notes import counted, listed, note
from lutsmith.report.scores import Score
from lutsmith.runtime.model import Model
from lutsmith.sizes import parse_size
from lutsmith.splits.folds import numbered
from lutsmith.workflow.evaluation import Digest, recorded_score, with_evaluation
from lutsmith.workflow.resuming import announcing_checkpoints, record_file, recorded, recording
from lutsmith.workflow.scoring import classes_in, scored
from lutsmith.workflow.splitting import MOST_FOLDS, apart_from, folds_to_score

Say = Callable[[str], None]

_SPARE_SHARE = 0.1  # holding out no more than this costs too little accuracy to train again for
_FEW_GROUPS = 10
_CHECKED_ROWS = 20_000
_MOST_WINDOWS, _MOST_WINDOW_CELLS = 30_000, 1 << 26
_NEGLIGIBLE_SHARE = 0.01


class _FirstRunNotice(event.Listener):
    """Explains the wait if kernels are not on disk yet."""

    def __init__(self, say: Say) -> None:
        self._say: Say | None = say

    def on_start(self, compilation: Any) -> None:
        say, self._say = self._say, None
        if say:
            say("Compiling kernels for this machine. That can take a minute, and later runs skip it.")

    def on_end(self, compilation: Any) -> None:
        pass


def first_run_notice(say: Say) -> AbstractContextManager[Any]:
    return event.install_listener("numba:compile", _FirstRunNotice(say))


def fit_and_score(
    estimator: Any,
    dataset: Dataset,
    holdout: float | None,
    seed: int,
    say: Say,
    most_folds: int = MOST_FOLDS,
    folds: list[Array] | None = None,
) -> Model:
    """A model that carries its evaluation: on the test part, or else on rows held out of earlier fits."""
    if "frontend" in estimator.get_params():  # window features take flash, which a budget must allow for
        estimator.set_params(frontend=dataset.schema.frontend)
    if dataset.schema.axes is not None:
        estimator.set_params(axes=dataset.schema.axes)
    if folds is None:
        folds = [] if dataset.test is not None else folds_to_score(dataset.train, holdout, seed, most_folds)
    with announcing_checkpoints(estimator, say), first_run_notice(say):
        if folds:
            model = _fit_with_held_rows(estimator, dataset, folds, say)
        else:
            model = _fit(estimator.fit, dataset, dataset.train)
            score = None if dataset.test is None else scored(model, [dataset.test])
            model = with_evaluation(model, _digest(model, dataset), score)
            if score is None:
                some = dataset.train.take(slice(None, None, -(-len(dataset.train) // _CHECKED_ROWS)))
                say(f"It gets {scored(model, [some]).accuracy:.1%} of its training rows right, which is no test.")
    _point_out_limits(model)
    return model


def _fit_with_held_rows(estimator: Any, dataset: Dataset, folds: list[Array], say: Say) -> Model:
    whole, held = dataset.train, np.any(folds, axis=0)
    if held.sum() <= _SPARE_SHARE * len(whole) + 1 and len(folds) == 1:
        return _fit_without(estimator, dataset, held)
    record = record_file(estimator, whole, held)
    if (earlier := recorded(record, len(folds))) is None:
        earlier = [_fit_without(estimator, dataset, folds[0])]
        for number, fold in enumerate(folds[1:], 2):
            say(f"There are few groups to score on, so more are held out in turn: {number} of {len(folds)}.")
            earlier.append(_fit_without(clone(estimator), dataset, fold))
    first, *others = filter(None, map(recorded_score, earlier))
    score = sum(others, first)
    say(f"Scored on {score.rows:,} held-out rows. Training again on all {len(whole):,}.")
    with recording(earlier, record):
        # This fit keeps the settings that the first chose, where the estimator can.
        can_refit = hasattr(estimator, "model_") and hasattr(estimator, "refit")
        model = _fit(estimator.refit if can_refit else estimator.fit, dataset, whole)
    if _is_worse(model, earlier[0], whole, folds[0], score):
        note("training again on all rows gave a worse model, so the one that was scored is kept")
        return earlier[0]
    return with_evaluation(model, _digest(model, dataset), score, held, refitted=True, folds=len(folds))


def _fit_without(estimator: Any, dataset: Dataset, held: Array) -> Model:
    train, test = dataset.train.split(held)
    model = _fit(estimator.fit, dataset, apart_from(train, test, getattr(dataset.schema.frontend, "length", 0)))
    return with_evaluation(model, _digest(model, dataset), scored(model, [test]), held)


def _fit(learn: Callable[..., Any], dataset: Dataset, part: Part) -> Model:
    if not isinstance(part.rows, Windows):
        return dataset.attach(learn(part.rows, part.labels, groups=part.groups).model_)
    # Sliding tables learn from a sample, so only that is copied out. A rare class is kept whole, and weighs less.
    classes, rng = numbered(np.asarray(part.labels)), np.random.default_rng(0)
    sizes, most = np.bincount(classes), min(_MOST_WINDOWS, _MOST_WINDOW_CELLS // part.rows[0].size)
    chances = np.minimum(1, np.maximum(most / len(part), most / (4 * len(sizes) * sizes)))[classes]
    some = part.take(kept := np.flatnonzero(rng.random(len(part)) < chances))
    return dataset.attach(learn(np.asarray(some.rows), some.labels, 1 / chances[kept], some.groups).model_)


def _digest(model: Model, dataset: Dataset) -> Digest:
    return Digest(model).add(dataset.train.rows, classes_in(dataset.train, model))


def _is_worse(last: Model, first: Model, whole: Part, held: Array, score: Score) -> bool:
    """Whether the score of the first model would flatter the last.

    The last has learned the held rows, so it should do no worse on them, nor fall below the score on all rows.
    """
    last_right, first_right = (
        np.concatenate([model.winners(part.rows) for part in whole.in_batches()]) == classes_in(whole, model)
        for model in (last, first)
    )

    def trails(rows: Array | slice) -> bool:
        leads = first_right[rows].astype(int) - last_right[rows]
        return bool(leads.sum() > max(2 * math.sqrt(np.count_nonzero(leads)), _NEGLIGIBLE_SHARE * len(leads)))

    return trails(held) or (trails(slice(None)) and bool(last_right.mean() < score.accuracy))


def _point_out_limits(model: Model) -> None:
    score = recorded_score(model)
    if score and 0 < score.groups < min(_FEW_GROUPS, score.rows):
        note(f"the score rests on only {counted(score.groups, 'group')}, so it is rough; add subjects or takes")
    is_plain = model.network.slides and not model.network.spectrum
    if is_plain and (ram := model.network.firmware.ram) is not None and 2 * len(model.inputs) > ram:
        note(f"a whole window takes {2 * len(model.inputs):,} bytes, which is more than the RAM; use model_push")
    if is_plain and (flash := model.training.settings.get("flash")) is not None:
        limit = model.training.settings.get("step_instructions", STEP_INSTRUCTIONS)
        if (
            flash_bytes(model.network) < 0.75 * parse_size(flash)
            and Stream.of(model.network).step_instructions > 0.95 * limit
        ):
            note(f"time ran out before flash did; for more tables, raise --set step_instructions={limit}")
    is_sound = isinstance(model.frontend, SoundFrontend)
    if names := finer_than_floats(model.network):
        note(
            f"a float cannot hold {listed(names)} as finely as the data does, so the sketch takes integer codes; "
            "the header gives their rules"
        )
    elif not (firmware := model.network.firmware).floats and firmware.flash is not None and not is_sound:
        start = "prints a class's number" if model.inputs.are_bytes else "takes integer codes, and not floats"
        note(f"in {firmware.flash:,} bytes of flash the sketch {start}; --set floats=true makes room for that")
