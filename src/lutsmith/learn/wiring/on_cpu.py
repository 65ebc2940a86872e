"""The heavy steps of learned wiring, on the CPU. `OnCard` has the same ones for a GPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lutsmith.kernels.compile import read_only
from lutsmith.kernels.planes import BLOCK, WORDS, encode, new_planes
from lutsmith.kernels.simd import aligned_zeros
from lutsmith.kernels.threads import for_each, new_relay
from lutsmith.kernels.wiring.jitter import Jitter, jitter_rows
from lutsmith.kernels.wiring.pin_search import lay_out_bits
from lutsmith.kernels.wiring.state import SLAB_WORDS, STRIPE, Pool, Rules, Tables
from lutsmith.kernels.wiring.visits import new_scratch, revisit
from lutsmith.kernels.wiring.warps import warp_images
from lutsmith.model.arrays import Array
from lutsmith.model.banks import LutBank
from lutsmith.model.bits import Bits
from lutsmith.model.compiled import CompiledModel
from lutsmith.model.inputs import Inputs

Held = Any  # an array in the memory of the device
# From codes, rows of them and their targets, to probabilities `[classes, rows]` and those of the targets alone.
Scorer = Callable[[Held, Array, Array], tuple[Held, Array]]

LEAST_LOGIT = -40.0  # below the best one, so that no probability is zero
_WORK_PER_CALL = 1 << 27  # rows times classes between returns to Python, which bounds the wait for Ctrl-C


class OnCpu:
    part_rows, part_cells = 8 * BLOCK, 1 << 24  # the most that one task adds to a pool, and looks at to do so

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def hold(self, array: Array) -> Held:
        return array

    def warped(self, codes: Held, rows: Array, *settings: Any) -> Held:
        return _varied(warp_images, codes, rows, *settings)

    def jittered(self, codes: Held, rows: Array, how: Jitter) -> Held:
        return _varied(jitter_rows, codes, rows, how)

    def scorer(self, inputs: Inputs, bits: Bits, bank: LutBank, bias: Array, scale: float, margin: float) -> Scorer:
        """Logits are `scale * (scores + bias)`, less `margin` for the target."""
        compiled = CompiledModel(inputs, bits, (bank,), np.zeros(bank.classes))

        def probabilities(codes: Held, rows: Array, targets: Array) -> tuple[Held, Array]:
            logits, own = np.ascontiguousarray(compiled.scores(codes, 1, rows).T, np.float32), np.arange(len(rows))
            logits += bias[:, None].astype(np.float32)
            logits *= np.float32(scale)
            logits[targets, own] -= margin
            logits -= logits.max(axis=0)
            odds = np.exp(np.maximum(logits, LEAST_LOGIT, out=logits), out=logits)
            odds /= odds.sum(axis=0)
            return odds, odds[targets, own]

        return probabilities

    def columns(self, array: Held, chosen: Array) -> Array:
        return array[:, chosen]

    def new_bits(self, bits: int, slabs: int, rows: int) -> tuple[Held, Held]:
        """A pool's `planes` and `packed`."""
        return (
            aligned_zeros((bits + 1, rows // BLOCK, WORDS), np.uint32),
            aligned_zeros((slabs, rows + 1, SLAB_WORDS), np.uint32),
        )

    def add_bits(self, codes: Held, rows: Array, tests: Held, pool: Pool, start: int) -> None:
        """Put the bits of `codes[rows]` into a pool, from its row `start` on."""
        blocks = new_planes(len(rows) // BLOCK, len(tests))
        encode(codes, rows, tests, blocks)
        lay_out_bits(blocks, start // BLOCK, pool.planes, pool.packed)

    def revisit(self, pool: Pool, tables: Tables, rules: Rules, visits: Array, noise: Array) -> Iterator[int]:
        """Refit `tables` in place, yielding now and then how many more are done."""
        parts = max(1, min(self.threads, -(-len(pool.targets) // STRIPE) // 2))
        for some in np.array_split(visits, min(len(visits), -(-len(visits) * pool.odds.size // _WORK_PER_CALL))):
            work = new_scratch(pool, rules, noise, parts)
            for_each(partial(revisit, pool, tables, rules, work, some, new_relay(parts)), parts, parts)
            yield len(some)


def _varied(kernel: Callable[..., None], codes: Array, rows: Array, *settings: Any) -> Array:
    varied = np.empty((len(rows), codes.shape[1]), codes.dtype)
    kernel(codes, rows, *settings, varied)
    return read_only(varied)
