"""Choosing hyperparameters: sharpness, augmentation, kinds of bits, length of training and, if asked, size."""

import math
from dataclasses import replace

import numpy as np

from lutsmith.learn.augment.augmenter import Augmentation
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.lut.trainer import Hyperparameters
from lutsmith.learn.lut.validation import CrossValidation, ValidationFit

_VALIDATION_SWEEPS = 10
_FULL_SWEEPS = 60  # for `_LARGE_FIT` tables; more tables settle in fewer
_SMALL_FIT, _IMAGE_FIT, _LARGE_FIT = 96, 256, 512
_LEAST_ROWS, _LEAST_IMAGES = 4_000, 1_500  # that a validation fit learns from
_IMAGE_SHARE = (
    0.4  # a validation fit is too short to learn its images by heart, as the final training may, unless they are few
)
_MOST_BATCH_ROWS = 128_000
_FEW_ROWS = 1_000
_JITTER_COLUMNS = 256  # in wider rows, even the nearest neighbours are far
_SHARPNESS = (0.25, 32.0)
_NOTABLY_MORE, _NOTABLE_MISTAKES = 1.15, 0.015
_NEGLIGIBLE_LOSS, _NEGLIGIBLE_SHARE = 0.02, 0.02


def scheduled(params: Hyperparameters, examples: Examples, thorough: bool, effort: float = 1.0) -> Hyperparameters:
    """The hyperparameters with the sweeps and batches of a validation fit, or of a full training.

    A batch needs rows in proportion to the entries that it must set, and no more than the data can be varied into.
    """
    wanted = max(params.tables * 64, 32_000) if thorough else max(params.tables * 32, 8_000)
    affordable = max(_MOST_BATCH_ROWS * 16 // max(16, examples.classes), 2 * examples.classes)
    last = max(1_000, min(wanted, affordable, len(examples) * (16 if thorough else 6)))
    full = np.clip(_FULL_SWEEPS * math.sqrt(_LARGE_FIT / params.tables), 24, 120 if examples.inputs.picture else 48)
    sweeps = max(6, round(effort * full)) if thorough else _VALIDATION_SWEEPS
    return replace(params, sweeps=sweeps, rows=(max(1_000, last // (4 if thorough else 2)), last))


def first_size(examples: Examples) -> int:
    """The tables in the first validation fits."""
    if examples.inputs.picture is not None:
        return _IMAGE_FIT
    return max(min(4 * examples.classes, 128), min(_SMALL_FIT, len(examples) // 4), 16)


class Tuner:
    """A coordinate search. Each step tries a few options side by side and keeps the one with the lowest loss."""

    best: ValidationFit

    def __init__(
        self, validation: CrossValidation, examples: Examples, start: Hyperparameters, fixed: set[str]
    ) -> None:
        """`fixed` names the hyperparameters that the user has set."""
        self._validation, self._examples, self._fixed = validation, examples, fixed
        self._params, self._tables, self._share = start, start.tables, 1.0

    def tune(self) -> None:
        examples, small = self._examples, first_size(self._examples)
        images, varies = examples.inputs.picture is not None, "augmentation" not in self._fixed
        jitters = varies and not images and len(examples) < _MOST_BATCH_ROWS and len(examples.inputs) <= _JITTER_COLUMNS
        if jitters and len(examples) < _FEW_ROWS:
            # Few rows nearly always gain from jitter, and are too few to show it, so it must be shown to hurt.
            self._params = replace(self._params, augmentation=Augmentation(blend=0.3, jitter=0.6))
        self._scale_to(small, *((_IMAGE_SHARE, _LEAST_IMAGES) if images else (1.0, _LEAST_ROWS)))
        self._climb_sharpness(2.0, steps=4)
        if jitters:
            self._tune_jitter()
        elif varies and images:
            self._tune_warps()
        if "differences" not in self._fixed:
            self._try([replace(self._params, differences=False)], margin=-0.5)
        self._scale_to(max(small, _LARGE_FIT), 1.0, _LEAST_ROWS)
        if "categories_first" not in self._fixed:
            self._try([replace(self._params, categories_first=True)])
        self._climb_sharpness(math.sqrt(2), steps=3)

    def choose_size(self, fewest: int, most: int) -> None:
        """The smallest number of tables, in steps of two, that is within noise of the best."""
        while self._params.tables < most:
            before = self.best.loss
            grew = self._try(self._resized(min(most, 2 * self._params.tables)), margin=1)
            # On very many rows, gains that nobody would want are still beyond noise.
            if not grew or self.best.loss > before * (1 - _NEGLIGIBLE_SHARE):
                break
        leader = self.best
        while self._params.tables > fewest:
            smaller = min(
                self._validation.run(self._resized(max(fewest, self._params.tables // 2))), key=lambda p: p.loss
            )
            clearly_worse = leader.lead(smaller) > 1 and smaller.loss > leader.loss + _NEGLIGIBLE_LOSS
            if clearly_worse or smaller.extra_mistakes(leader) > 1:
                break
            self.best, self._params = smaller, smaller.params
            leader = min(leader, smaller, key=lambda fit: fit.loss)
        self._tables = self._params.tables

    def grow_if_clearly_better(self, tables: int) -> bool:
        """Take so many tables if they make fewer mistakes, beyond noise and by enough to matter."""
        if not _NOTABLY_MORE * self._tables <= tables <= _LARGE_FIT:
            return False
        self._try([])
        larger = min(self._validation.run(self._resized(tables), self._share), key=lambda fit: fit.loss)
        saved = np.average(self.best.mistakes - larger.mistakes, weights=larger.weights)
        if saved <= _NOTABLE_MISTAKES or larger.lead(self.best) <= 2:
            return False
        self.best, self._params, self._tables = larger, larger.params, tables
        return True

    def final_hyperparameters(self, effort: float) -> Hyperparameters:
        """Long training is better unless the rows are few and noisy, where stopping early is what regularises."""
        thorough = scheduled(replace(self._params, tables=self._tables), self._examples, True, effort)
        surely = self._examples.inputs.picture is not None or self._params.sharpness > 4 or len(self._examples) > 50_000
        if surely or self._try([replace(self._params, sweeps=3 * _VALIDATION_SWEEPS)], margin=-0.5):
            return thorough
        return replace(thorough, sweeps=min(thorough.sweeps, _VALIDATION_SWEEPS))

    def _scale_to(self, tables: int, share: float, least_rows: int) -> None:
        """A smaller network on proportionally fewer rows overfits about as much, so it wants the same settings."""
        tables = min(tables, self._tables)
        self._params = self._sized(self._params, tables)
        self._share = min(1.0, max(share * tables / self._tables, least_rows / len(self._examples)))

    def _sized(self, params: Hyperparameters, tables: int) -> Hyperparameters:
        return scheduled(replace(params, tables=tables), self._examples, thorough=False)

    def _resized(self, tables: int) -> list[Hyperparameters]:
        """Fewer tables each have more to say, so they may want sharper logits."""
        factors = (1.0,) if "sharpness" in self._fixed else (1.0, (self._params.tables / tables) ** 0.5)
        return [self._sized(_sharpened(self._params, factor), tables) for factor in factors]

    def _try(self, options: list[Hyperparameters], margin: float = 0.0) -> bool:
        """Move to the best of `options` if it leads the present one by more than `margin` standard errors."""
        self.best, *others = self._validation.run([self._params, *options], self._share)
        rival = min(others, key=lambda fit: fit.loss, default=self.best)
        moves = rival is not self.best and rival.lead(self.best) > margin
        if moves:
            self.best, self._params = rival, rival.params
        return moves

    def _climb_sharpness(self, factor: float, steps: int) -> None:
        """Try the way that calibration points first, and the other only if that fails at once."""
        self._try([])
        if "sharpness" in self._fixed:
            return
        first = factor if self.best.calibration > 0.9 else 1 / factor
        for direction in (first, 1 / first):
            taken = 0
            while taken < steps and self._try([_sharpened(self._params, direction)]):
                taken += 1
            if taken:
                return

    def _try_augmentations(self, *options: Augmentation, margin: float = 0.0) -> bool:
        return self._try([replace(self._params, augmentation=option) for option in options], margin)

    def _tune_jitter(self) -> None:
        if self._params.augmentation:
            self._try_augmentations(Augmentation(), Augmentation(blend=0.6), margin=1)
        elif self._try_augmentations(Augmentation(blend=0.4), Augmentation(jitter=0.4)):
            stronger = Augmentation(blend=0.7) if self._params.augmentation.blend else Augmentation(jitter=0.7)
            self._try_augmentations(stronger, Augmentation(blend=0.4, jitter=0.4))

    def _tune_warps(self) -> None:
        if self._try_augmentations(Augmentation(shift=0.5), Augmentation(slide=1.0)):
            found = self._params.augmentation
            stronger = Augmentation(shift=2 * found.shift, slide=2 * found.slide)
            self._try_augmentations(stronger, replace(found, shift=1.5 * found.shift, warp=0.6))
        # Mirroring changes the meaning of digits and letters, so it must prove itself beyond noise.
        self._try_augmentations(replace(self._params.augmentation, flip=True), margin=1)


def _sharpened(params: Hyperparameters, factor: float) -> Hyperparameters:
    """Sharpness keeps to quarter octaves, so that a step back finds its validation fit already run."""
    octaves = round(4 * math.log2(np.clip(params.sharpness * factor, *_SHARPNESS))) / 4
    return replace(params, sharpness=round(2**octaves, 2))
