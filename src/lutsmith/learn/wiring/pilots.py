"""Short trainings that are scored on rows they did not see."""

import math
from dataclasses import dataclass

import numpy as np

from lutsmith.kernels.threads import for_each
from lutsmith.learn.calibration import fit_logit_scale, log_losses
from lutsmith.learn.examples import Examples
from lutsmith.learn.progress import Progress
from lutsmith.learn.wiring.augment import Augmenter
from lutsmith.learn.wiring.on_cpu import OnCpu
from lutsmith.learn.wiring.trainer import Catalogue, Recipe, Trainer
from lutsmith.model.arrays import Array
from lutsmith.splits.folds import NEVER_HELD

_FOLDS = 5
_ENOUGH_ROWS = 1_200  # further folds are used until this many rows are held out
_MOST_CELLS = 200_000  # rows times classes held out
_STRIDE = 0.08


@dataclass(frozen=True)
class Pilot:
    """How a recipe did, row by row, so that two recipes can be compared on the same rows."""

    recipe: Recipe
    losses: Array
    mistakes: Array
    weights: Array
    confidence: float  # the factor on training's logits that calibrates them

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=self.weights))

    def extra_mistakes(self, other: Pilot) -> float:
        """How many standard errors more mistakes this one makes."""
        return self._standard_errors(self.mistakes - other.mistakes)

    def lead(self, other: Pilot) -> float:
        """How many standard errors lower this one's loss is."""
        return self._standard_errors(other.losses - self.losses)

    def _standard_errors(self, differences: Array) -> float:
        mean = np.average(differences, weights=self.weights)
        return float(mean * self.weights.sum() / (np.linalg.norm(self.weights * (differences - mean)) + 1e-9))


class Pilots:
    """Runs pilots on cross-validation folds, all with the same seed. They are too small to gain from a GPU."""

    def __init__(self, catalogue: Catalogue, rng: np.random.Generator, threads: int, progress: Progress) -> None:
        self._catalogue, self._threads, self._progress = catalogue, threads, progress
        self._seed = int(rng.integers(2**63))
        self._folds = _folds(catalogue.budget.examples, rng)
        self._augmenters: dict[float, list[Augmenter]] = {}
        self._done: dict[tuple[Recipe, float], Pilot] = {}
        progress.stage("choosing settings", 1)

    def run(self, recipes: list[Recipe], share: float = 1.0) -> list[Pilot]:
        """A pilot for each recipe, trained on a `share` of the rows that are not held out."""
        if share not in self._augmenters:
            device = OnCpu(self._threads if len(self._folds) == 1 else 1)
            self._augmenters[share] = [Augmenter(_thinned(training, share), device) for training, _ in self._folds]
        new = [recipe for recipe in dict.fromkeys(recipes) if (recipe, share) not in self._done]
        jobs = [(recipe, fold) for recipe in new for fold in range(len(self._folds))]
        logits = {}

        def run_job(index: int) -> None:
            logits[jobs[index]] = self._held_out_logits(*jobs[index], share)

        for_each(run_job, len(jobs), self._threads if len(self._folds) > 1 else 1)
        targets = np.concatenate([held.targets for _, held in self._folds])
        weights = np.concatenate([held.weights for _, held in self._folds])
        for recipe in new:
            pooled = np.concatenate([logits[recipe, fold] for fold in range(len(self._folds))])
            confidence = fit_logit_scale(pooled, targets, weights)
            losses, mistakes = log_losses(pooled, targets, confidence), (pooled.argmax(axis=1) != targets).astype(float)
            self._done[recipe, share] = Pilot(recipe, losses, mistakes, weights, confidence)
        return [self._done[recipe, share] for recipe in recipes]

    def _held_out_logits(self, recipe: Recipe, fold: int, share: float) -> Array:
        rng = np.random.default_rng([self._seed, fold])
        trainer = Trainer(self._augmenters[share][fold], self._catalogue, recipe, rng)
        # How many pilots it will take is not known, so each takes the bar a part of the way that is left.
        stride = _STRIDE * (1 - _STRIDE) ** len(self._done) / (recipe.sweeps * len(self._folds))
        for sweep in range(recipe.sweeps):
            trainer.sweep(sweep, lambda done, loss: self._progress.advance(stride * done, loss))
        model = trainer.network.model(self._catalogue.budget.examples)
        held = self._folds[fold][1]
        return trainer.scale * model.compiled.scores(held.codes, 1, held.rows)


def _folds(examples: Examples, rng: np.random.Generator) -> list[tuple[Examples, Examples]]:
    count = max(_FOLDS, len(examples) // max(_ENOUGH_ROWS, _MOST_CELLS // examples.classes))
    folds = examples.folds(count, rng)
    if not len(sizes := np.bincount(folds[folds != NEVER_HELD])):
        return [(examples, examples)]  # every class is one row
    used = min(len(sizes), 1 + int(np.searchsorted(np.cumsum(sizes), _ENOUGH_ROWS)))
    return [(examples.take(folds != fold), examples.take(folds == fold)) for fold in range(used)]


def _thinned(examples: Examples, share: float) -> Examples:
    """Examples are in random order, so the first of them are a fair sample."""
    return examples.take(np.arange(math.ceil(share * len(examples))))
