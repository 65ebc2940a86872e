"""Importance sampling of the batch that one sweep learns from.

Most rows are easy and teach nothing. Many are drawn and scored, which is cheap, and the hard ones are kept
preferentially, with weights that keep the batch unbiased.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lutsmith.jit.simd import aligned_zeros
from lutsmith.jit.threads import for_each
from lutsmith.learn.augment.augmenter import Augmentation, Augmenter
from lutsmith.learn.losses.base import Loss
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.ensemble import Ensemble
from lutsmith.learn.lut.state import Batch
from lutsmith.model import Array
from lutsmith.runtime.kernels.planes import BLOCK


@dataclass(frozen=True)
class Sampling:
    rows: int  # a whole number of blocks
    oversampling: int  # rows drawn for each one kept
    augmentation: Augmentation
    scale: float
    margin: float


class BatchLoss(NamedTuple):
    """The means of `Predictions` over the rows drawn, before learning from them."""

    loss: float
    error: float


@dataclass
class Sampler:
    backend: CpuBackend
    augmenter: Augmenter
    loss: Loss

    def draw(
        self, ensemble: Ensemble, how: Sampling, tests: Array, candidate_blocks: int, rng: np.random.Generator
    ) -> tuple[Batch, BatchLoss]:
        """A batch with a plane for each of `tests`, of which so many leading blocks can be searched."""
        examples, backend = self.augmenter.examples, self.backend
        predict, held_tests = backend.predictor(examples.inputs, *ensemble.parts(), self.loss), backend.hold(tests)
        planes, packed = backend.new_bits(len(tests), candidate_blocks, how.rows)
        batch = Batch(planes, packed, np.empty(how.rows, np.float32))
        targets = np.empty(how.rows, examples.targets.dtype)
        values = aligned_zeros((len(ensemble.bias), how.rows + 16), np.float32)  # padded against cache conflicts
        drawn = examples.draw(how.rows * how.oversampling, rng)
        step = backend.part_cells // (how.oversampling * len(examples.inputs)) // BLOCK * BLOCK
        step = min(max(step, BLOCK), backend.part_rows)
        rngs = list(map(np.random.default_rng, rng.integers(2**63, size=-(-how.rows // step))))
        sums = np.zeros((len(rngs), 2))

        def fill(part: int) -> None:
            start, stop = part * step, min(how.rows, (part + 1) * step)
            chosen = drawn[start * how.oversampling : stop * how.oversampling]
            codes, rows = self.augmenter.vary(chosen, how.augmentation, rngs[part])
            predicted, losses, errors = predict(
                codes, rows, ensemble.bias, examples.targets[chosen], how.scale, how.margin
            )
            sums[part] = losses.sum(), errors.sum()
            kept, weights = _priority_sample(errors + 0.3 * np.sqrt(errors) + 1e-3, stop - start, rngs[part])
            batch.weights[start:stop], targets[start:stop] = weights, examples.targets[chosen[kept]]
            values[:, start:stop] = backend.columns(predicted, kept)
            backend.add_bits(codes, rows[kept], held_tests, batch, start)

        for_each(fill, len(rngs), backend.threads)
        batch.weights[:] /= batch.weights.sum()
        state = self.loss.state(values, targets, batch.weights, ensemble.bias, how.scale)
        return batch._replace(loss=state), BatchLoss(*(sums.sum(axis=0) / len(drawn)).tolist())


def _priority_sample(importance: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Exactly `count` indices, and weights that make any sum over them unbiased (Duffield, Lund and Thorup)."""
    if count == len(importance):
        return np.arange(count), np.ones(count)
    priorities = importance / (1 - rng.random(len(importance)))
    order = np.argpartition(-priorities, count)
    kept = np.sort(order[:count])
    return kept, np.maximum(1, priorities[order[count]] / importance[kept])
