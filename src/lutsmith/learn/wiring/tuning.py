"""Choosing a recipe from the data: sharpness, augmentation, kinds of bits, length of training and, if asked, size."""

import math
from dataclasses import replace

import numpy as np

from lutsmith.learn.examples import Examples
from lutsmith.learn.wiring.augment import Augmentation
from lutsmith.learn.wiring.pilots import Pilot, Pilots
from lutsmith.learn.wiring.trainer import Recipe

_PILOT_SWEEPS = 10
_FULL_SWEEPS = 60  # for `_LARGE_PILOT` tables; more tables settle in fewer
_SMALL_PILOT, _IMAGE_PILOT, _LARGE_PILOT = 96, 256, 512
_LEAST_ROWS, _LEAST_IMAGES = 4_000, 1_500  # that a pilot learns from
_IMAGE_SHARE = 0.4  # a pilot is too short to learn its images by heart, as the final training may, unless they are few
_MOST_POOL_ROWS = 128_000
_FEW_ROWS = 1_000
_JITTER_COLUMNS = 256  # in wider rows, even the nearest neighbours are far
_SHARPNESS = (0.25, 32.0)
_NOTABLY_MORE, _NOTABLE_MISTAKES = 1.15, 0.015
_NEGLIGIBLE_LOSS, _NEGLIGIBLE_SHARE = 0.02, 0.02


def scheduled(recipe: Recipe, examples: Examples, thorough: bool, effort: float = 1.0) -> Recipe:
    """The recipe with the sweeps and pools of a pilot, or of a full training.

    A pool needs rows in proportion to the entries that it must set, and no more than the data can be varied into.
    """
    wanted = max(recipe.tables * 64, 32_000) if thorough else max(recipe.tables * 32, 8_000)
    affordable = max(_MOST_POOL_ROWS * 16 // max(16, examples.classes), 2 * examples.classes)
    last = max(1_000, min(wanted, affordable, len(examples) * (16 if thorough else 6)))
    full = np.clip(_FULL_SWEEPS * math.sqrt(_LARGE_PILOT / recipe.tables), 24, 120 if examples.image_shape else 48)
    sweeps = max(6, round(effort * full)) if thorough else _PILOT_SWEEPS
    return replace(recipe, sweeps=sweeps, rows=(max(1_000, last // (4 if thorough else 2)), last))


def first_size(examples: Examples) -> int:
    """The tables in the first pilots."""
    if examples.image_shape is not None:
        return _IMAGE_PILOT
    return max(min(4 * examples.classes, 128), min(_SMALL_PILOT, len(examples) // 4), 16)


class Tuner:
    """A coordinate search. Each step tries a few recipes side by side and keeps the one with the lowest loss."""

    best: Pilot

    def __init__(self, pilots: Pilots, examples: Examples, start: Recipe, fixed: set[str]) -> None:
        """`fixed` names the fields of the recipe that the user has set."""
        self._pilots, self._examples, self._fixed = pilots, examples, fixed
        self._recipe, self._tables, self._share = start, start.tables, 1.0

    def tune(self) -> None:
        examples, small = self._examples, first_size(self._examples)
        images, varies = examples.image_shape is not None, "augmentation" not in self._fixed
        jitters = varies and not images and len(examples) < _MOST_POOL_ROWS and len(examples.inputs) <= _JITTER_COLUMNS
        if jitters and len(examples) < _FEW_ROWS:
            # Few rows nearly always gain from jitter, and are too few to show it, so it must be shown to hurt.
            self._recipe = replace(self._recipe, augmentation=Augmentation(blend=0.3, jitter=0.6))
        self._scale_to(small, *((_IMAGE_SHARE, _LEAST_IMAGES) if images else (1.0, _LEAST_ROWS)))
        self._climb_sharpness(2.0, steps=4)
        if jitters:
            self._tune_jitter()
        elif varies and images:
            self._tune_warps()
        if "differences" not in self._fixed:
            self._try([replace(self._recipe, differences=False)], margin=-0.5)
        self._scale_to(max(small, _LARGE_PILOT), 1.0, _LEAST_ROWS)
        if "categories_first" not in self._fixed:
            self._try([replace(self._recipe, categories_first=True)])
        self._climb_sharpness(math.sqrt(2), steps=3)

    def choose_size(self, fewest: int, most: int) -> None:
        """The smallest number of tables, in steps of two, that is within noise of the best."""
        while self._recipe.tables < most:
            before = self.best.loss
            grew = self._try(self._resized(min(most, 2 * self._recipe.tables)), margin=1)
            # On very many rows, gains that nobody would want are still beyond noise.
            if not grew or self.best.loss > before * (1 - _NEGLIGIBLE_SHARE):
                break
        leader = self.best
        while self._recipe.tables > fewest:
            smaller = min(self._pilots.run(self._resized(max(fewest, self._recipe.tables // 2))), key=lambda p: p.loss)
            clearly_worse = leader.lead(smaller) > 1 and smaller.loss > leader.loss + _NEGLIGIBLE_LOSS
            if clearly_worse or smaller.extra_mistakes(leader) > 1:
                break
            self.best, self._recipe = smaller, smaller.recipe
            leader = min(leader, smaller, key=lambda pilot: pilot.loss)
        self._tables = self._recipe.tables

    def grow_if_clearly_better(self, tables: int) -> bool:
        """Take so many tables if they make fewer mistakes, beyond noise and by enough to matter."""
        if not _NOTABLY_MORE * self._tables <= tables <= _LARGE_PILOT:
            return False
        self._try([])
        larger = min(self._pilots.run(self._resized(tables), self._share), key=lambda pilot: pilot.loss)
        saved = np.average(self.best.mistakes - larger.mistakes, weights=larger.weights)
        if saved <= _NOTABLE_MISTAKES or larger.lead(self.best) <= 2:
            return False
        self.best, self._recipe, self._tables = larger, larger.recipe, tables
        return True

    def final_recipe(self, effort: float) -> Recipe:
        """Long training is better unless the rows are few and noisy, where stopping early is what regularises."""
        thorough = scheduled(replace(self._recipe, tables=self._tables), self._examples, True, effort)
        surely = self._examples.image_shape is not None or self._recipe.sharpness > 4 or len(self._examples) > 50_000
        if surely or self._try([replace(self._recipe, sweeps=3 * _PILOT_SWEEPS)], margin=-0.5):
            return thorough
        return replace(thorough, sweeps=min(thorough.sweeps, _PILOT_SWEEPS))

    def _scale_to(self, tables: int, share: float, least_rows: int) -> None:
        """A smaller network on proportionally fewer rows overfits about as much, so it wants the same settings."""
        tables = min(tables, self._tables)
        self._recipe = self._sized(self._recipe, tables)
        self._share = min(1.0, max(share * tables / self._tables, least_rows / len(self._examples)))

    def _sized(self, recipe: Recipe, tables: int) -> Recipe:
        return scheduled(replace(recipe, tables=tables), self._examples, thorough=False)

    def _resized(self, tables: int) -> list[Recipe]:
        """Fewer tables each have more to say, so they may want sharper logits."""
        factors = (1.0,) if "sharpness" in self._fixed else (1.0, (self._recipe.tables / tables) ** 0.5)
        return [self._sized(_sharpened(self._recipe, factor), tables) for factor in factors]

    def _try(self, recipes: list[Recipe], margin: float = 0.0) -> bool:
        """Move to the best of `recipes` if it leads the present one by more than `margin` standard errors."""
        self.best, *others = self._pilots.run([self._recipe, *recipes], self._share)
        rival = min(others, key=lambda pilot: pilot.loss, default=self.best)
        moves = rival is not self.best and rival.lead(self.best) > margin
        if moves:
            self.best, self._recipe = rival, rival.recipe
        return moves

    def _climb_sharpness(self, factor: float, steps: int) -> None:
        """Try the way that calibration points first, and the other only if that fails at once."""
        self._try([])
        if "sharpness" in self._fixed:
            return
        first = factor if self.best.confidence > 0.9 else 1 / factor
        for direction in (first, 1 / first):
            taken = 0
            while taken < steps and self._try([_sharpened(self._recipe, direction)]):
                taken += 1
            if taken:
                return

    def _try_augmentations(self, *options: Augmentation, margin: float = 0.0) -> bool:
        return self._try([replace(self._recipe, augmentation=option) for option in options], margin)

    def _tune_jitter(self) -> None:
        if self._recipe.augmentation:
            self._try_augmentations(Augmentation(), Augmentation(blend=0.6), margin=1)
        elif self._try_augmentations(Augmentation(blend=0.4), Augmentation(jitter=0.4)):
            stronger = Augmentation(blend=0.7) if self._recipe.augmentation.blend else Augmentation(jitter=0.7)
            self._try_augmentations(stronger, Augmentation(blend=0.4, jitter=0.4))

    def _tune_warps(self) -> None:
        if self._try_augmentations(Augmentation(shift=0.5), Augmentation(slide=1.0)):
            found = self._recipe.augmentation
            stronger = Augmentation(shift=2 * found.shift, slide=2 * found.slide)
            self._try_augmentations(stronger, replace(found, shift=1.5 * found.shift, warp=0.6))
        # Mirroring changes the meaning of digits and letters, so it must prove itself beyond noise.
        self._try_augmentations(replace(self._recipe.augmentation, flip=True), margin=1)


def _sharpened(recipe: Recipe, factor: float) -> Recipe:
    """Sharpness keeps to quarter octaves, so that a step back finds its pilot already run."""
    octaves = round(4 * math.log2(np.clip(recipe.sharpness * factor, *_SHARPNESS))) / 4
    return replace(recipe, sharpness=round(2**octaves, 2))
