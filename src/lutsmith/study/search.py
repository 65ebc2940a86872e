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
from lutsmith.data.parts import hold_out
from lutsmith.errors import LutsmithError
from lutsmith.learn.wnn.reading import usual_epochs
from lutsmith.study.fits import Settings, build, fit
from lutsmith.study.spaces import Problem, suggest
from lutsmith.study.workers import Pool

_ENOUGH_VALIDATION_ROWS = 1000  # small data is split several times to come closer to this
_MOST_SPLITS = 5
_REDUCTION = 4  # a trial first gets one part in so many of its training
_REFUSALS_PER_TRIAL = 4  # repeats and settings that the data cannot take cost little, but the search must end


class Found(NamedTuple):
    settings: Settings
    validation_accuracy: float
    completed: int  # trials
    stopped_early: int


class _Job(NamedTuple):
    method: str
    settings: Settings
    seed: int
    is_short: bool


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
    identity = (sorted(fixed.items()), seed, part.rows, part.labels, part.groups)
    name = f"{method}-{joblib.hash(identity, coerce_mmap=True)}"
    with _opened(database, name, seed) as study:
        course = _Course(study, method, problem, trials, report)
        while True:
            while pool.has_room and (trial := course.next_trial(running=len(pool))):
                pool.submit((trial, True), _validate, _Job(method, trial.user_attrs["settings"], seed, True))
            if not len(pool):
                return course.best()
            (trial, is_short), outcome = pool.next_result()
            if isinstance(outcome, str):
                course.refuse(trial, outcome)
            elif is_short and _is_promising(trial, outcome):
                pool.submit((trial, False), _validate, _Job(method, trial.user_attrs["settings"], seed, False))
            else:
                course.finish(trial, outcome, stopped_early=is_short)


class _Course:
    """The trials of one search, and how many are still to come."""

    def __init__(
        self, study: optuna.Study, method: str, problem: Problem, trials: int, report: Callable[[str], None]
    ) -> None:
        self._study, self._method, self._problem, self._trials, self._report = study, method, problem, trials, report
        self._done = len(study.get_trials(False, [TrialState.COMPLETE, TrialState.PRUNED]))
        self._tried = [trial.user_attrs["settings"] for trial in study.trials if _is_settled(trial)]
        self._refusals = 0

    def next_trial(self, running: int) -> optuna.Trial | None:
        """One whose settings are new, unless there are enough or none can be found."""
        fixed = self._problem.fixed
        while self._done + running < self._trials and self._refusals < _REFUSALS_PER_TRIAL * self._trials:
            trial = self._study.ask()
            settings = suggest(trial, self._method, self._problem) if fixed in self._tried else fixed
            trial.set_user_attr("settings", settings)
            if settings not in self._tried:
                self._tried.append(settings)
                return trial
            self.refuse(trial, "they were tried before")
        return None

    def refuse(self, trial: optuna.Trial, reason: str) -> None:
        self._refusals += 1
        trial.set_user_attr("refusal", reason)
        self._study.tell(trial, state=TrialState.FAIL)

    def finish(self, trial: optuna.Trial, accuracy: float, stopped_early: bool) -> None:
        settings = trial.user_attrs["settings"]
        if stopped_early:
            self._study.tell(trial, state=TrialState.PRUNED)
        else:
            self._study.tell(trial, accuracy)
        self._done += 1
        chosen = " ".join(f"{key}={value}" for key, value in settings.items() if key not in self._problem.fixed)
        outcome = f"{accuracy:.2%}{', stopped early,' * stopped_early}"
        self._report(f"trial {self._done}: {outcome} with {chosen or 'the defaults'}")

    def best(self) -> Found:
        completed = len(self._study.get_trials(False, [TrialState.COMPLETE]))
        if not completed:
            reason = next(trial.user_attrs["refusal"] for trial in self._study.trials if "refusal" in trial.user_attrs)
            raise LutsmithError(f"none of the settings tried can work: {reason}")
        best = self._study.best_trial
        return Found(best.user_attrs["settings"], self._study.best_value, completed, self._done - completed)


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
            settings, train = _shortened(job, train) if job.is_short else (job.settings, train)
            accuracies.append(fit(build(job.method, settings, (job.seed + split) % 2**32), train, held).accuracy)
        except LutsmithError as error:
            return str(error)
    return float(np.mean(accuracies))


def _shortened(job: _Job, train: Part) -> tuple[Settings, Part]:
    """Fewer epochs or, for a method without them, fewer rows."""
    if "epochs" not in build(job.method, job.settings, job.seed).get_params():
        return job.settings, hold_out(train, 1 - 1 / _REDUCTION, job.seed)[0]
    epochs = job.settings.get("epochs") or usual_epochs(len(train))
    return job.settings | {"epochs": -(-epochs // _REDUCTION)}, train
