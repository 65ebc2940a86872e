"""Drawing the rows that one sweep learns from.

Most rows are easy and teach nothing. Many are drawn and scored, which is cheap, and the hard ones are kept
preferentially, with weights that keep the pool unbiased.
"""

from dataclasses import dataclass

import numpy as np

from lutsmith.kernels.pin_search import SLAB_WORDS, lay_out_bits
from lutsmith.kernels.planes import BLOCK, WORDS, encode, new_planes
from lutsmith.kernels.rewiring import Pool
from lutsmith.kernels.simd import aligned_zeros
from lutsmith.kernels.threads import for_each
from lutsmith.learn.wiring.augment import Augmentation, Augmenter
from lutsmith.learn.wiring.network import Network
from lutsmith.model.arrays import Array
from lutsmith.model.compiled import CompiledModel

_PART = 8 * BLOCK  # rows kept by one task
_PART_CELLS = 1 << 24


@dataclass(frozen=True)
class Draw:
    rows: int  # a whole number of blocks
    surplus: int  # rows drawn for each one kept
    augmentation: Augmentation
    scale: float
    margin: float  # taken off the true class's logit


@dataclass(frozen=True)
class Difficulty:
    """How the network did on the rows drawn, before learning from them."""

    loss: float
    doubt: float  # mean probability of the wrong classes, margin included


def draw_pool(
    augmenter: Augmenter, network: Network, draw: Draw, tests: Array, slabs: int, rng: np.random.Generator, threads: int
) -> tuple[Pool, Difficulty]:
    """A pool with a plane for each of `tests`, of which the first `slabs` slabs can be searched."""
    examples = augmenter.examples
    bits, bank = network.parts()
    scorer = CompiledModel(examples.inputs, bits, (bank,), np.zeros(examples.classes))
    pool = Pool(
        planes=aligned_zeros((len(tests) + 1, draw.rows // BLOCK, WORDS), np.uint32),
        packed=aligned_zeros((slabs, draw.rows + 1, SLAB_WORDS), np.uint32),
        targets=np.empty(draw.rows, np.int32),
        weights=np.empty(draw.rows, np.float32),
        odds=aligned_zeros((examples.classes, draw.rows + 16), np.float32),  # padded against cache conflicts
        all_odds=np.ones(draw.rows, np.float32),
    )
    drawn = examples.draw(draw.rows * draw.surplus, rng)
    step = int(np.clip(_PART_CELLS // (draw.surplus * len(examples.inputs)) // BLOCK * BLOCK, BLOCK, _PART))
    rngs = rng.spawn(-(-draw.rows // step))
    sums = np.zeros((len(rngs), 2))

    def fill(part: int) -> None:
        start, stop = part * step, min(draw.rows, (part + 1) * step)
        chosen = drawn[start * draw.surplus : stop * draw.surplus]
        codes, rows = augmenter.vary(chosen, draw.augmentation, rngs[part])
        targets = examples.targets[chosen]
        odds = _probabilities(scorer.scores(codes, 1, rows), network.bias, targets, draw)
        own = odds[targets, np.arange(len(targets))]
        doubt = np.maximum(1 - own, 0)
        sums[part] = np.log1p(doubt / own * np.exp(-draw.margin)).sum(), doubt.sum()
        kept, pool.weights[start:stop] = _priority_sample(doubt + 0.3 * np.sqrt(doubt) + 1e-3, stop - start, rngs[part])
        pool.targets[start:stop], pool.odds[:, start:stop] = targets[kept], odds[:, kept]
        blocks = new_planes((stop - start) // BLOCK, len(tests))
        encode(codes, rows[kept], tests, blocks)
        lay_out_bits(blocks, start // BLOCK, pool.planes, pool.packed)

    for_each(fill, len(rngs), threads)
    pool.weights[:] /= pool.weights.sum()
    return pool, Difficulty(*(sums.sum(axis=0) / len(drawn)).tolist())


def _probabilities(scores: Array, bias: Array, targets: Array, draw: Draw) -> Array:
    """`[classes, rows]`, none of them zero."""
    logits = np.ascontiguousarray(scores.T, np.float32)
    logits += bias[:, None].astype(np.float32)
    logits *= np.float32(draw.scale)
    logits[targets, np.arange(len(targets))] -= draw.margin
    logits -= logits.max(axis=0)
    odds = np.exp(np.maximum(logits, -40, out=logits), out=logits)
    odds /= odds.sum(axis=0)
    return odds


def _priority_sample(importance: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Exactly `count` indices, and weights that make any sum over them unbiased (Duffield, Lund and Thorup)."""
    if count == len(importance):
        return np.arange(count), np.ones(count)
    priorities = importance / (1 - rng.random(len(importance)))
    order = np.argpartition(-priorities, count)
    kept = np.sort(order[:count])
    return kept, np.maximum(1, priorities[order[count]] / importance[kept])
