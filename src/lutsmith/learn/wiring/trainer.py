"""Training with given settings: sweeps, each of which draws a fresh pool of rows and refits every table against it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lutsmith.kernels.planes import BLOCK
from lutsmith.kernels.wiring.state import SLAB, STRIPE, Pool, Rules, Tables
from lutsmith.learn.wiring.augment import Augmentation, Augmenter
from lutsmith.learn.wiring.budget import Budget
from lutsmith.learn.wiring.network import Network
from lutsmith.learn.wiring.pool import Difficulty, Draw, draw_pool
from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED
from lutsmith.model.bits import Bits
from lutsmith.model.compiled import bit_tests

# Called with the share of a sweep that has just been done, and the loss.
Advance = Callable[[float, float], None]

_POLISH = 0.25  # the last share of the sweeps, which only refit entries
_MEMORY = 0.8
_MANY_CATEGORIES = 64
_MARGIN = 0.4  # times the sharpness past 1, taken off the true class's logit
_MOST_SURPLUS = 6
_OFFERED_SLABS = 16  # in one sweep
_SEARCHED_SLABS = 4  # in one visit
_SAMPLED = (1_500, 0.25, 20_000)  # rows for a search: at least, as a share of the pool, and at most


@dataclass(frozen=True)
class Recipe:
    tables: int
    sharpness: float = 4.0  # logits are sharpness / sqrt(tables) times the scores
    augmentation: Augmentation = field(default_factory=Augmentation)
    differences: bool = True  # whether bits on sums and differences of columns are offered
    categories_first: bool = False  # whether the early sweeps offer only the bits of `Catalogue.categories`
    sweeps: int = 40
    rows: tuple[int, int] = (8_000, 32_000)  # in the first and the last pool

    @property
    def wiring_sweeps(self) -> int:
        return math.ceil(self.sweeps * (1 - _POLISH))


class Catalogue:
    """The candidate bits, with what training needs to know of each."""

    def __init__(self, bits: Bits, budget: Budget) -> None:
        self.bits, self.budget = bits, budget
        self.tests = bit_tests(bits, budget.examples.inputs)
        self.prices = budget.bit_prices(bits)
        self.plain = np.flatnonzero(np.count_nonzero(bits.signs, axis=1) == 1)
        # Each of many categories has so few rows that a threshold on noise would beat it to a pin.
        many = [column for column, names in budget.examples.inputs.categories.items() if len(names) > _MANY_CATEGORIES]
        self.categories = np.flatnonzero(np.isin(bits.columns[:, 0], many) & bits.equals)


class Trainer:
    """Between sweeps, its `network` may be resized and its `augmenter` replaced."""

    def __init__(self, augmenter: Augmenter, catalogue: Catalogue, recipe: Recipe, rng: np.random.Generator) -> None:
        self.augmenter, self._catalogue, self._recipe, self._rng = augmenter, catalogue, recipe, rng
        examples = augmenter.examples
        self.network = Network.empty(catalogue.bits, examples.classes).resized(recipe.tables)
        shares = np.bincount(examples.targets, examples.weights, examples.classes) + 1
        self.network.bias = np.log(shares / shares.max()) / self.scale
        self.difficulty = Difficulty(math.log(examples.classes), 1.0)

    @property
    def scale(self) -> float:
        """From scores to the logits that training sees."""
        return self._recipe.sharpness / math.sqrt(len(self.network))

    def sweep(self, index: int, advance: Advance) -> None:
        """Refit every table once: its entries and, unless this is a late sweep, its pins and votes."""
        network, rng, rewires = self.network, self._rng, index < self._recipe.wiring_sweeps
        if rewires:
            network.revive(rng)
        else:
            network.bias = np.rint(network.bias)
        searched = self._searched_bits(index) if rewires else np.empty(0, np.intp)
        live = np.concatenate([searched, np.setdiff1d(network.wires, np.append(searched, UNWIRED))])
        draw = self._draw(min(1.0, index / (self._recipe.sweeps - 1)))
        tests = self._catalogue.tests[live]
        pool, self.difficulty = draw_pool(self.augmenter, network, draw, tests, len(searched) // SLAB, rng)
        typical_worth = float(np.median(network.worth))
        tables, rules = self._tables(live, typical_worth), self._rules(pool, typical_worth)
        # Tables visited one after another search the same slabs, which are then in the cache.
        first_slabs = np.arange(len(network)) * len(pool.packed) // len(network)
        visits = np.column_stack([rng.permutation(len(network)), rng.integers(STRIPE, size=len(network)), first_slabs])
        for done in self.augmenter.device.revisit(pool, tables, rules, visits, rng.random(2 * STRIPE, np.float32)):
            advance(done / len(visits), self.difficulty.loss)
        network.wires = np.append(live, UNWIRED)[tables.wires]

    def _draw(self, stage: float) -> Draw:
        """Pools grow over the sweeps. Their noise falls as they do, which anneals."""
        recipe, examples = self._recipe, self.augmenter.examples
        first, last = recipe.rows
        rows = first * (last / first) ** stage
        surplus = int(np.clip(0.7 / max(self.difficulty.doubt, 1e-9), 1, _MOST_SURPLUS))
        if not recipe.augmentation:
            rows = min(rows, len(examples))
            surplus = min(surplus, int(len(examples) / rows))
        # With a margin, the common categories would take the pins that the rare ones need.
        margin = 0.0 if recipe.categories_first else _MARGIN * max(0, recipe.sharpness - 1)
        return Draw(math.ceil(rows / BLOCK) * BLOCK, surplus, recipe.augmentation, self.scale, margin)

    def _searched_bits(self, sweep: int) -> Array:
        """Whole slabs of candidates: all of them, or a random part that favours those in use."""
        offered = np.arange(len(self._catalogue.bits)) if self._recipe.differences else self._catalogue.plain
        if self._recipe.categories_first and 2 * sweep < self._recipe.sweeps and len(self._catalogue.categories):
            offered = self._catalogue.categories
        most = _OFFERED_SLABS * SLAB
        if len(offered) > most:
            waits = self._rng.exponential(size=len(self._catalogue.bits) + 1)
            waits[self.network.wires] /= 3
            offered = offered[np.sort(np.argpartition(waits[offered], most)[:most])]
        return np.resize(self._rng.permutation(offered), -(-len(offered) // SLAB) * SLAB)

    def _tables(self, live: Array, typical_worth: float) -> Tables:
        """The network, wired to the planes of the `live` bits. All else is shared with it."""
        network = self.network
        plane_of = np.full(len(self._catalogue.bits) + 1, len(live), np.int32)
        plane_of[live[::-1]] = np.arange(len(live))[::-1]
        wires = plane_of[network.wires]
        prices = (typical_worth or 0.05 / len(network)) * self._catalogue.prices[live]
        return Tables(
            wires=wires,
            truths=network.truths,
            leanings=network.leanings,
            votes=network.votes,
            bias=network.bias,
            worth=network.worth,
            uses=np.bincount(wires.ravel(), minlength=len(live) + 1).astype(np.int32),
            prices=np.append(prices, 0).astype(np.float32),
        )

    def _rules(self, pool: Pool, typical_worth: float) -> Rules:
        budget, rows, rewires = self._catalogue.budget, len(pool.targets), len(pool.packed) > 0
        fewest, share, most = _SAMPLED
        return Rules(
            scale=self.scale,
            samples=int(STRIPE * min(max(share, fewest / rows), most / rows, 2)),
            slabs=min(_SEARCHED_SLABS, len(pool.packed)),
            revotes=rewires and budget.examples.classes > 2,
            vote_price=budget.vote_price * typical_worth,
            memory=0.0 if rewires else _MEMORY,
        )
