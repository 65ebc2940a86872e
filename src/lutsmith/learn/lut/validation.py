"""Validation fits: short trainings that are scored on rows they did not see."""

import math
from dataclasses import dataclass

import numpy as np

from lutsmith.jit.threads import for_each
from lutsmith.learn.augment.augmenter import Augmenter
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.losses.base import Loss
from lutsmith.learn.lut.batches import Sampler
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer
from lutsmith.model import Array
from lutsmith.splits.folds import NEVER_HELD, assign_folds

_FOLDS = 5
_ENOUGH_ROWS = 1_200  # further folds are used until this many rows are held out
_MOST_CELLS = 200_000  # rows times classes held out
_STRIDE = 0.08


@dataclass(frozen=True)
class ValidationFit:
    """How some hyperparameters did, row by row, so that two sets can be compared on the same rows."""

    params: Hyperparameters
    losses: Array
    mistakes: Array
    weights: Array
    calibration: float  # the factor on training's logits that calibrates them

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=self.weights))

    def extra_mistakes(self, other: ValidationFit) -> float:
        """How many standard errors more mistakes this one makes."""
        return self._standard_errors(self.mistakes - other.mistakes)

    def lead(self, other: ValidationFit) -> float:
        """How many standard errors lower this one's loss is."""
        return self._standard_errors(other.losses - self.losses)

    def _standard_errors(self, differences: Array) -> float:
        mean = np.average(differences, weights=self.weights)
        return float(mean * self.weights.sum() / (np.linalg.norm(self.weights * (differences - mean)) + 1e-9))


class CrossValidation:
    """Runs validation fits on cross-validation folds, all with the same seed. They are too small to gain from a GPU."""

    def __init__(
        self, candidates: CandidateBits, loss: Loss, rng: np.random.Generator, threads: int, progress: Progress
    ) -> None:
        self._candidates, self._loss, self._progress = candidates, loss, progress
        self._seed = int(rng.integers(2**63))
        self._folds = _folds(candidates.budget.examples, rng)
        # Threads take whole fits where there are several folds, and otherwise share each fit.
        self._fits_at_once = threads if len(self._folds) > 1 else 1
        self._backend = CpuBackend(threads // self._fits_at_once)
        self._augmenters: dict[float, list[Augmenter]] = {}
        self._done: dict[tuple[Hyperparameters, float], ValidationFit] = {}
        progress.stage("choosing settings", 1)

    def run(self, options: list[Hyperparameters], share: float = 1.0) -> list[ValidationFit]:
        """A fit for each option, trained on a `share` of the rows that are not held out."""
        if share not in self._augmenters:
            self._augmenters[share] = [Augmenter(_thinned(training, share)) for training, _ in self._folds]
        new = [params for params in dict.fromkeys(options) if (params, share) not in self._done]
        jobs = [(params, fold) for params in new for fold in range(len(self._folds))]
        logits = {}

        def run_job(index: int) -> None:
            logits[jobs[index]] = self._held_out_logits(*jobs[index], share)

        for_each(run_job, len(jobs), self._fits_at_once)
        targets = np.concatenate([held.targets for _, held in self._folds])
        weights = np.concatenate([held.weights for _, held in self._folds])
        for params in new:
            batched = np.concatenate([logits[params, fold] for fold in range(len(self._folds))])
            losses, mistakes, calibration = self._loss.validate(batched, targets, weights)
            self._done[params, share] = ValidationFit(params, losses, mistakes, weights, calibration)
        return [self._done[params, share] for params in options]

    def _held_out_logits(self, params: Hyperparameters, fold: int, share: float) -> Array:
        rng = np.random.default_rng([self._seed, fold])
        trainer = Trainer(
            Sampler(self._backend, self._augmenters[share][fold], self._loss), self._candidates, params, rng
        )
        # How many fits it will take is not known, so each takes the bar a part of the way that is left.
        stride = _STRIDE * (1 - _STRIDE) ** len(self._done) / (params.sweeps * len(self._folds))
        for sweep in range(params.sweeps):
            trainer.sweep(sweep, lambda done, loss: self._progress.advance(stride * done, loss))
        held = self._folds[fold][1]
        return trainer.scale * held.scores(trainer.ensemble.network(held))


def _folds(examples: Examples, rng: np.random.Generator) -> list[tuple[Examples, Examples]]:
    count = max(_FOLDS, len(examples) // max(_ENOUGH_ROWS, _MOST_CELLS // examples.classes))
    folds = assign_folds(examples.targets, examples.groups, 1 / count, rng)
    if not len(sizes := np.bincount(folds[folds != NEVER_HELD])):
        return [(examples, examples)]  # every class is one row
    used = min(len(sizes), 1 + int(np.searchsorted(np.cumsum(sizes), _ENOUGH_ROWS)))
    return [(examples.take(folds != fold), examples.take(folds == fold)) for fold in range(used)]


def _thinned(examples: Examples, share: float) -> Examples:
    """Examples are in random order, so the first of them are a fair sample."""
    return examples.take(np.arange(math.ceil(share * len(examples))))
