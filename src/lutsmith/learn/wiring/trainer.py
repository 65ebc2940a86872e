"""Training with given settings: sweeps, each of which draws a fresh pool of rows and refits every table against it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.kernels.pin_search import SLAB
from lutsmith.kernels.planes import BLOCK
from lutsmith.kernels.rewiring import DRAFT, STRIPE, Pool, Rules, Scratch, Tables, commit_last, revisit
from lutsmith.kernels.threads import for_each, new_relay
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

_WORK_PER_CALL = 1 << 27  # rows times classes between returns to Python, which bounds the wait for Ctrl-C
_RESIZES = (0.15, 0.3, 0.45, 0.6)  # stages at which the number of tables is matched to the budget
_MOST_SURPLUS = 6


@dataclass(frozen=True)
class Recipe:
    tables: int
    sharpness: float = 4.0  # logits are sharpness / sqrt(tables) times the scores
    augmentation: Augmentation = field(default_factory=Augmentation)
    differences: bool = True  # whether bits on sums and differences of columns are offered
    sweeps: int = 40
    rows: tuple[int, int] = (8_000, 32_000)  # in the first and the last pool
    margin: float = 0.4
    votes: tuple[int, int] | None = None
    samples: float = 0.25
    slabs: int = 4
    offered: int = 16
    inertia: float = 0.02
    memory: float = 0.8
    smoothing: float = 0.01
    polish: float = 0.25
    price: float = 1.0
    vprice: float = 1.0


class Catalogue:
    """The candidate bits, with what training needs to know of each."""

    def __init__(self, bits: Bits, budget: Budget) -> None:
        self.bits = bits
        self.tests = bit_tests(bits, budget.examples.inputs)
        self.prices = budget.bit_prices(bits)
        self.plain = np.flatnonzero(np.count_nonzero(bits.signs, axis=1) == 1)


class Trainer:
    def __init__(
        self,
        augmenter: Augmenter,
        catalogue: Catalogue,
        budget: Budget,
        recipe: Recipe,
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        self._augmenter, self._catalogue, self._budget, self._recipe = augmenter, catalogue, budget, recipe
        self._rng, self._threads = rng, threads
        self._network = Network.empty(catalogue.bits, augmenter.examples.classes).resized(recipe.tables)
        self._difficulty = Difficulty(math.log(augmenter.examples.classes), 1.0)
        self.losses: list[float] = []

    @property
    def scale(self) -> float:
        """From scores to the logits that training sees."""
        return self._recipe.sharpness / math.sqrt(len(self._network))

    def train(self, advance: Advance, fills_budget: bool | None = None) -> Network:
        """A network within the budget, unless `fills_budget` is None. If it is true, the recipe's number of tables is only a first guess."""
        recipe, budget = self._recipe, self._budget
        wiring_sweeps = math.ceil(recipe.sweeps * (1 - recipe.polish))
        resizes = {int(stage * recipe.sweeps) for stage in _RESIZES if fills_budget}
        for sweep in range(recipe.sweeps):
            self._sweep(sweep / (recipe.sweeps - 1), sweep < wiring_sweeps, advance)
            self.losses.append(self._difficulty.loss)
            if budget.predictable or fills_budget is None:
                continue
            if sweep in resizes and sweep > 1:
                count = min(2 * len(self._network), budget.fitting_count(self._network))
                self._network = self._network.resized(max(budget.fewest_tables, count))
            elif sweep == wiring_sweeps - 1:
                self._shrink()
        while fills_budget is not None and self._shrink():
            self._sweep(1.0, False, lambda share, loss: None)
        return self._network

    def _shrink(self) -> bool:
        """Drop tables until the rest fit, and say whether any had to go."""
        count = self._budget.fitting_count(self._network)
        if count == 0:
            budget, least = self._budget, self._budget.cost(self._network.resized(1))
            raise LutsmithError(
                f"{budget.name} of {budget.limit:,} {budget.unit} is too small for this data; one table takes {least:,}"
            )
        if count >= len(self._network):
            return False
        self._network = self._network.resized(count)
        return True

    def _sweep(self, stage: float, rewires: bool, advance: Advance) -> None:
        """Refit every table once: its entries and, if it `rewires`, its pins and votes. `stage` runs from 0 to 1."""
        network, rng = self._network, self._rng
        if rewires:
            network.revive(rng)
        else:
            network.bias = np.rint(network.bias)
        searched = self._searched_bits() if rewires else np.empty(0, np.intp)
        live = np.concatenate([searched, np.setdiff1d(network.wires, np.append(searched, UNWIRED))])
        tests, draw = self._catalogue.tests[live], self._draw(stage)
        pool, self._difficulty = draw_pool(
            self._augmenter, network, draw, tests, len(searched) // SLAB, rng, self._threads
        )
        plane_of = np.full(len(self._catalogue.bits) + 1, len(live), np.int32)
        plane_of[live[::-1]] = np.arange(len(live))[::-1]
        wires, typical_worth = plane_of[network.wires], float(np.median(network.worth))
        tables = Tables(
            wires=wires,
            truths=network.truths,
            leanings=network.leanings,
            votes=network.votes,
            bias=network.bias,
            worth=network.worth,
            uses=np.bincount(wires.ravel(), minlength=len(live) + 1).astype(np.int32),
            prices=np.append(
                self._recipe.price * (typical_worth or 0.05 / len(network)) * self._catalogue.prices[live], 0
            ).astype(np.float32),
        )
        rules = self._rules(pool, typical_worth)
        # Tables visited one after another search the same slabs, which are then in the cache.
        first_slabs = np.arange(len(network)) * len(pool.packed) // len(network)
        visits = np.column_stack([rng.permutation(len(network)), rng.integers(STRIPE, size=len(network)), first_slabs])
        for some in np.array_split(visits, min(len(visits), -(-len(visits) * pool.odds.size // _WORK_PER_CALL))):
            self._revisit(pool, tables, rules, some)
            advance(len(some) / len(visits), self._difficulty.loss)
        network.wires = np.append(live, UNWIRED)[wires]

    def _draw(self, stage: float) -> Draw:
        """Pools grow over the sweeps. Their noise falls as they do, which anneals."""
        recipe, examples = self._recipe, self._augmenter.examples
        first, last = recipe.rows
        rows = first * (last / first) ** stage
        surplus = int(np.clip(0.7 / max(self._difficulty.doubt, 1e-9), 1, _MOST_SURPLUS))
        if not recipe.augmentation:
            rows = min(rows, len(examples))
            surplus = min(surplus, int(len(examples) / rows))
        margin = recipe.margin * max(0, recipe.sharpness - 1)
        return Draw(math.ceil(rows / BLOCK) * BLOCK, surplus, recipe.augmentation, self.scale, margin)

    def _searched_bits(self) -> Array:
        """Whole slabs of candidates: all of them, or a random part that favours those in use."""
        offered = np.arange(len(self._catalogue.bits)) if self._recipe.differences else self._catalogue.plain
        most = self._recipe.offered * SLAB
        if len(offered) > most:
            waits = self._rng.exponential(size=len(self._catalogue.bits) + 1)
            waits[self._network.wires] /= 3
            offered = offered[np.sort(np.argpartition(waits[offered], most)[:most])]
        return np.resize(self._rng.permutation(offered), -(-len(offered) // SLAB) * SLAB)

    def _rules(self, pool: Pool, typical_worth: float) -> Rules:
        recipe, rows, rewires = self._recipe, len(pool.targets), len(pool.packed) > 0
        revotes = rewires and self._budget.shares_tables(len(self._network))
        votes = recipe.votes or (0, 1)
        return Rules(
            scale=self.scale,
            samples=int(STRIPE * min(max(recipe.samples, 1500 / rows), 20_000 / rows, 2)),
            slabs=min(recipe.slabs, len(pool.packed)),
            least_vote=votes[0] * revotes,
            most_vote=votes[1] * revotes,
            vote_price=recipe.vprice * self._budget.vote_price * typical_worth,
            whole_bias=False,
            inertia=float(recipe.inertia),
            memory=0.0 if rewires else recipe.memory,
            smoothing=float(recipe.smoothing),
        )

    def _revisit(self, pool: Pool, tables: Tables, rules: Rules, visits: Array) -> None:
        rows, classes = len(pool.targets), len(pool.odds)
        stripes = -(-rows // STRIPE)
        parts = max(1, min(self._threads, stripes // 2))
        work = Scratch(
            noise=self._rng.random(2 * STRIPE, np.float32),
            outputs=np.empty(rows // 32, np.uint32),
            cells=np.empty(rows, np.uint8),
            pulls=np.empty(rows, np.int32),
            picks=np.empty((stripes, rules.samples * 5 // 4 + 8), np.int32),
            counts=np.zeros(stripes, np.int64),
            tension=np.zeros(stripes),
            proposals=np.zeros((rules.slabs, 2)),
            sums=np.zeros((parts, 256), np.int32),
            slopes=np.zeros((stripes, classes, 4)),
            drafts=np.zeros((parts + 1, DRAFT), np.int64),
            changes=np.zeros((parts, 2, classes)),
        )
        relay = new_relay(parts)
        for_each(lambda thread: revisit(pool, tables, rules, work, visits, relay, thread), parts, parts)
        commit_last(tables, work, visits[-1, 0])
