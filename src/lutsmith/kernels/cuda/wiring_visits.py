"""Refitting tables on the card, by the steps of `kernels.wiring.visits` and with the same choices.

One visit is too little work for a GPU, so a few tables are refitted side by side against the same odds. Only whole
numbers are added atomically, so a fit is repeatable. Below, `slot` is a table's place among those few, and a
function that is given one is run by all the threads of one block.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from lutsmith.kernels.cuda.card import THREADS, WARP, CardArray, card_inline, card_kernel, max_over, sum_over
from lutsmith.kernels.cuda.wiring_pool import cell_of, six_wires
from lutsmith.kernels.wiring.choices import (
    candidate_gain,
    choose_votes,
    commit,
    gain_without,
    narrow,
    sampling_phase,
    widen,
)
from lutsmith.kernels.wiring.state import (
    CELLS,
    DRAFT,
    LEAST_ODDS,
    PINS,
    SLAB,
    STRIPE,
    TRUTH,
    UNIT,
    WIDE,
    WIDE_CELLS,
    Pool,
    Rules,
    Tables,
)

SLOPE_ROWS = 1024  # that one warp sums over
CANDIDATES = 128  # that one block searches
_WORDS = CANDIDATES // 32
_PITCH = CANDIDATES // 2 + _WORDS  # of a cell's counts, two to a word, padded against bank conflicts
_RUN = 64  # sampled rows that a thread counts in bytes
_LOADS = 4  # that it has under way at once
_PAIRS = WIDE * WIDE
_real: Any = np.float32


class Scratch(NamedTuple):
    """What the steps pass on. All but the first two have the slots as their first axis."""

    noise: CardArray  # float32[2 * STRIPE]
    revoted: CardArray  # bool[classes]: whether any slot has changed its vote
    says: CardArray  # uint8[rows]: the cell that each row reads and, after the refit, the table's output
    pulls: CardArray  # int32[rows]
    tension: CardArray  # int32: the sum of |pull|
    members: CardArray  # int32[CELLS, room]: sampled rows, complemented if they want a 1
    tallies: CardArray  # int32[2, CELLS]: members, and how many more of them want a 0 than a 1
    gains: CardArray  # float64[searched bits]
    proposals: CardArray  # float64[slabs, 2]
    sums: CardArray  # int32[WIDE_CELLS]
    drafts: CardArray  # int64[DRAFT]
    partial_slopes: CardArray  # float32[classes, 4, rows / SLOPE_ROWS]
    slopes: CardArray  # float64[classes, 4]
    changes: CardArray  # float64[2, classes]


@card_inline
def _block_share(count: int) -> range:
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


@card_inline
def _thread_share(count: int) -> range:
    return range(cuda.threadIdx.x, count, THREADS)


@card_inline
def _stripe_share(pool: Pool, stripe: int) -> range:
    return range(stripe * STRIPE + cuda.threadIdx.x, min(len(pool.targets), (stripe + 1) * STRIPE), THREADS)


@card_inline
def _find_pulls(pool: Pool, tables: Tables, scale: float, work: Scratch, slot: int, table: int, stripe: int) -> int:
    """Returns the sum of |pull| over this thread's rows."""
    rise, fall = _real(math.exp(scale) - 1), _real(math.exp(-scale) - 1)
    wires, truth, votes, tension = six_wires(tables.wires[table]), tables.truths[table], tables.votes[table], 0
    for row in _stripe_share(pool, stripe):
        cell, favoured = cell_of(pool.planes, wires, row), _real(0)
        for label in range(len(votes)):
            if votes[label]:
                favoured += pool.odds[label, row]
        high = truth >> cell & 1
        factor = fall if high else rise
        after = max(_real(1) + factor * favoured, _real(LEAST_ODDS))
        before = _real(1) + factor if votes[pool.targets[row]] else _real(1)
        change = (before - after if high else after - before) / (after + before)
        pull = int(np.int32(change * pool.weights[row] * _real(2 * UNIT)))
        work.says[slot, row], work.pulls[slot, row] = cell, pull
        tension += abs(pull)
    return tension


@card_inline
def _copies(work: Scratch, slot: int, row: int, rate: float, phase: int) -> int:
    return int(_real(abs(work.pulls[slot, row])) * rate + work.noise[phase + row % STRIPE])


@card_inline
def _sample(pool: Pool, rules: Rules, work: Scratch, slot: int, chance: int, stripe: int, own_tension: int) -> None:
    """Most rows may read one cell, so a block counts its picks first and reserves room for them all at once."""
    tallies = cuda.shared.array((2, CELLS), np.int32)
    tension = cuda.shared.array(1, np.int32)
    for cell in _thread_share(CELLS):
        tallies[0, cell] = tallies[1, cell] = 0
    if cuda.threadIdx.x == 0:
        tension[0] = 0
    cuda.syncthreads()
    warp_tension = sum_over(WARP, own_tension)
    if cuda.threadIdx.x % WARP == 0:
        cuda.atomic.add(tension, 0, warp_tension)
    cuda.syncthreads()
    wanted = rules.samples * min(STRIPE, len(pool.targets) - stripe * STRIPE) // STRIPE
    rate, phase = _real(wanted) / _real(tension[0] + 1), sampling_phase(chance, stripe, STRIPE)
    for row in _stripe_share(pool, stripe):
        cell, copies = np.int64(work.says[slot, row]), _copies(work, slot, row, rate, phase)
        if copies:
            cuda.atomic.add(tallies, (0, cell), copies)
            cuda.atomic.add(tallies, (1, cell), -copies if work.pulls[slot, row] < 0 else copies)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(work.tension, slot, tension[0])
    for cell in _thread_share(CELLS):
        cuda.atomic.add(work.tallies, (slot, 1, cell), tallies[1, cell])
        tallies[0, cell] = cuda.atomic.add(work.tallies, (slot, 0, cell), tallies[0, cell])
    cuda.syncthreads()
    for row in _stripe_share(pool, stripe):
        cell, copies = np.int64(work.says[slot, row]), _copies(work, slot, row, rate, phase)
        if copies:
            first = cuda.atomic.add(tallies, (0, cell), copies)
            for place in range(first, min(first + copies, work.members.shape[2])):
                work.members[slot, cell, place] = ~row if work.pulls[slot, row] < 0 else row
    cuda.syncthreads()


@card_inline
def _count_run(slab: CardArray, word: int, members: CardArray, ones: CardArray) -> None:
    """Count 32 candidates' bits in some sampled rows, inverted in those that want a 1. See `_ones_of`."""
    counters = cuda.local.array(8, np.uint32)
    for shift in range(8):
        counters[shift] = 0
    for first in range(0, len(members), _LOADS):
        for load in range(_LOADS):
            member = int(members[np.uint32(min(first + load, len(members) - 1))])
            bits = int(slab[np.uint32(member ^ member >> 31), word]) ^ member >> 31
            bits = np.uint32(bits & 0xFFFFFFFF if first + load < len(members) else 0)
            for shift in range(8):
                counters[shift] += bits >> shift & 0x01010101
    for bit in range(16):
        cuda.atomic.add(ones, bit * _WORDS + word % _WORDS, counters[bit % 8] >> (bit & 8) & 0x00FF00FF)


@card_inline
def _ones_of(ones: CardArray, candidate: int) -> int:
    """A count has 16 bits, and shares its word with that of the candidate 16 places on."""
    return int(ones[candidate % 16 * _WORDS + candidate // 32]) >> (candidate & 16) & 0xFFFF


@card_inline
def _search(pool: Pool, tables: Tables, work: Scratch, slot: int, first_slab: int, first: int) -> None:
    """The gains of the candidates from the `first` that this slot searches. See `search_slab`."""
    ones = cuda.shared.array((CELLS, _PITCH), np.uint32)
    tallies = cuda.shared.array((2, CELLS), np.int32)
    pleased = cuda.shared.array(CANDIDATES, np.int32)
    for item in _thread_share(CELLS * _PITCH):
        ones[item // _PITCH, item % _PITCH] = 0
    for cell in _thread_share(CELLS):
        tallies[0, cell] = min(work.tallies[slot, 0, cell], work.members.shape[2])
        tallies[1, cell] = work.tallies[slot, 1, cell]
    for candidate in _thread_share(CANDIDATES):
        pleased[candidate] = 0
    cuda.syncthreads()
    slab, picks, runs = (first_slab + first // SLAB) % len(pool.packed), 0, 0
    for cell in range(CELLS):
        picks, runs = picks + tallies[0, cell], runs + (tallies[0, cell] + _RUN - 1) // _RUN
    # Threads take runs and not cells, which differ too much in size.
    cell = runs_before = 0
    for item in _thread_share(runs * _WORDS):
        while (item // _WORDS - runs_before) * _RUN >= tallies[0, cell]:
            cell, runs_before = cell + 1, runs_before + (tallies[0, cell] + _RUN - 1) // _RUN
        start = (item // _WORDS - runs_before) * _RUN
        members = work.members[slot, cell, start : min(start + _RUN, tallies[0, cell])]
        _count_run(pool.packed[slab], first % SLAB // 32 + item % _WORDS, members, ones[cell])
    cuda.syncthreads()
    for item in _thread_share(PINS * CANDIDATES):
        pin, candidate, worth = item // CANDIDATES, item % CANDIDATES, 0
        for pair in range(CELLS // 2):
            low = np.uint32(pair + (pair >> pin << pin))
            high = np.uint32(low + (1 << pin))
            both = _ones_of(ones[low], candidate) + _ones_of(ones[high], candidate)
            worth += max(abs(2 * both - tallies[0, low] - tallies[0, high]), abs(tallies[1, low] + tallies[1, high]))
        cuda.atomic.max(pleased, candidate, worth)
    cuda.syncthreads()
    for candidate in _thread_share(CANDIDATES):
        bit, loss_per_pick = slab * SLAB + first % SLAB + candidate, work.tension[slot] / UNIT / max(1, picks)
        gain = candidate_gain(pleased[candidate], loss_per_pick, tables.prices[bit], tables.uses[bit])
        work.gains[slot, first + candidate] = gain
    cuda.syncthreads()


@card_inline
def _draft(pool: Pool, tables: Tables, rules: Rules, work: Scratch, slot: int, table: int, first_slab: int) -> None:
    for index in range(cuda.threadIdx.x // WARP, rules.slabs, THREADS // WARP):
        own, choice = -math.inf, 0
        for candidate in range(cuda.threadIdx.x % WARP, SLAB, WARP):
            if work.gains[slot, index * SLAB + candidate] > own:
                own, choice = work.gains[slot, index * SLAB + candidate], candidate
        best = max_over(WARP, own)
        choice = -max_over(WARP, -choice if own == best else -SLAB)  # the first of equals
        if cuda.threadIdx.x % WARP == 0:
            work.proposals[slot, index, 0] = best
            work.proposals[slot, index, 1] = (first_slab + index) % len(pool.packed) * SLAB + choice
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        widen(tables, table, work.proposals[slot], work.drafts[slot])


@card_inline
def _sum_cells(pool: Pool, work: Scratch, slot: int, stripe: int) -> None:
    sums = cuda.shared.array(WIDE_CELLS, np.int32)
    for cell in _thread_share(WIDE_CELLS):
        sums[cell] = 0
    cuda.syncthreads()
    rivals = work.drafts[slot, PINS], work.drafts[slot, PINS + 1]
    for row in _stripe_share(pool, stripe):
        cell = int(work.says[slot, row]) | cell_of(pool.planes, rivals, row) << PINS
        cuda.atomic.add(sums, cell, work.pulls[slot, row])
    cuda.syncthreads()
    for cell in _thread_share(WIDE_CELLS):
        if sums[cell]:
            cuda.atomic.add(work.sums, (slot, cell), sums[cell])


@card_inline
def _choose_pins(tables: Tables, rules: Rules, work: Scratch, slot: int, table: int) -> None:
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
        best, choice, work.tension[slot] = -math.inf, 0, 0
        for pair in range(_PAIRS):
            if gains[pair] >= best:
                best, choice = gains[pair], pair
        tables.worth[table] = narrow(tables, table, rules, draft, sums, choice % WIDE, choice // WIDE)
    cuda.syncthreads()
    for place in _thread_share(DRAFT):
        work.drafts[slot, place] = draft[place]
    cuda.syncthreads()


@card_inline
def _normalise(pool: Pool, row: int) -> None:
    whole = _real(0)
    for label in range(len(pool.odds)):
        whole += pool.odds[label, row]
    for label in range(len(pool.odds)):
        pool.odds[label, row] = max(pool.odds[label, row] / whole, _real(LEAST_ODDS))


@card_inline
def _switch_outputs(pool: Pool, tables: Tables, rules: Rules, work: Scratch, visits: CardArray) -> None:
    rise, fall = _real(math.exp(rules.scale)), _real(math.exp(-rules.scale))
    for label in range(cuda.grid(1), len(work.revoted), cuda.gridsize(1)):
        work.revoted[label] = False
    for row in range(cuda.grid(1), len(pool.targets), cuda.gridsize(1)):
        for slot in range(len(visits)):
            table, draft = visits[slot, 0], work.drafts[slot]
            high = draft[TRUTH] >> cell_of(pool.planes, six_wires(draft), row) & 1
            if high != tables.truths[table] >> int(work.says[slot, row]) & 1:
                for label in range(len(pool.odds)):
                    if tables.votes[table, label]:
                        pool.odds[label, row] *= rise if high else fall
            work.says[slot, row] = high
        _normalise(pool, row)


@card_inline
def _find_slopes(pool: Pool, work: Scratch, slots: int) -> None:
    """A block's warps take the same rows, which then come from its cache."""
    classes, lane = len(pool.odds), cuda.threadIdx.x % WARP
    for item in range(cuda.grid(1) // WARP, work.partial_slopes.shape[3] * slots * classes, cuda.gridsize(1) // WARP):
        part, slot, label = item // (slots * classes), item // classes % slots, item % classes
        odds, says = pool.odds[label], work.says[slot]
        high_gradient = high_curvature = gradient = curvature = _real(0)
        for place in range(part * SLOPE_ROWS + lane, min(len(says), (part + 1) * SLOPE_ROWS), WARP):
            row = np.uint32(place)
            chance, weight, high = odds[row], pool.weights[row], _real(says[row])
            error = weight * chance - (weight if pool.targets[row] == label else _real(0))
            doubt = weight * chance * (_real(1) - chance)
            gradient, curvature = gradient + error, curvature + doubt
            high_gradient, high_curvature = high_gradient + error * high, high_curvature + doubt * high
        for kind, own in enumerate((high_gradient, high_curvature, gradient, curvature)):
            slope = sum_over(WARP, own)
            if lane == 0:
                work.partial_slopes[slot, label, kind, part] = slope


@card_inline
def _choose_votes(tables: Tables, rules: Rules, work: Scratch, slot: int, table: int) -> None:
    classes, lane = len(tables.bias), cuda.threadIdx.x % WARP
    for item in range(cuda.threadIdx.x // WARP, classes * 4, THREADS // WARP):
        parts, own = work.partial_slopes[slot, item // 4, item % 4], 0.0
        for part in range(lane, len(parts), WARP):
            own += np.float64(parts[part])
        slope = sum_over(WARP, own)
        if lane == 0:
            work.slopes[slot, item // 4, item % 4] = slope
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        choose_votes(rules, work.slopes[slot], tables.votes[table], work.changes[slot])
    cuda.syncthreads()
    for label in _thread_share(classes):
        if work.changes[slot, 0, label]:
            work.revoted[label] = True


@card_inline
def _commit(tables: Tables, work: Scratch, slot: int, table: int) -> None:
    for pin in _thread_share(PINS):
        cuda.atomic.add(tables.uses, tables.wires[table, pin], -1)
        cuda.atomic.add(tables.uses, work.drafts[slot, pin], 1)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        commit(tables, table, work.drafts[slot], work.changes[slot])


@card_inline
def _apply_votes(pool: Pool, tables: Tables, rules: Rules, work: Scratch, slots: int) -> None:
    for label in range(cuda.grid(1), len(tables.bias), cuda.gridsize(1)):
        for slot in range(slots):
            tables.bias[label] += work.changes[slot, 1, label]
    for row in range(cuda.grid(1), len(pool.targets), cuda.gridsize(1)):
        changed = False
        for label in range(len(pool.odds)):
            if work.revoted[label]:
                changed, change = True, 0.0
                for slot in range(slots):
                    change += work.changes[slot, 1, label] + work.changes[slot, 0, label] * work.says[slot, row]
                pool.odds[label, row] *= math.exp(_real(rules.scale * change))
        if changed:
            _normalise(pool, row)


@card_kernel
def revisit(pool: Pool, tables: Tables, rules: Rules, work: Scratch, all_visits: CardArray) -> None:
    """Refit tables, as many at a time as `work` has slots. Each row's odds sum to 1 throughout."""
    grid, stripes = cuda.cg.this_grid(), (len(pool.targets) + STRIPE - 1) // STRIPE
    for first in range(0, len(all_visits), len(work.sums)):
        visits = all_visits[first : first + len(work.sums)]
        slots = len(visits)
        for task in _block_share(slots * stripes):
            slot, stripe = task % slots, task // slots
            tension = _find_pulls(pool, tables, rules.scale, work, slot, visits[slot, 0], stripe)
            if rules.slabs:
                _sample(pool, rules, work, slot, visits[slot, 1], stripe, tension)
        if rules.slabs:
            grid.sync()
            for task in _block_share(slots * rules.slabs * SLAB // CANDIDATES):
                _search(pool, tables, work, task % slots, visits[task % slots, 2], task // slots * CANDIDATES)
            grid.sync()
        for slot in _block_share(slots):
            _draft(pool, tables, rules, work, slot, visits[slot, 0], visits[slot, 2])
        grid.sync()
        for task in _block_share(slots * stripes):
            _sum_cells(pool, work, task % slots, task // slots)
        grid.sync()
        for slot in _block_share(slots):
            _choose_pins(tables, rules, work, slot, visits[slot, 0])
        grid.sync()
        _switch_outputs(pool, tables, rules, work, visits)
        grid.sync()
        if rules.revotes:
            _find_slopes(pool, work, slots)
            grid.sync()
        for slot in _block_share(slots):
            if rules.revotes:
                _choose_votes(tables, rules, work, slot, visits[slot, 0])
            _commit(tables, work, slot, visits[slot, 0])
        if rules.revotes:
            grid.sync()
            _apply_votes(pool, tables, rules, work, slots)
        grid.sync()
