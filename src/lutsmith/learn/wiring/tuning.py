"""Choosing a recipe from the data: sharpness, augmentation, kinds of bits, length of training and, if asked, size."""

from dataclasses import replace

import numpy as np

from lutsmith.learn.examples import Examples
from lutsmith.learn.wiring.augment import Augmentation
from lutsmith.learn.wiring.pilots import Pilot, Pilots
from lutsmith.learn.wiring.trainer import Recipe

PILOT_TABLES = 256

_PILOT_SWEEPS = 12
_FULL_SWEEPS = 60
_SHARPNESS = (0.25, 32.0)
_LEAST_PILOT_ROWS = 4_000
_MOST_POOL_ROWS = 160_000
_ROOT_TWO = 2**0.5


def scheduled(recipe: Recipe, examples: Examples, thorough: bool, effort: float = 1.0) -> Recipe:
    """The recipe with the sweeps and pools of a pilot, or of a full training.

    A pool needs rows in proportion to the entries that it must set, and no more than the data can be varied into.
    """
    wanted = np.clip(recipe.tables * (96 if thorough else 32), 32_000 if thorough else 8_000, _MOST_POOL_ROWS)
    affordable = _MOST_POOL_ROWS * 16 // max(16, examples.classes)
    last = int(max(1_000, min(wanted, affordable, len(examples) * (16 if thorough else 8))))
    sweeps = max(6, round(effort * _FULL_SWEEPS)) if thorough else _PILOT_SWEEPS
    return replace(recipe, sweeps=sweeps, rows=(max(1_000, last // (4 if thorough else 2)), last))


class Tuner:
    """A coordinate search. Each step tries a few recipes side by side and keeps the one with the lowest loss."""

    def __init__(self, pilots: Pilots, examples: Examples, start: Recipe, fixed: set[str]) -> None:
        """`fixed` names the fields of the recipe that the user has set."""
        self._pilots, self._examples, self._fixed, self._tables = pilots, examples, fixed, start.tables
        # A smaller network on proportionally fewer rows overfits about as much, so it wants the same settings.
        tables = min(start.tables, max(PILOT_TABLES, 4 * examples.classes))
        self._share = min(1.0, max(tables / start.tables, _LEAST_PILOT_ROWS / len(examples)))
        self._recipe = self._sized(start, tables)
        self.best: Pilot

    def tune(self) -> None:
        self._climb_sharpness(2.0)
        if "augmentation" not in self._fixed:
            (self._tune_jitter if self._examples.image_shape is None else self._tune_warps)()
        if "differences" not in self._fixed:
            self._try([replace(self._recipe, differences=False)], margin=-0.5)
        if self._recipe.tables < self._tables:
            self._recipe, self._share = self._sized(self._recipe, self._tables), 1.0
        self._climb_sharpness(_ROOT_TWO, steps=1)

    def choose_size(self, fewest: int, most: int) -> None:
        """The smallest number of tables, in steps of two, that is within noise of the best."""
        while self._recipe.tables < most and self._try(self._resized(min(most, 2 * self._recipe.tables)), margin=1):
            pass
        leader = self.best
        while self._recipe.tables > fewest:
            smaller = min(self._pilots.run(self._resized(max(fewest, self._recipe.tables // 2))), key=lambda p: p.loss)
            if smaller.shortfall(leader) > 1:
                break
            self.best, self._recipe = smaller, smaller.recipe
            leader = min(leader, smaller, key=lambda pilot: pilot.loss)

    def final_recipe(self, effort: float) -> Recipe:
        """Long training is better unless the rows are few and noisy, where stopping early is what regularises."""
        thorough = scheduled(self._recipe, self._examples, True, effort)
        surely = self._examples.image_shape is not None or self._recipe.sharpness > 4 or len(self._examples) > 50_000
        longer = replace(self._recipe, sweeps=3 * _PILOT_SWEEPS)
        if surely or self._try([longer], margin=-0.5):
            return thorough
        return replace(thorough, sweeps=min(thorough.sweeps, _PILOT_SWEEPS))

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

    def _climb_sharpness(self, factor: float, steps: int = 4) -> None:
        factors = () if "sharpness" in self._fixed else (factor, 1 / factor)
        for _ in range(steps):
            if not self._try([_sharpened(self._recipe, factor) for factor in factors]):
                break

    def _try_augmentations(self, *options: Augmentation, margin: float = 0.0) -> bool:
        return self._try([replace(self._recipe, augmentation=option) for option in options], margin)

    def _tune_jitter(self) -> None:
        if len(self._examples) < _MOST_POOL_ROWS and self._try_augmentations(
            Augmentation(blend=0.4), Augmentation(jitter=0.4)
        ):
            found = self._recipe.augmentation
            stronger = Augmentation(blend=1.75 * found.blend, jitter=1.75 * found.jitter)
            self._try_augmentations(stronger, Augmentation(blend=0.4, jitter=0.4))

    def _tune_warps(self) -> None:
        if self._try_augmentations(Augmentation(shift=0.5), Augmentation(shift=0.5, warp=0.5)):
            found = self._recipe.augmentation
            self._try_augmentations(Augmentation(shift=1.0, warp=2 * found.warp), Augmentation(shift=0.3, warp=1.0))
        # Mirroring changes the meaning of digits and letters, so it must prove itself beyond noise.
        self._try_augmentations(replace(self._recipe.augmentation, flip=True), margin=1)


def _sharpened(recipe: Recipe, factor: float) -> Recipe:
    return replace(recipe, sharpness=round(float(np.clip(recipe.sharpness * factor, *_SHARPNESS)), 3))
