"""Drawing the rows that one sweep learns from.

Most rows are easy and teach nothing. Many are drawn and scored, which is cheap, and the hard ones are kept
preferentially, with weights that keep the pool unbiased.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lutsmith.kernels.planes import BLOCK
from lutsmith.kernels.simd import aligned_zeros
from lutsmith.kernels.threads import for_each
from lutsmith.kernels.wiring.state import Pool
from lutsmith.learn.wiring.augment import Augmentation, Augmenter
from lutsmith.learn.wiring.network import Network
from lutsmith.model.arrays import Array

_GROSS_ERROR, _CHANCE_ROWS, _MOST_CORRECTIONS = 0.3, 20, 8


@dataclass(frozen=True)
class Draw:
    rows: int  # a whole number of blocks
    surplus: int  # rows drawn for each one kept
    augmentation: Augmentation
    scale: float
    margin: float  # taken off the true class's logit


class Difficulty(NamedTuple):
    """How the network did on the rows drawn, before learning from them."""

    loss: float
    doubt: float  # mean probability of the wrong classes, margin included


def draw_pool(
    augmenter: Augmenter, network: Network, draw: Draw, tests: Array, slabs: int, rng: np.random.Generator
) -> tuple[Pool, Difficulty]:
    """A pool with a plane for each of `tests`, of which the first `slabs` slabs can be searched."""
    examples, device = augmenter.examples, augmenter.device
    scorer = device.scorer(examples.inputs, *network.parts(), network.bias, draw.scale, draw.margin)
    held_tests = device.hold(tests)
    pool = Pool(
        *device.new_bits(len(tests), slabs, draw.rows),
        targets=np.empty(draw.rows, np.int32),
        weights=np.empty(draw.rows, np.float32),
        odds=aligned_zeros((examples.classes, draw.rows + 16), np.float32),  # padded against cache conflicts
        all_odds=np.ones(draw.rows, np.float32),
    )
    drawn = examples.draw(draw.rows * draw.surplus, rng)
    step = device.part_cells // (draw.surplus * len(examples.inputs)) // BLOCK * BLOCK
    step = min(max(step, BLOCK), device.part_rows)
    rngs = list(map(np.random.default_rng, rng.integers(2**63, size=-(-draw.rows // step))))
    sums = np.zeros((len(rngs), 2))

    def fill(part: int) -> None:
        start, stop = part * step, min(draw.rows, (part + 1) * step)
        chosen = drawn[start * draw.surplus : stop * draw.surplus]
        codes, rows = augmenter.vary(chosen, draw.augmentation, rngs[part])
        targets = examples.targets[chosen]
        odds, own = scorer(codes, rows, targets)
        doubt = np.maximum(1 - own, 0)
        sums[part] = np.log1p(doubt / own * np.exp(-draw.margin)).sum(), doubt.sum()
        kept, pool.weights[start:stop] = _priority_sample(doubt + 0.3 * np.sqrt(doubt) + 1e-3, stop - start, rngs[part])
        pool.targets[start:stop], pool.odds[:, start:stop] = targets[kept], device.columns(odds, kept)
        device.add_bits(codes, rows[kept], held_tests, pool, start)

    for_each(fill, len(rngs), device.threads)
    pool.weights[:] /= pool.weights.sum()
    _correct_bias(pool, network, draw.scale)
    return pool, Difficulty(*(sums.sum(axis=0) / len(drawn)).tolist())


def _correct_bias(pool: Pool, network: Network, scale: float) -> None:
    """Bring back a class that is expected far more or less often than it occurs, as may happen when tables are cut.

    Visits make only small changes to the bias, and a class with no chance at all pulls on no table.
    """
    odds, chance = pool.odds[:, : len(pool.targets)], _CHANCE_ROWS / len(pool.targets)
    occurs = np.bincount(pool.targets, pool.weights, len(odds))
    for _ in range(_MOST_CORRECTIONS):
        errors = np.log((occurs + chance) / (np.einsum("cr,r->c", odds, pool.weights) + chance))
        steps = np.where(np.abs(errors) > _GROSS_ERROR, np.rint(errors / scale), 0)
        if not steps.any():
            return
        network.bias += steps
        odds *= np.exp(scale * steps).astype(np.float32)[:, None]
        odds /= odds.sum(axis=0)


def _priority_sample(importance: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Exactly `count` indices, and weights that make any sum over them unbiased (Duffield, Lund and Thorup)."""
    if count == len(importance):
        return np.arange(count), np.ones(count)
    priorities = importance / (1 - rng.random(len(importance)))
    order = np.argpartition(-priorities, count)
    kept = np.sort(order[:count])
    return kept, np.maximum(1, priorities[order[count]] / importance[kept])
