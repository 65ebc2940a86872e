"""Block coordinate descent: each six-pin table in turn is fitted to a batch of rows, while all the others stay fixed.

An update takes four steps, with a spin barrier between them:

1. For each row, find the loss delta: its loss if the table says 1, less its loss if it says 0. Sample rows by its size.
2. Search the candidate bits on that sample.
3. Make a histogram of all rows' deltas, over the 256 cells of the six pins and the two best candidates.
4. Keep the best six of those eight, set each entry by the sign of its sum, and take a Newton step on the table's votes.

Rows and candidates are cut into the same blocks whatever the number of threads. Results cross between blocks only as
integers or in a fixed order, so the thread count never changes a model.
"""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import absolute, convert, from_mask, load, lowest_bit, splat, store, to_mask
from lutsmith.jit.threads import claim, finish
from lutsmith.learn.losses.base import UNIT, apply_votes, find_deltas, find_derivatives, refresh, switch_output
from lutsmith.learn.lut.choices import candidate_gain, choose_votes, commit, gain_without, narrow, sampling_phase, widen
from lutsmith.learn.lut.cpu.pin_search import group_by_cell, search_candidates
from lutsmith.learn.lut.state import (
    CANDIDATE_BLOCK,
    CELLS,
    DRAFT,
    PINS,
    ROW_BLOCK,
    TRUTH,
    WIDE,
    WIDE_CELLS,
    Batch,
    Tables,
    UpdateParameters,
)
from lutsmith.runtime.kernels.luts import look_up
from lutsmith.runtime.kernels.planes import BLOCK, WORDS

_STEPS = 4


class Scratch(NamedTuple):
    """What the steps of an update pass on."""

    noise: Array  # float32[2 * ROW_BLOCK], uniform in [0, 1)
    outputs: Array  # uint32[rows / 32]: what the table says
    cells: Array  # uint8[rows]: the entry that each row reads
    deltas: Array  # int32[rows]
    picks: Array  # int32[row blocks, room]
    counts: Array  # int64[row blocks]
    absolute_sum: Array  # float64[row blocks]: the sum of |delta|
    proposals: Array  # float64[candidate blocks, 2]: gain and bit
    sums: Array  # int32[parts, WIDE_CELLS]
    derivatives: Array  # float64[row blocks, classes, 4]
    drafts: Array  # int64[parts + 1, DRAFT]: each part's copy, and the finished one
    changes: Array  # float64[parts, 2, classes]: each part's copy of the changes to votes and bias


def new_scratch(rows: int, classes: int, params: UpdateParameters, noise: Array, parts: int) -> Scratch:
    row_blocks = -(-rows // ROW_BLOCK)
    return Scratch(
        noise=noise,
        outputs=np.empty(rows // 32, np.uint32),
        cells=np.empty(rows, np.uint8),
        deltas=np.empty(rows, np.int32),
        picks=np.empty((row_blocks, params.samples * 5 // 4 + 8), np.int32),
        counts=np.zeros(row_blocks, np.int64),
        absolute_sum=np.zeros(row_blocks),
        proposals=np.zeros((params.candidate_blocks, 2)),
        sums=np.zeros((parts, WIDE_CELLS), np.int32),
        derivatives=np.zeros((row_blocks, classes, 4)),
        drafts=np.zeros((parts + 1, DRAFT), np.int64),
        changes=np.zeros((parts, 2, classes)),
    )


@inline
def _evaluate(batch: Batch, wires: Array, truth: int, block: int, local: Array, pairs: Array) -> Any:
    for pin in range(PINS):
        local[0, pin] = wires[pin] * batch.planes.shape[1]
    return look_up(batch.planes, block * WORDS, local, 0, truth, pairs)


@inline
def _cell_digits(batch: Batch, wires: Array, first: int, stop: int, word: int) -> Any:
    cells = splat(np.uint8(0), 32)
    for pin in range(stop - 1, first - 1, -1):
        mask = batch.planes.flat[np.int64(wires[pin]) * batch.planes.shape[1] * WORDS + word]
        cells = cells + cells + convert(from_mask(mask), np.uint8)
    return cells


@inline
def _list_voted(votes: Array, voted: Array) -> Array:
    count = 0
    for label in range(len(votes)):
        voted[count] = label
        count += votes[label]
    return voted[:count]


@inline
def _sample(work: Scratch, row_block: int, start: int, stop: int, samples: int, chance: int) -> None:
    """Pick each row about in proportion to the size of its delta, some of them several times."""
    rate = np.float32(samples * (stop - start) // ROW_BLOCK / (work.absolute_sum[row_block] * UNIT + 1))
    count, room, phase = 0, work.picks.shape[1], sampling_phase(chance, row_block, ROW_BLOCK)
    for first in range(start, stop, 32):
        shares = convert(absolute(load(work.deltas, first, 32)), np.float32) * rate
        mask = np.int64(to_mask(shares + load(work.noise, phase + first - start, 32) >= 1))
        while mask:
            row = np.uint64(first + lowest_bit(mask))
            mask &= mask - 1
            delta = work.deltas[row]
            copies = np.int64(np.float32(abs(delta)) * rate + work.noise[np.uint64(phase - start + np.int64(row))])
            for _ in range(min(copies, room - count)):
                work.picks[row_block, np.uint64(count)] = np.int64(row) ^ delta >> 31
                count += 1
    work.counts[row_block] = count


@inline
def _propose(tables: Tables, candidate_block: int, gains: Array, loss_per_pick: float, proposal: Array) -> None:
    best, choice = -np.inf, 0
    for candidate in range(CANDIDATE_BLOCK):
        bit = np.uint64(candidate_block * CANDIDATE_BLOCK + candidate)
        gain = candidate_gain(gains[candidate], loss_per_pick, tables.prices[bit], tables.uses[bit])
        if gain > best:
            best, choice = gain, candidate
    proposal[0], proposal[1] = best, candidate_block * CANDIDATE_BLOCK + choice


@inline
def _sum_cells(batch: Batch, work: Scratch, part: int, start: int, stop: int, cells: Array, sums: Array) -> None:
    draft = work.drafts[part]
    sums[:] = 0
    for first in range(start, stop, 32):
        store(cells, 0, load(work.cells, first, 32) | _cell_digits(batch, draft, PINS, WIDE, first >> 5) << PINS)
        # Four sets of sums, so that rows of one cell do not wait for each other.
        for row in range(32):
            sums[row & 3, cells[row]] += work.deltas[np.uint64(first + row)]
    for cell in range(WIDE_CELLS):
        work.sums[part, cell] = sums[0, cell] + sums[1, cell] + sums[2, cell] + sums[3, cell]


@inline
def _add_up(parts: Array, whole: Array) -> None:
    for place in range(whole.size):
        whole.flat[place] = 0
    for part in range(len(parts)):
        for place in range(whole.size):
            whole.flat[place] += parts.flat[part * whole.size + place]


@inline
def _choose_pins(tables: Tables, table: int, params: UpdateParameters, draft: Array, sums: Array) -> float:
    best, dropped = -np.inf, (0, 0)
    for upper in range(WIDE - 1, 0, -1):
        for lower in range(upper - 1, -1, -1):
            gain = gain_without(tables, draft, sums, lower, upper)
            if gain > best:
                best, dropped = gain, (lower, upper)
    return narrow(tables, table, params, draft, sums, dropped[0], dropped[1])


@inline
def _switch_outputs(loss: Any, outputs: Array, block: int, fresh: Array, voted: Array) -> None:
    """Give a block's rows the table's `fresh` outputs. Few rows change, so they are taken one by one."""
    for word in range(WORDS):
        before = np.int64(outputs[block * WORDS + word])
        changed = before ^ np.int64(fresh[word])
        outputs[block * WORDS + word] = fresh[word]
        while changed:
            lane = lowest_bit(changed)
            changed &= changed - 1
            switch_output(loss, np.uint64(block * BLOCK + 32 * word + lane), voted, before >> lane & 1 == 1)


@inline
def _commit(tables: Tables, table: int, draft: Array, changes: Array) -> None:
    for pin in range(PINS):
        tables.uses[tables.wires[table, pin]] -= 1
        tables.uses[draft[pin]] += 1
    for label in range(len(tables.bias)):
        tables.bias[label] += changes[1, label]
    commit(tables, table, draft, changes)


@kernel
def update_tables(
    batch: Batch, tables: Tables, params: UpdateParameters, work: Scratch, updates: Array, barrier: Array, thread: int
) -> None:
    """Update tables in turn. A row of `updates` is a table, a random number and the first candidate block to search.

    All threads pass the same barrier. A table is committed during the next update, once no thread reads it.
    """
    rows, classes, parts, row_blocks = len(batch.weights), len(tables.bias), len(barrier), len(work.counts)
    local, pairs, fresh = np.empty((1, PINS), np.int64), np.empty((16, WORDS), np.uint32), np.empty(WORDS, np.uint32)
    labels = np.empty(classes, np.int64)
    members, starts = np.empty(work.picks.size + 8 * CELLS, np.int32), np.empty(CELLS + 1, np.int64)
    tallies, splits, gains = (
        np.empty((3, CELLS), np.int32),
        np.empty(CANDIDATE_BLOCK * CELLS, np.int16),
        np.empty(CANDIDATE_BLOCK, np.int16),
    )
    cells, four_sums, sums = np.empty(32, np.uint8), np.empty((4, WIDE_CELLS), np.int32), np.empty(WIDE_CELLS, np.int64)
    shares, derivatives = np.empty((2, ROW_BLOCK), np.float32), np.empty((classes, 4))
    steps = _STEPS * len(updates) + 2
    while True:
        step, part = claim(barrier, thread, steps)
        if step == steps:
            return
        update, stage = step // _STEPS, step % _STEPS
        table, previous = updates[min(update, len(updates) - 1), 0], updates[update - 1, 0]
        draft, changes = work.drafts[part], work.changes[part]
        own = range(row_blocks * part // parts, row_blocks * (part + 1) // parts)
        voted = _list_voted(tables.votes[table], labels)
        if stage == 0 and update and params.revotes:
            _add_up(work.derivatives, derivatives)
            choose_votes(params, derivatives, tables.votes[previous], changes)
            apply_votes(batch.loss, work.outputs, changes, own.start * ROW_BLOCK, min(rows, own.stop * ROW_BLOCK))
        if stage == 1 + (update < len(updates)) and update and part == 0:
            _commit(tables, previous, work.drafts[parts], changes)
        if update == len(updates):
            pass
        elif stage == 0:
            for row_block in own:
                start, stop = row_block * ROW_BLOCK, min(rows, (row_block + 1) * ROW_BLOCK)
                if update % 8 == 0:
                    refresh(batch.loss, start, stop)
                for block in range(start // BLOCK, stop // BLOCK):
                    plane = _evaluate(batch, tables.wires[table], tables.truths[table], block, local, pairs)
                    store(work.outputs, block * WORDS, plane)
                for row in range(start, stop, 32):
                    store(work.cells, row, _cell_digits(batch, tables.wires[table], 0, PINS, row >> 5))
                work.absolute_sum[row_block] = find_deltas(
                    batch.loss, batch.weights, work.outputs, voted, start, stop, work.deltas
                )
                if params.candidate_blocks:
                    _sample(work, row_block, start, stop, params.samples, updates[update, 1])
        elif stage == 1:
            group_by_cell(work.picks, work.counts, work.cells, members, starts, tallies)
            loss_per_pick = work.absolute_sum.sum() / max(1, work.counts.sum())
            for index in range(params.candidate_blocks * part // parts, params.candidate_blocks * (part + 1) // parts):
                candidate_block = (updates[update, 2] + index) % len(batch.packed)
                search_candidates(batch.packed, candidate_block, members, starts, tallies, pairs, splits, gains)
                _propose(tables, candidate_block, gains, loss_per_pick, work.proposals[index])
        elif stage == 2:
            widen(tables, table, work.proposals, draft)
            _sum_cells(batch, work, part, own.start * ROW_BLOCK, min(rows, own.stop * ROW_BLOCK), cells, four_sums)
        else:
            _add_up(work.sums, sums)
            importance = _choose_pins(tables, table, params, draft, sums)
            if part == 0:
                tables.importance[table] = importance
                for place in range(DRAFT):
                    work.drafts[parts, place] = draft[place]
            for row_block in own:
                start, stop = row_block * ROW_BLOCK, min(rows, (row_block + 1) * ROW_BLOCK)
                for block in range(start // BLOCK, stop // BLOCK):
                    store(fresh, 0, _evaluate(batch, draft, draft[TRUTH], block, local, pairs))
                    _switch_outputs(batch.loss, work.outputs, block, fresh, voted)
                if params.revotes:
                    find_derivatives(
                        batch.loss, batch.weights, work.outputs, start, stop, shares, work.derivatives[row_block]
                    )
        finish(barrier, step, part)
