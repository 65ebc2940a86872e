"""The GPU's back end. Codes and bits stay there; predictions and tables cross once a sweep."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda import device
from lutsmith.learn.augment.augmenter import Augmenter
from lutsmith.learn.augment.cuda import CudaAugmenter
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.losses.base import Loss, Predictions
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.cuda.batches import (
    encode,
    pack_rows,
    score_rows,
    take_columns,
)
from lutsmith.learn.lut.cuda.update import CANDIDATES, DERIVATIVE_ROWS, Scratch, update_tables
from lutsmith.learn.lut.state import (
    CANDIDATE_BLOCK,
    CANDIDATE_WORDS,
    CELLS,
    DRAFT,
    ROW_BLOCK,
    WIDE_CELLS,
    Batch,
    Tables,
    UpdateParameters,
)
from lutsmith.model import Array, Bits, Inputs, LutBank
from lutsmith.runtime.lowerings import bit_tests, row_tables

_MOST_TOGETHER = 32
_STEPS_PER_LAUNCH = 64  # enough to hide Python, and soon enough over for Ctrl-C


def tables_together(tables: int) -> int:
    """Tables updated side by side overshoot together, which is harmless while each moves the logits little."""
    return max(1, min(_MOST_TOGETHER, int(math.sqrt(tables) / 3)))


class CudaBackend(CpuBackend):
    part_rows, part_cells = 1 << 17, 1 << 29

    def __init__(self) -> None:
        super().__init__(threads=1)

    def hold(self, array: Array) -> DeviceArray:
        return device.upload(array)

    def augmenter(self, examples: Examples) -> Augmenter:
        return CudaAugmenter(examples)

    def predictor(self, inputs: Inputs, bits: Bits, bank: LutBank, loss: Loss) -> Callable[..., Predictions]:
        tests, *tables = device.uploaded((bit_tests(bits, inputs.codes), *row_tables(bank, len(bits))))

        def predict(codes: DeviceArray, rows: Array, *rest: Any) -> Predictions:
            planes = device.allocate((len(bits) + 1, len(rows) // 32), np.uint32)
            scores = device.allocate((bank.classes, len(rows)), np.float32)
            device.launch(encode, device.blocks(planes.size), codes, device.upload(rows), tests, planes, 0)
            device.launch(score_rows, device.blocks(scores.size), planes, *tables, scores)
            return loss.predict_on_cuda(scores, *rest)

        return predict

    def columns(self, array: DeviceArray, chosen: Array) -> Array:
        result = device.allocate((len(array), len(chosen)), array.dtype)
        device.launch(take_columns, device.blocks(result.size), array, device.upload(chosen), result)
        return device.download(result)

    def new_bits(self, bits: int, candidate_blocks: int, rows: int) -> tuple[DeviceArray, DeviceArray]:
        return device.allocate((bits + 1, rows // 32), np.uint32), device.allocate(
            (candidate_blocks, rows, CANDIDATE_WORDS), np.uint32
        )

    def add_bits(self, codes: DeviceArray, rows: Array, tests: DeviceArray, batch: Batch, start: int) -> None:
        blocks = device.blocks(len(batch.planes) * len(rows) // 32)
        device.launch(encode, blocks, codes, device.upload(rows), tests, batch.planes, start // 32)
        device.launch(pack_rows, blocks, batch.planes, batch.packed, start, start + len(rows))

    def update_tables(
        self, batch: Batch, tables: Tables, params: UpdateParameters, updates: Array, noise: Array
    ) -> Iterator[int]:
        together = tables_together(len(updates))
        held_batch = batch._replace(
            weights=device.upload(batch.weights), loss=batch.loss._make(device.uploaded(batch.loss))
        )
        held_tables = Tables(*device.uploaded(tables))
        work = _new_scratch(len(batch.weights), len(tables.bias), params, noise, together)
        blocks = together * max(
            device.blocks(len(batch.weights)), params.candidate_blocks * CANDIDATE_BLOCK // CANDIDATES
        )
        for start in range(0, len(updates), together * _STEPS_PER_LAUNCH):
            some = updates[start : start + together * _STEPS_PER_LAUNCH]
            device.launch_together(update_tables, blocks, held_batch, held_tables, params, work, device.upload(some))
            yield len(some)
        for array, held in zip(tables, held_tables, strict=True):
            array[:] = device.download(held)


def _new_scratch(rows: int, classes: int, params: UpdateParameters, noise: Array, slots: int) -> Scratch:
    searched, row_blocks = params.candidate_blocks * CANDIDATE_BLOCK, -(-rows // ROW_BLOCK)
    room = row_blocks * (params.samples * 5 // 4 + 8) if searched else 1

    def empty(dtype: Any, *shape: int) -> DeviceArray:
        return device.allocate((slots, *shape), dtype)

    def zeros(dtype: Any, *shape: int) -> DeviceArray:
        return device.upload(np.zeros((slots, *shape), dtype))

    return Scratch(
        noise=device.upload(noise),
        revoted=device.allocate(classes, np.bool_),
        outputs=empty(np.uint8, rows),
        deltas=empty(np.int32, rows),
        absolute_sum=zeros(np.int32),
        members=empty(np.int32, CELLS, room),
        tallies=zeros(np.int32, 2, CELLS),
        gains=empty(np.float64, searched),
        proposals=empty(np.float64, params.candidate_blocks, 2),
        sums=zeros(np.int32, WIDE_CELLS),
        drafts=empty(np.int64, DRAFT),
        partial_derivatives=empty(np.float32, classes, 4, -(-rows // DERIVATIVE_ROWS)),
        derivatives=empty(np.float64, classes, 4),
        changes=zeros(np.float64, 2, classes),
    )
