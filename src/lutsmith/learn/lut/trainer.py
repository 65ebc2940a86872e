"""Block coordinate descent with given hyperparameters. Each sweep draws a fresh batch and updates every table on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lutsmith.learn.augment.augmenter import Augmentation
from lutsmith.learn.lut.batches import BatchLoss, Sampler, Sampling
from lutsmith.learn.lut.budget import Budget
from lutsmith.learn.lut.ensemble import Ensemble
from lutsmith.learn.lut.state import CANDIDATE_BLOCK, ROW_BLOCK, Batch, Tables, UpdateParameters
from lutsmith.model import UNWIRED, Array, Bits
from lutsmith.runtime.kernels.planes import BLOCK
from lutsmith.runtime.lowerings import bit_tests

# Called with the share of a sweep that has just been done, and the loss.
Advance = Callable[[float, float], None]

_POLISH = 0.25  # the last share of the sweeps, which only update entries
_MOMENTUM = 0.8
_MANY_CATEGORIES = 64
_MARGIN = 0.4  # times the sharpness past 1, taken off the true class's logit
_MOST_OVERSAMPLING = 6
_OFFERED_BLOCKS = 16  # in one sweep
_SEARCHED_BLOCKS = 4  # in one update
_SAMPLED = (1_500, 0.25, 20_000)  # rows for a search: at least, as a share of the batch, and at most


@dataclass(frozen=True)
class Hyperparameters:
    tables: int
    sharpness: float = 4.0  # logits are sharpness / sqrt(tables) times the scores
    augmentation: Augmentation = field(default_factory=Augmentation)
    differences: bool = True  # whether bits on sums and differences of columns are offered
    categories_first: bool = False  # whether the early sweeps offer only the bits of `CandidateBits.categories`
    sweeps: int = 40
    rows: tuple[int, int] = (8_000, 32_000)  # in the first and the last batch

    @property
    def wiring_sweeps(self) -> int:
        return math.ceil(self.sweeps * (1 - _POLISH))


class CandidateBits:
    """The candidate bits, with what training needs to know of each."""

    def __init__(self, bits: Bits, budget: Budget) -> None:
        self.bits, self.budget = bits, budget
        self.tests = bit_tests(bits, budget.examples.inputs.codes)
        self.prices = budget.bit_prices(bits)
        self.plain = np.flatnonzero(np.count_nonzero(bits.signs, axis=1) == 1)
        # Each of many categories has so few rows that a threshold on noise would beat it to a pin.
        many = [column for column, names in budget.examples.inputs.categories.items() if len(names) > _MANY_CATEGORIES]
        self.categories = np.flatnonzero(np.isin(bits.columns[:, 0], many) & bits.equals)


class Trainer:
    """Between sweeps, its `ensemble` may be resized and its sampler's augmenter replaced."""

    def __init__(
        self, sampler: Sampler, candidates: CandidateBits, params: Hyperparameters, rng: np.random.Generator
    ) -> None:
        self.sampler, self._candidates, self._params, self._rng = sampler, candidates, params, rng
        bias = sampler.loss.initial_bias(sampler.augmenter.examples)
        self.ensemble = Ensemble.empty(candidates.bits, len(bias)).resized(params.tables)
        self.ensemble.bias = bias / self.scale
        self.batch_loss = BatchLoss(math.inf, 1.0)

    @property
    def scale(self) -> float:
        """From scores to the logits that training sees."""
        return self._params.sharpness / math.sqrt(len(self.ensemble))

    def sweep(self, index: int, advance: Advance) -> None:
        """Update every table once: its entries and, unless this is a late sweep, its pins and votes."""
        ensemble, rng, rewires = self.ensemble, self._rng, index < self._params.wiring_sweeps
        if rewires:
            ensemble.revive(rng)
        else:
            ensemble.bias = np.rint(ensemble.bias)
        searched = self._searched_bits(index) if rewires else np.empty(0, np.intp)
        live = np.concatenate([searched, np.setdiff1d(ensemble.wires, np.append(searched, UNWIRED))])
        sampling = self._sampling(min(1.0, index / (self._params.sweeps - 1)))
        tests = self._candidates.tests[live]
        batch, self.batch_loss = self.sampler.draw(ensemble, sampling, tests, len(searched) // CANDIDATE_BLOCK, rng)
        typical_importance = float(np.median(ensemble.importance))
        tables, params = self._tables(live, typical_importance), self._update_parameters(batch, typical_importance)
        # Tables updated one after another search the same candidate blocks, which are then in the cache.
        first_blocks = np.arange(len(ensemble)) * len(batch.packed) // len(ensemble)
        updates = np.column_stack(
            [rng.permutation(len(ensemble)), rng.integers(ROW_BLOCK, size=len(ensemble)), first_blocks]
        )
        for done in self.sampler.backend.update_tables(
            batch, tables, params, updates, rng.random(2 * ROW_BLOCK, np.float32)
        ):
            advance(done / len(updates), self.batch_loss.loss)
        ensemble.wires = np.append(live, UNWIRED)[tables.wires]

    def _sampling(self, stage: float) -> Sampling:
        """Batches grow over the sweeps. Their noise falls as they do, which anneals."""
        params, examples = self._params, self.sampler.augmenter.examples
        first, last = params.rows
        rows = first * (last / first) ** stage
        oversampling = int(np.clip(0.7 / max(self.batch_loss.error, 1e-9), 1, _MOST_OVERSAMPLING))
        if not params.augmentation:
            rows = min(rows, len(examples))
            oversampling = min(oversampling, int(len(examples) / rows))
        # With a margin, the common categories would take the pins that the rare ones need.
        margin = 0.0 if params.categories_first else _MARGIN * max(0, params.sharpness - 1)
        return Sampling(math.ceil(rows / BLOCK) * BLOCK, oversampling, params.augmentation, self.scale, margin)

    def _searched_bits(self, sweep: int) -> Array:
        """Whole blocks of candidates: all of them, or a random part that favours those in use."""
        offered = np.arange(len(self._candidates.bits)) if self._params.differences else self._candidates.plain
        if self._params.categories_first and 2 * sweep < self._params.sweeps and len(self._candidates.categories):
            offered = self._candidates.categories
        most = _OFFERED_BLOCKS * CANDIDATE_BLOCK
        if len(offered) > most:
            waits = self._rng.exponential(size=len(self._candidates.bits) + 1)
            waits[self.ensemble.wires] /= 3
            offered = offered[np.sort(np.argpartition(waits[offered], most)[:most])]
        return np.resize(self._rng.permutation(offered), -(-len(offered) // CANDIDATE_BLOCK) * CANDIDATE_BLOCK)

    def _tables(self, live: Array, typical_importance: float) -> Tables:
        """The ensemble, wired to the planes of the `live` bits. All else is shared with it."""
        ensemble = self.ensemble
        plane_of = np.full(len(self._candidates.bits) + 1, len(live), np.int32)
        plane_of[live[::-1]] = np.arange(len(live))[::-1]
        wires = plane_of[ensemble.wires]
        prices = (typical_importance or 0.05 / len(ensemble)) * self._candidates.prices[live]
        return Tables(
            wires=wires,
            truths=ensemble.truths,
            momenta=ensemble.momenta,
            votes=ensemble.votes,
            bias=ensemble.bias,
            importance=ensemble.importance,
            uses=np.bincount(wires.ravel(), minlength=len(live) + 1).astype(np.int32),
            prices=np.append(prices, 0).astype(np.float32),
        )

    def _update_parameters(self, batch: Batch, typical_importance: float) -> UpdateParameters:
        budget, rows, rewires = self._candidates.budget, len(batch.weights), len(batch.packed) > 0
        fewest, share, most = _SAMPLED
        return UpdateParameters(
            scale=self.scale,
            samples=int(ROW_BLOCK * min(max(share, fewest / rows), most / rows, 2)),
            candidate_blocks=min(_SEARCHED_BLOCKS, len(batch.packed)),
            revotes=rewires and len(self.ensemble.bias) > 2,
            vote_price=budget.vote_price * typical_importance,
            momentum=0.0 if rewires else _MOMENTUM,
        )
