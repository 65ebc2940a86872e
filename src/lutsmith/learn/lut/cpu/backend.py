"""The CPU's back end. `CudaBackend` has the same steps for a GPU."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.simd import aligned_zeros
from lutsmith.jit.threads import for_each, new_barrier
from lutsmith.learn.augment.augmenter import Augmenter
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.losses.base import Loss, Predictions
from lutsmith.learn.lut.cpu.pin_search import lay_out_bits
from lutsmith.learn.lut.cpu.update import new_scratch, update_tables
from lutsmith.learn.lut.state import CANDIDATE_WORDS, ROW_BLOCK, Batch, Tables, UpdateParameters
from lutsmith.model import Array, Bits, Inputs, LutBank
from lutsmith.runtime.compiled import CompiledStages
from lutsmith.runtime.kernels.planes import BLOCK, WORDS, encode, new_planes

_WORK_PER_CALL = 1 << 27  # rows times classes between returns to Python, which bounds the wait for Ctrl-C


class CpuBackend:
    part_rows, part_cells = 8 * BLOCK, 1 << 24  # the most that one task adds to a batch, and looks at to do so

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def hold(self, array: Array) -> DeviceArray:
        return array

    def augmenter(self, examples: Examples) -> Augmenter:
        return Augmenter(examples)

    def predictor(self, inputs: Inputs, bits: Bits, bank: LutBank, loss: Loss) -> Callable[..., Predictions]:
        """A function of codes, rows of them, and what `Loss.predict` takes after the scores."""
        compiled = CompiledStages(inputs.codes, (bits, bank), np.zeros(bank.classes))
        return lambda codes, rows, *rest: loss.predict(compiled.scores(codes, 1, rows).T.astype(np.float32, "C"), *rest)

    def columns(self, array: DeviceArray, chosen: Array) -> Array:
        return array[:, chosen]

    def new_bits(self, bits: int, candidate_blocks: int, rows: int) -> tuple[DeviceArray, DeviceArray]:
        """A batch's `planes` and `packed`."""
        return (
            aligned_zeros((bits + 1, rows // BLOCK, WORDS), np.uint32),
            aligned_zeros((candidate_blocks, rows + 1, CANDIDATE_WORDS), np.uint32),
        )

    def add_bits(self, codes: DeviceArray, rows: Array, tests: DeviceArray, batch: Batch, start: int) -> None:
        """Put the bits of `codes[rows]` into a batch, from its row `start` on."""
        blocks = new_planes(len(rows) // BLOCK, len(tests))
        encode(codes, rows, tests, blocks)
        lay_out_bits(blocks, start // BLOCK, batch.planes, batch.packed)

    def update_tables(
        self, batch: Batch, tables: Tables, params: UpdateParameters, updates: Array, noise: Array
    ) -> Iterator[int]:
        """Update `tables` in place, yielding now and then how many more are done."""
        parts = max(1, min(self.threads, -(-len(batch.weights) // ROW_BLOCK) // 2))
        rows, classes = len(batch.weights), len(tables.bias)
        for some in np.array_split(updates, min(len(updates), -(-len(updates) * rows * classes // _WORK_PER_CALL))):
            work = new_scratch(rows, classes, params, noise, parts)
            for_each(partial(update_tables, batch, tables, params, work, some, new_barrier(parts)), parts, parts)
            yield len(some)
