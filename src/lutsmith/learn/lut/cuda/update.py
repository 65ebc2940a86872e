"""Updating tables on the GPU, by the steps of `cpu.update` and with the same choices.

One update is too little work for a GPU, so a few tables are updated side by side against the same predictions. Only
whole numbers are added atomically, so a fit is repeatable. Below, `slot` is a table's place among those few, and a
function that is given one is run by all the threads of one block.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda.device import THREADS, WARP, cuda_inline, cuda_kernel, max_over, sum_over
from lutsmith.learn.losses.base import UNIT, move_row, refresh_row, row_delta, row_derivatives
from lutsmith.learn.lut.choices import candidate_gain, choose_votes, commit, gain_without, narrow, sampling_phase, widen
from lutsmith.learn.lut.cuda.batches import cell_of, six_wires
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

DERIVATIVE_ROWS = 1024  # that one warp sums over
CANDIDATES = 128  # that one block searches
_WORDS = CANDIDATES // 32
_PITCH = CANDIDATES // 2 + _WORDS  # of a cell's counts, two to a word, padded against bank conflicts
_RUN = 64  # sampled rows that a thread counts in bytes
_LOADS = 4  # that it has under way at once
_PAIRS = WIDE * WIDE
_real: Any = np.float32


class Scratch(NamedTuple):
    """What the steps pass on. All but the first two have the slots as their first axis."""

    noise: DeviceArray  # float32[2 * ROW_BLOCK]
    revoted: DeviceArray  # bool[classes]: whether any slot has changed its vote
    outputs: DeviceArray  # uint8[rows]: the cell that each row reads and, after the update, the table's output
    deltas: DeviceArray  # int32[rows]
    absolute_sum: DeviceArray  # int32: the sum of |delta|
    members: DeviceArray  # int32[CELLS, room]: sampled rows, complemented if they want a 1
    tallies: DeviceArray  # int32[2, CELLS]: members, and how many more of them want a 0 than a 1
    gains: DeviceArray  # float64[searched bits]
    proposals: DeviceArray  # float64[candidate blocks, 2]
    sums: DeviceArray  # int32[WIDE_CELLS]
    drafts: DeviceArray  # int64[DRAFT]
    partial_derivatives: DeviceArray  # float32[classes, 4, rows / DERIVATIVE_ROWS]
    derivatives: DeviceArray  # float64[classes, 4]
    changes: DeviceArray  # float64[2, classes]


@cuda_inline
def _block_share(count: int) -> range:
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


@cuda_inline
def _thread_share(count: int) -> range:
    return range(cuda.threadIdx.x, count, THREADS)


@cuda_inline
def _row_share(batch: Batch, row_block: int) -> range:
    return range(
        row_block * ROW_BLOCK + cuda.threadIdx.x, min(len(batch.weights), (row_block + 1) * ROW_BLOCK), THREADS
    )


@cuda_inline
def _find_deltas(batch: Batch, tables: Tables, work: Scratch, slot: int, table: int, row_block: int) -> int:
    """Returns the sum of |delta| over this thread's rows."""
    wires, truth, votes, absolute_sum = six_wires(tables.wires[table]), tables.truths[table], tables.votes[table], 0
    for row in _row_share(batch, row_block):
        cell = cell_of(batch.planes, wires, row)
        change = row_delta(batch.loss, row, votes, truth >> cell & 1 == 1)
        delta = int(np.int32(change * batch.weights[row] * _real(UNIT)))
        work.outputs[slot, row], work.deltas[slot, row] = cell, delta
        absolute_sum += abs(delta)
    return absolute_sum


@cuda_inline
def _copies(work: Scratch, slot: int, row: int, rate: float, phase: int) -> int:
    return int(_real(abs(work.deltas[slot, row])) * rate + work.noise[phase + row % ROW_BLOCK])


@cuda_inline
def _sample(
    batch: Batch, params: UpdateParameters, work: Scratch, slot: int, chance: int, row_block: int, own_sum: int
) -> None:
    """Most rows may read one cell, so a block counts its picks first and reserves room for them all at once."""
    tallies = cuda.shared.array((2, CELLS), np.int32)
    absolute_sum = cuda.shared.array(1, np.int32)
    for cell in _thread_share(CELLS):
        tallies[0, cell] = tallies[1, cell] = 0
    if cuda.threadIdx.x == 0:
        absolute_sum[0] = 0
    cuda.syncthreads()
    warp_sum = sum_over(WARP, own_sum)
    if cuda.threadIdx.x % WARP == 0:
        cuda.atomic.add(absolute_sum, 0, warp_sum)
    cuda.syncthreads()
    wanted = params.samples * min(ROW_BLOCK, len(batch.weights) - row_block * ROW_BLOCK) // ROW_BLOCK
    rate, phase = _real(wanted) / _real(absolute_sum[0] + 1), sampling_phase(chance, row_block, ROW_BLOCK)
    for row in _row_share(batch, row_block):
        cell, copies = np.int64(work.outputs[slot, row]), _copies(work, slot, row, rate, phase)
        if copies:
            cuda.atomic.add(tallies, (0, cell), copies)
            cuda.atomic.add(tallies, (1, cell), -copies if work.deltas[slot, row] < 0 else copies)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(work.absolute_sum, slot, absolute_sum[0])
    for cell in _thread_share(CELLS):
        cuda.atomic.add(work.tallies, (slot, 1, cell), tallies[1, cell])
        tallies[0, cell] = cuda.atomic.add(work.tallies, (slot, 0, cell), tallies[0, cell])
    cuda.syncthreads()
    for row in _row_share(batch, row_block):
        cell, copies = np.int64(work.outputs[slot, row]), _copies(work, slot, row, rate, phase)
        if copies:
            first = cuda.atomic.add(tallies, (0, cell), copies)
            for place in range(first, min(first + copies, work.members.shape[2])):
                work.members[slot, cell, place] = ~row if work.deltas[slot, row] < 0 else row
    cuda.syncthreads()


@cuda_inline
def _count_run(candidate_block: DeviceArray, word: int, members: DeviceArray, ones: DeviceArray) -> None:
    """Count 32 candidates' bits in some sampled rows, inverted in those that want a 1. See `_ones_of`."""
    counters = cuda.local.array(8, np.uint32)
    for shift in range(8):
        counters[shift] = 0
    for first in range(0, len(members), _LOADS):
        for load in range(_LOADS):
            member = int(members[np.uint32(min(first + load, len(members) - 1))])
            bits = int(candidate_block[np.uint32(member ^ member >> 31), word]) ^ member >> 31
            bits = np.uint32(bits & 0xFFFFFFFF if first + load < len(members) else 0)
            for shift in range(8):
                counters[shift] += bits >> shift & 0x01010101
    for bit in range(16):
        cuda.atomic.add(ones, bit * _WORDS + word % _WORDS, counters[bit % 8] >> (bit & 8) & 0x00FF00FF)


@cuda_inline
def _ones_of(ones: DeviceArray, candidate: int) -> int:
    """A count has 16 bits, and shares its word with that of the candidate 16 places on."""
    return int(ones[candidate % 16 * _WORDS + candidate // 32]) >> (candidate & 16) & 0xFFFF


@cuda_inline
def _search(batch: Batch, tables: Tables, work: Scratch, slot: int, first_block: int, first: int) -> None:
    """The gains of the candidates from the `first` that this slot searches. See `search_candidates`."""
    ones = cuda.shared.array((CELLS, _PITCH), np.uint32)
    tallies = cuda.shared.array((2, CELLS), np.int32)
    agreement = cuda.shared.array(CANDIDATES, np.int32)
    for item in _thread_share(CELLS * _PITCH):
        ones[item // _PITCH, item % _PITCH] = 0
    for cell in _thread_share(CELLS):
        tallies[0, cell] = min(work.tallies[slot, 0, cell], work.members.shape[2])
        tallies[1, cell] = work.tallies[slot, 1, cell]
    for candidate in _thread_share(CANDIDATES):
        agreement[candidate] = 0
    cuda.syncthreads()
    candidate_block, picks, runs = (first_block + first // CANDIDATE_BLOCK) % len(batch.packed), 0, 0
    for cell in range(CELLS):
        picks, runs = picks + tallies[0, cell], runs + (tallies[0, cell] + _RUN - 1) // _RUN
    # Threads take runs and not cells, which differ too much in size.
    cell = runs_before = 0
    for item in _thread_share(runs * _WORDS):
        while (item // _WORDS - runs_before) * _RUN >= tallies[0, cell]:
            cell, runs_before = cell + 1, runs_before + (tallies[0, cell] + _RUN - 1) // _RUN
        start = (item // _WORDS - runs_before) * _RUN
        members = work.members[slot, cell, start : min(start + _RUN, tallies[0, cell])]
        _count_run(batch.packed[candidate_block], first % CANDIDATE_BLOCK // 32 + item % _WORDS, members, ones[cell])
    cuda.syncthreads()
    for item in _thread_share(PINS * CANDIDATES):
        pin, candidate, importance = item // CANDIDATES, item % CANDIDATES, 0
        for pair in range(CELLS // 2):
            low = np.uint32(pair + (pair >> pin << pin))
            high = np.uint32(low + (1 << pin))
            both = _ones_of(ones[low], candidate) + _ones_of(ones[high], candidate)
            importance += max(
                abs(2 * both - tallies[0, low] - tallies[0, high]), abs(tallies[1, low] + tallies[1, high])
            )
        cuda.atomic.max(agreement, candidate, importance)
    cuda.syncthreads()
    for candidate in _thread_share(CANDIDATES):
        bit, loss_per_pick = (
            candidate_block * CANDIDATE_BLOCK + first % CANDIDATE_BLOCK + candidate,
            work.absolute_sum[slot] / UNIT / max(1, picks),
        )
        gain = candidate_gain(agreement[candidate], loss_per_pick, tables.prices[bit], tables.uses[bit])
        work.gains[slot, first + candidate] = gain
    cuda.syncthreads()


@cuda_inline
def _draft(
    batch: Batch, tables: Tables, params: UpdateParameters, work: Scratch, slot: int, table: int, first_block: int
) -> None:
    for index in range(cuda.threadIdx.x // WARP, params.candidate_blocks, THREADS // WARP):
        own, choice = -math.inf, 0
        for candidate in range(cuda.threadIdx.x % WARP, CANDIDATE_BLOCK, WARP):
            if work.gains[slot, index * CANDIDATE_BLOCK + candidate] > own:
                own, choice = work.gains[slot, index * CANDIDATE_BLOCK + candidate], candidate
        best = max_over(WARP, own)
        choice = -max_over(WARP, -choice if own == best else -CANDIDATE_BLOCK)  # the first of equals
        if cuda.threadIdx.x % WARP == 0:
            work.proposals[slot, index, 0] = best
            work.proposals[slot, index, 1] = (first_block + index) % len(batch.packed) * CANDIDATE_BLOCK + choice
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        widen(tables, table, work.proposals[slot], work.drafts[slot])


@cuda_inline
def _sum_cells(batch: Batch, work: Scratch, slot: int, row_block: int) -> None:
    sums = cuda.shared.array(WIDE_CELLS, np.int32)
    for cell in _thread_share(WIDE_CELLS):
        sums[cell] = 0
    cuda.syncthreads()
    rivals = work.drafts[slot, PINS], work.drafts[slot, PINS + 1]
    for row in _row_share(batch, row_block):
        cell = int(work.outputs[slot, row]) | cell_of(batch.planes, rivals, row) << PINS
        cuda.atomic.add(sums, cell, work.deltas[slot, row])
    cuda.syncthreads()
    for cell in _thread_share(WIDE_CELLS):
        if sums[cell]:
            cuda.atomic.add(work.sums, (slot, cell), sums[cell])


@cuda_inline
def _choose_pins(tables: Tables, params: UpdateParameters, work: Scratch, slot: int, table: int) -> None:
    """This also empties the slot's sums for the next table. One thread does most, so it works in shared memory."""
    sums = cuda.shared.array(WIDE_CELLS, np.int32)
    draft = cuda.shared.array(DRAFT, np.int64)
    gains = cuda.shared.array(_PAIRS, np.float64)
    for cell in _thread_share(WIDE_CELLS):
        sums[cell], work.sums[slot, cell] = work.sums[slot, cell], 0
    for cell in _thread_share(CELLS):
        work.tallies[slot, 0, cell] = work.tallies[slot, 1, cell] = 0
    for pin in _thread_share(WIDE):
        draft[pin] = work.drafts[slot, pin]
    cuda.syncthreads()
    for pair in _thread_share(_PAIRS):
        upper, lower = pair // WIDE, pair % WIDE
        gains[pair] = gain_without(tables, draft, sums, lower, upper) if lower < upper else -math.inf
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        best, choice, work.absolute_sum[slot] = -math.inf, 0, 0
        for pair in range(_PAIRS):
            if gains[pair] >= best:
                best, choice = gains[pair], pair
        tables.importance[table] = narrow(tables, table, params, draft, sums, choice % WIDE, choice // WIDE)
    cuda.syncthreads()
    for place in _thread_share(DRAFT):
        work.drafts[slot, place] = draft[place]
    cuda.syncthreads()


@cuda_inline
def _switch_outputs(batch: Batch, tables: Tables, work: Scratch, updates: DeviceArray) -> None:
    for label in range(cuda.grid(1), len(work.revoted), cuda.gridsize(1)):
        work.revoted[label] = False
    for row in range(cuda.grid(1), len(batch.weights), cuda.gridsize(1)):
        for slot in range(len(updates)):
            table, draft = updates[slot, 0], work.drafts[slot]
            high = draft[TRUTH] >> cell_of(batch.planes, six_wires(draft), row) & 1
            if high != tables.truths[table] >> int(work.outputs[slot, row]) & 1:
                for label in range(len(work.revoted)):
                    if tables.votes[table, label]:
                        move_row(batch.loss, row, label, 2 * high - 1)
            work.outputs[slot, row] = high
        refresh_row(batch.loss, row)


@cuda_inline
def _find_derivatives(batch: Batch, work: Scratch, slots: int) -> None:
    """A block's warps take the same rows, which then come from its cache."""
    classes, lane = len(work.revoted), cuda.threadIdx.x % WARP
    for item in range(
        cuda.grid(1) // WARP, work.partial_derivatives.shape[3] * slots * classes, cuda.gridsize(1) // WARP
    ):
        part, slot, label = item // (slots * classes), item // classes % slots, item % classes
        outputs = work.outputs[slot]
        high_gradient = high_hessian = gradient = hessian = _real(0)
        for place in range(part * DERIVATIVE_ROWS + lane, min(len(outputs), (part + 1) * DERIVATIVE_ROWS), WARP):
            row = np.uint32(place)
            high, (first, second) = _real(outputs[row]), row_derivatives(batch.loss, row, label, batch.weights[row])
            gradient, hessian = gradient + first, hessian + second
            high_gradient, high_hessian = high_gradient + first * high, high_hessian + second * high
        for kind, own in enumerate((high_gradient, high_hessian, gradient, hessian)):
            derivative = sum_over(WARP, own)
            if lane == 0:
                work.partial_derivatives[slot, label, kind, part] = derivative


@cuda_inline
def _choose_votes(tables: Tables, params: UpdateParameters, work: Scratch, slot: int, table: int) -> None:
    classes, lane = len(tables.bias), cuda.threadIdx.x % WARP
    for item in range(cuda.threadIdx.x // WARP, classes * 4, THREADS // WARP):
        parts, own = work.partial_derivatives[slot, item // 4, item % 4], 0.0
        for part in range(lane, len(parts), WARP):
            own += np.float64(parts[part])
        derivative = sum_over(WARP, own)
        if lane == 0:
            work.derivatives[slot, item // 4, item % 4] = derivative
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        choose_votes(params, work.derivatives[slot], tables.votes[table], work.changes[slot])
    cuda.syncthreads()
    for label in _thread_share(classes):
        if work.changes[slot, 0, label]:
            work.revoted[label] = True


@cuda_inline
def _commit(tables: Tables, work: Scratch, slot: int, table: int) -> None:
    for pin in _thread_share(PINS):
        cuda.atomic.add(tables.uses, tables.wires[table, pin], -1)
        cuda.atomic.add(tables.uses, work.drafts[slot, pin], 1)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        commit(tables, table, work.drafts[slot], work.changes[slot])


@cuda_inline
def _apply_votes(batch: Batch, tables: Tables, work: Scratch, slots: int) -> None:
    for label in range(cuda.grid(1), len(tables.bias), cuda.gridsize(1)):
        for slot in range(slots):
            tables.bias[label] += work.changes[slot, 1, label]
    for row in range(cuda.grid(1), len(batch.weights), cuda.gridsize(1)):
        changed = False
        for label in range(len(work.revoted)):
            if work.revoted[label]:
                changed, change = True, 0.0
                for slot in range(slots):
                    change += work.changes[slot, 1, label] + work.changes[slot, 0, label] * work.outputs[slot, row]
                move_row(batch.loss, row, label, change)
        if changed:
            refresh_row(batch.loss, row)


@cuda_kernel
def update_tables(
    batch: Batch, tables: Tables, params: UpdateParameters, work: Scratch, all_updates: DeviceArray
) -> None:
    """Update tables, as many at a time as `work` has slots."""
    grid, row_blocks = cuda.cg.this_grid(), (len(batch.weights) + ROW_BLOCK - 1) // ROW_BLOCK
    for first in range(0, len(all_updates), len(work.sums)):
        updates = all_updates[first : first + len(work.sums)]
        slots = len(updates)
        for task in _block_share(slots * row_blocks):
            slot, row_block = task % slots, task // slots
            absolute_sum = _find_deltas(batch, tables, work, slot, updates[slot, 0], row_block)
            if params.candidate_blocks:
                _sample(batch, params, work, slot, updates[slot, 1], row_block, absolute_sum)
        if params.candidate_blocks:
            grid.sync()
            for task in _block_share(slots * params.candidate_blocks * CANDIDATE_BLOCK // CANDIDATES):
                _search(batch, tables, work, task % slots, updates[task % slots, 2], task // slots * CANDIDATES)
            grid.sync()
        for slot in _block_share(slots):
            _draft(batch, tables, params, work, slot, updates[slot, 0], updates[slot, 2])
        grid.sync()
        for task in _block_share(slots * row_blocks):
            _sum_cells(batch, work, task % slots, task // slots)
        grid.sync()
        for slot in _block_share(slots):
            _choose_pins(tables, params, work, slot, updates[slot, 0])
        grid.sync()
        _switch_outputs(batch, tables, work, updates)
        grid.sync()
        if params.revotes:
            _find_derivatives(batch, work, slots)
            grid.sync()
        for slot in _block_share(slots):
            if params.revotes:
                _choose_votes(tables, params, work, slot, updates[slot, 0])
            _commit(tables, work, slot, updates[slot, 0])
        if params.revotes:
            grid.sync()
            _apply_votes(batch, tables, work, slots)
        grid.sync()
