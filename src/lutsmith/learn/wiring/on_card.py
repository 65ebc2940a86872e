"""The heavy steps of learned wiring, on a GPU. Codes and bits stay there; odds and tables cross once a sweep."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lutsmith.kernels.cuda import card
from lutsmith.kernels.cuda.wiring_pool import (
    encode,
    find_odds,
    jitter_rows,
    pack_rows,
    score_rows,
    take_columns,
    warp_images,
)
from lutsmith.kernels.cuda.wiring_visits import CANDIDATES, SLOPE_ROWS, Scratch, revisit
from lutsmith.kernels.wiring.jitter import Jitter
from lutsmith.kernels.wiring.state import CELLS, DRAFT, SLAB, SLAB_WORDS, STRIPE, WIDE_CELLS, Pool, Rules, Tables
from lutsmith.learn.wiring.on_cpu import LEAST_LOGIT, Held, OnCpu, Scorer
from lutsmith.model.arrays import Array
from lutsmith.model.banks import LutBank
from lutsmith.model.bits import Bits
from lutsmith.model.compiled import bit_tests, row_tables
from lutsmith.model.inputs import Inputs

_MOST_TOGETHER = 32
_STEPS_PER_LAUNCH = 64  # enough to hide Python, and soon enough over for Ctrl-C


def tables_together(tables: int) -> int:
    """Tables refitted side by side overshoot together, which is harmless while each moves the logits little."""
    return max(1, min(_MOST_TOGETHER, int(math.sqrt(tables) / 3)))


class OnCard(OnCpu):
    part_rows, part_cells = 1 << 17, 1 << 29

    def __init__(self) -> None:
        super().__init__(threads=1)

    def hold(self, array: Array) -> Held:
        return card.upload(array)

    def warped(self, codes: Held, rows: Array, *settings: Any) -> Held:
        return _varied(warp_images, codes, rows, *_uploaded(settings))

    def jittered(self, codes: Held, rows: Array, how: Jitter) -> Held:
        return _varied(jitter_rows, codes, rows, Jitter(*_uploaded(how)))

    def scorer(self, inputs: Inputs, bits: Bits, bank: LutBank, bias: Array, scale: float, margin: float) -> Scorer:
        tests, held_bias, *tables = _uploaded((bit_tests(bits, inputs), bias, *row_tables(bank, len(bits))))
        loss = float(scale), float(margin), LEAST_LOGIT

        def probabilities(codes: Held, rows: Array, targets: Array) -> tuple[Held, Array]:
            planes = card.allocate((len(bits) + 1, len(rows) // 32), np.uint32)
            odds, own = card.allocate((bank.classes, len(rows)), np.float32), card.allocate(len(rows), np.float32)
            held_rows, held_targets = _uploaded((rows, targets))
            card.launch(encode, card.blocks(planes.size), codes, held_rows, tests, planes, 0)
            card.launch(score_rows, card.blocks(odds.size), planes, *tables, odds)
            card.launch(find_odds, card.blocks(len(rows)), odds, held_targets, held_bias, loss, own)
            return odds, card.download(own)

        return probabilities

    def columns(self, array: Held, chosen: Array) -> Array:
        result = card.allocate((len(array), len(chosen)), array.dtype)
        card.launch(take_columns, card.blocks(result.size), array, card.upload(chosen), result)
        return card.download(result)

    def new_bits(self, bits: int, slabs: int, rows: int) -> tuple[Held, Held]:
        return card.allocate((bits + 1, rows // 32), np.uint32), card.allocate((slabs, rows, SLAB_WORDS), np.uint32)

    def add_bits(self, codes: Held, rows: Array, tests: Held, pool: Pool, start: int) -> None:
        blocks = card.blocks(len(pool.planes) * len(rows) // 32)
        card.launch(encode, blocks, codes, card.upload(rows), tests, pool.planes, start // 32)
        card.launch(pack_rows, blocks, pool.planes, pool.packed, start, start + len(rows))

    def revisit(self, pool: Pool, tables: Tables, rules: Rules, visits: Array, noise: Array) -> Iterator[int]:
        together = tables_together(len(visits))
        held_pool, held_tables = Pool(*pool[:2], *_uploaded(pool[2:])), Tables(*_uploaded(tables))
        work = _new_scratch(pool, rules, noise, together)
        blocks = together * max(card.blocks(len(pool.targets)), rules.slabs * SLAB // CANDIDATES)
        for start in range(0, len(visits), together * _STEPS_PER_LAUNCH):
            some = visits[start : start + together * _STEPS_PER_LAUNCH]
            card.launch_together(revisit, blocks, held_pool, held_tables, rules, work, card.upload(some))
            yield len(some)
        for array, held in zip(tables, held_tables, strict=True):
            array[:] = card.download(held)


def _uploaded(values: tuple[Any, ...]) -> list[Any]:
    return [card.upload(value) if isinstance(value, np.ndarray) else value for value in values]


def _varied(kernel: Any, codes: Held, rows: Array, *settings: Any) -> Held:
    varied = card.allocate((len(rows), codes.shape[1]), codes.dtype)
    card.launch(kernel, card.blocks(varied.size), codes, card.upload(rows), *settings, varied)
    return varied


def _new_scratch(pool: Pool, rules: Rules, noise: Array, slots: int) -> Scratch:
    rows, classes, searched = len(pool.targets), len(pool.odds), rules.slabs * SLAB
    stripes = -(-rows // STRIPE)
    room = stripes * (rules.samples * 5 // 4 + 8) if searched else 1

    def empty(dtype: Any, *shape: int) -> Held:
        return card.allocate((slots, *shape), dtype)

    def zeros(dtype: Any, *shape: int) -> Held:
        return card.upload(np.zeros((slots, *shape), dtype))

    return Scratch(
        noise=card.upload(noise),
        revoted=card.allocate(classes, np.bool_),
        says=empty(np.uint8, rows),
        pulls=empty(np.int32, rows),
        tension=zeros(np.int32),
        members=empty(np.int32, CELLS, room),
        tallies=zeros(np.int32, 2, CELLS),
        gains=empty(np.float64, searched),
        proposals=empty(np.float64, rules.slabs, 2),
        sums=zeros(np.int32, WIDE_CELLS),
        drafts=empty(np.int64, DRAFT),
        partial_slopes=empty(np.float32, classes, 4, -(-rows // SLOPE_ROWS)),
        slopes=empty(np.float64, classes, 4),
        changes=zeros(np.float64, 2, classes),
    )
