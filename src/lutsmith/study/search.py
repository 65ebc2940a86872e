"""Finding a method's best settings with Optuna, on validation rows only."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from lutsmith.data import Part
from lutsmith.data.splits import hold_out
from lutsmith.errors import LutsmithError
from lutsmith.learn.reading import usual_epochs
from lutsmith.study.fits import Settings, build, fit
from lutsmith.study.spaces import Problem, suggest
from lutsmith.study.workers import Pool

_ENOUGH_VALIDATION_ROWS = 1000  # small data is split several times to come closer to this
_MOST_SPLITS = 5
_GLANCE = 4  # a trial first gets one part in so many of its training
_REFUSALS_PER_TRIAL = 10  # settings that the data cannot take cost nothing, but the search must end


class Found(NamedTuple):
    settings: Settings
    validation_accuracy: float
    completed: int  # trials
    stopped_early: int


class _Job(NamedTuple):
    method: str
    settings: Settings
    seed: int
    glance: bool


def search(
    pool: Pool,
    part: Part,
    method: str,
    fixed: Settings,
    *,
    trials: int,
    seed: int,
    database: Path,
    report: Callable[[str], None],
) -> Found:
    """The best of `trials` settings, counting those in `database` from earlier runs of the same search.

    The pool's workers hold `part`. The first trial leaves everything but `fixed` automatic. Each trial gets a
    quarter of its training first, and stops there if it is behind the median of those that were completed.
    """
    assert part.labels is not None
    build(method, fixed, seed)
    problem = Problem(
        fixed,
        len(np.unique(part.labels)),
        math.prod(part.rows.shape[1:]),
        part.rows.shape[1:3] if part.rows.ndim > 2 else None,
    )
    name = (
        f"{method}-{joblib.hash((sorted(fixed.items()), seed, part.rows, part.labels, part.groups), coerce_mmap=True)}"
    )
    with _opened(database, name, seed) as study:
        done = len(study.get_trials(False, [TrialState.COMPLETE, TrialState.PRUNED]))
        tried = [trial.user_attrs["settings"] for trial in study.trials if _is_settled(trial)]
        refusals: list[str] = []
        while len(pool) or (done < trials and len(refusals) < _REFUSALS_PER_TRIAL * trials):
            while pool.has_room and done + len(pool) < trials:
                trial = study.ask()
                tried.append(suggest(trial, method, problem) if fixed in tried else fixed)
                trial.set_user_attr("settings", tried[-1])
                pool.submit((trial, True), _validate, _Job(method, tried[-1], seed, True))
            (trial, glance), outcome = pool.next_result()
            settings = trial.user_attrs["settings"]
            if isinstance(outcome, str):
                refusals.append(outcome)
                trial.set_user_attr("refusal", outcome)
                study.tell(trial, state=TrialState.FAIL)
                if len(refusals) >= _REFUSALS_PER_TRIAL * trials:
                    trials = 0
            elif glance and _is_promising(trial, outcome):
                pool.submit((trial, False), _validate, _Job(method, settings, seed, False))
            else:
                study.tell(trial, None if glance else outcome, TrialState.PRUNED if glance else TrialState.COMPLETE)
                done += 1
                chosen = " ".join(f"{key}={value}" for key, value in settings.items() if key not in fixed)
                report(f"trial {done}: {outcome:.2%}{', stopped early,' * glance} with {chosen or 'the defaults'}")
        completed = len(study.get_trials(False, [TrialState.COMPLETE]))
        if not completed:
            raise LutsmithError(f"none of the settings tried can work: {refusals[0]}")
        return Found(study.best_trial.user_attrs["settings"], study.best_value, completed, done - completed)


@contextmanager
def _opened(database: Path, name: str, seed: int) -> Iterator[optuna.Study]:
    optuna.logging.set_verbosity(logging.ERROR)
    storage = optuna.storages.RDBStorage(URL.create("sqlite", database=str(database)).render_as_string())
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
    study = optuna.create_study(
        storage=storage, study_name=name, direction="maximize", pruner=pruner, load_if_exists=True
    )
    # A resumed search must not draw the same first settings again.
    study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32)
    for interrupted in study.get_trials(False, [TrialState.RUNNING]):
        study.tell(interrupted.number, state=TrialState.FAIL)
    try:
        yield study
    finally:
        storage.engine.dispose()


def _is_settled(trial: FrozenTrial) -> bool:
    """Whether a trial came to an end, rather than being interrupted."""
    return trial.state != TrialState.FAIL or "refusal" in trial.user_attrs


def _is_promising(trial: optuna.Trial, accuracy: float) -> bool:
    trial.report(accuracy, 0)
    return not trial.should_prune()


def _validate(part: Part, job: _Job) -> float | str:
    """The mean validation accuracy, or the reason that the settings cannot work."""
    share = 0.1 if len(part) >= 10 * _ENOUGH_VALIDATION_ROWS else 0.2
    accuracies = []
    for split in range(min(_MOST_SPLITS, math.ceil(_ENOUGH_VALIDATION_ROWS / (share * len(part))))):
        train, held = hold_out(part, share, job.seed + split)
        if not len(held):
            raise LutsmithError("no rows can be held out for validation without losing a class; add data")
        try:
            settings, train = _shortened(job, train) if job.glance else (job.settings, train)
            accuracies.append(fit(build(job.method, settings, (job.seed + split) % 2**32), train, held).accuracy)
        except LutsmithError as error:
            return str(error)
    return float(np.mean(accuracies))


def _shortened(job: _Job, train: Part) -> tuple[Settings, Part]:
    """Fewer epochs or, for a method without them, fewer rows."""
    if "epochs" not in build(job.method, job.settings, job.seed).get_params():
        return job.settings, hold_out(train, 1 - 1 / _GLANCE, job.seed)[0]
    epochs = job.settings.get("epochs") or usual_epochs(len(train))
    return job.settings | {"epochs": -(-epochs // _GLANCE)}, train
