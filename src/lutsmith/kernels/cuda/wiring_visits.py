"""Refitting tables on the card, by the steps of `kernels.wiring.visits` and with the same choices.

One visit is too little work for a GPU, so a few tables are refitted side by side against the same odds. Only whole
numbers are added atomically, so a fit is repeatable. Below, `slot` is a table's place among those few.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from lutsmith.kernels.cuda.card import CardArray, card_inline, card_kernel
from lutsmith.kernels.cuda.wiring_pool import cell_of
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

WARP = 32
SLOPE_PARTS = 256
_real: Any = np.float32


class Scratch(NamedTuple):
    """What the steps pass on. All but `noise` have the slots as their first axis."""

    noise: CardArray  # float32[2 * STRIPE]
    says: CardArray  # uint8[rows]: the cell that each row reads and, after the refit, the table's output
    pulls: CardArray  # int32[rows]
    tension: CardArray  # int32[stripes]: the sum of |pull|
    members: CardArray  # int32[CELLS, room]: sampled rows, complemented if they want a 1
    tallies: CardArray  # int32[2, CELLS]: members, and how many more of them want a 0 than a 1
    splits: CardArray  # int32[CELLS, searched bits]
    gains: CardArray  # float64[searched bits, or WIDE * WIDE if more]: of each candidate, later of each pair of pins
    proposals: CardArray  # float64[slabs, 2]
    sums: CardArray  # int32[WIDE_CELLS]
    drafts: CardArray  # int64[DRAFT]
    partial_slopes: CardArray  # float32[classes, 4, SLOPE_PARTS]
    slopes: CardArray  # float64[classes, 4]
    changes: CardArray  # float64[2, classes]


@card_inline
def _find_pulls(pool: Pool, tables: Tables, rules: Rules, work: Scratch, visits: CardArray) -> None:
    rows, stripes = len(pool.targets), work.tension.shape[1]
    rise, fall = _real(math.exp(rules.scale) - 1), _real(math.exp(-rules.scale) - 1)
    for item in range(cuda.grid(1), len(visits) * stripes * WARP, cuda.gridsize(1)):
        slot, stripe, tension = item // (stripes * WARP), item // WARP % stripes, 0
        table = visits[slot, 0]
        for row in range(stripe * STRIPE + item % WARP, min(rows, (stripe + 1) * STRIPE), WARP):
            cell = cell_of(pool.planes, tables.wires[table], PINS, row)
            high, favoured = tables.truths[table] >> cell & 1, _real(0)
            for label in range(len(pool.odds)):
                if tables.votes[table, label]:
                    favoured += pool.odds[label, row]
            factor = fall if high else rise
            after = max(_real(1) + factor * favoured, _real(LEAST_ODDS))
            before = _real(1) + factor if tables.votes[table, pool.targets[row]] else _real(1)
            change = (before - after if high else after - before) / (after + before)
            pull = int(change * pool.weights[row] * _real(2 * UNIT))
            work.says[slot, row], work.pulls[slot, row] = cell, pull
            tension += abs(pull)
        cuda.atomic.add(work.tension, (slot, stripe), tension)


@card_inline
def _sample(rules: Rules, work: Scratch, visits: CardArray) -> None:
    rows = work.pulls.shape[1]
    for item in range(cuda.grid(1), len(visits) * rows, cuda.gridsize(1)):
        slot, row = item // rows, item % rows
        stripe, pull, cell = row // STRIPE, int(work.pulls[slot, row]), work.says[slot, row]
        wanted = rules.samples * min(STRIPE, rows - stripe * STRIPE) // STRIPE
        noise = work.noise[sampling_phase(visits[slot, 1], stripe, STRIPE) + row % STRIPE]
        for _ in range(int(_real(abs(pull)) * (_real(wanted) / _real(work.tension[slot, stripe] + 1)) + noise)):
            place = cuda.atomic.add(work.tallies, (slot, 0, cell), 1)
            if place < work.members.shape[2]:
                cuda.atomic.add(work.tallies, (slot, 1, cell), -1 if pull < 0 else 1)
                work.members[slot, cell, place] = ~row if pull < 0 else row


@card_inline
def _split_cells(pool: Pool, work: Scratch, visits: CardArray) -> None:
    """The product of the cells' signed memberships and the candidates' bits. A thread counts four candidates."""
    quads = work.splits.shape[2] // 4
    for item in range(cuda.grid(1), len(visits) * CELLS * quads, cuda.gridsize(1)):
        slot, cell, word, shift = item // (CELLS * quads), item // quads % CELLS, item % quads // 8, item % 8
        slab = pool.packed[(visits[slot, 2] + word * 32 // SLAB) % len(pool.packed)]
        members, even, odd = work.members[slot, cell], 0, 0
        count = min(int(work.tallies[slot, 0, cell]), len(members))
        for place in range(count):
            inversion = int(members[place]) >> 31
            bits = (int(slab[members[place] ^ inversion, word % (SLAB // 32)]) ^ inversion) >> shift
            even, odd = even + (bits & 0x10001), odd + (bits >> 8 & 0x10001)
        for byte, ones in enumerate((even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16)):
            work.splits[slot, cell, 32 * word + 8 * byte + shift] = 2 * ones - count


@card_inline
def _rate_candidates(work: Scratch, slots: int) -> None:
    """By how many sampled rows the best table with each candidate pleases more than it fails. See `search_slab`."""
    searched = work.splits.shape[2]
    for item in range(cuda.grid(1), slots * searched, cuda.gridsize(1)):
        slot, candidate, best = item // searched, item % searched, 0
        splits, nets = work.splits[slot], work.tallies[slot, 1]
        for pin in range(PINS):
            worth = 0
            for pair in range(CELLS // 2):
                cell = pair + (pair >> pin << pin)
                other = cell + (1 << pin)
                worth += max(abs(splits[cell, candidate] + splits[other, candidate]), abs(nets[cell] + nets[other]))
            best = max(best, worth)
        work.gains[slot, candidate] = best


@card_inline
def _propose(pool: Pool, tables: Tables, rules: Rules, work: Scratch, visits: CardArray) -> None:
    for item in range(cuda.grid(1), len(visits) * rules.slabs, cuda.gridsize(1)):
        slot, index = item // rules.slabs, item % rules.slabs
        tension = picks = 0
        for stripe in range(work.tension.shape[1]):
            tension += work.tension[slot, stripe]
        for cell in range(CELLS):
            picks += work.tallies[slot, 0, cell]
        first, loss_per_pick = (visits[slot, 2] + index) % len(pool.packed) * SLAB, tension / UNIT / max(1, picks)
        best, choice = -math.inf, first
        for bit in range(first, first + SLAB):
            pleased = work.gains[slot, index * SLAB + bit - first]
            gain = candidate_gain(pleased, loss_per_pick, tables.prices[bit], tables.uses[bit])
            if gain > best:
                best, choice = gain, bit
        work.proposals[slot, index, 0], work.proposals[slot, index, 1] = best, choice


@card_inline
def _sum_cells(pool: Pool, work: Scratch, slots: int) -> None:
    rows = len(pool.targets)
    for item in range(cuda.grid(1), slots * rows, cuda.gridsize(1)):
        slot, row = item // rows, item % rows
        rivals = cell_of(pool.planes, work.drafts[slot, PINS:], WIDE - PINS, row)
        cuda.atomic.add(work.sums, (slot, int(work.says[slot, row]) | rivals << PINS), work.pulls[slot, row])


@card_inline
def _rate_pairs(tables: Tables, work: Scratch, slots: int) -> None:
    for item in range(cuda.grid(1), slots * WIDE * WIDE, cuda.gridsize(1)):
        slot, pair = item // (WIDE * WIDE), item % (WIDE * WIDE)
        upper, lower, gain = pair // WIDE, pair % WIDE, -math.inf
        if lower < upper:
            gain = gain_without(tables, work.drafts[slot], work.sums[slot], lower, upper)
        work.gains[slot, pair] = gain


@card_inline
def _choose_pins(tables: Tables, rules: Rules, work: Scratch, visits: CardArray) -> None:
    for slot in range(cuda.grid(1), len(visits), cuda.gridsize(1)):
        table, best = visits[slot, 0], 0
        for pair in range(WIDE * WIDE):
            if work.gains[slot, pair] >= work.gains[slot, best]:
                best = pair
        draft, sums = work.drafts[slot], work.sums[slot]
        tables.worth[table] = narrow(tables, table, rules, draft, sums, best % WIDE, best // WIDE)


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
    for row in range(cuda.grid(1), len(pool.targets), cuda.gridsize(1)):
        for slot in range(len(visits)):
            table, draft = visits[slot, 0], work.drafts[slot]
            high = draft[TRUTH] >> cell_of(pool.planes, draft, PINS, row) & 1
            if high != tables.truths[table] >> int(work.says[slot, row]) & 1:
                for label in range(len(pool.odds)):
                    if tables.votes[table, label]:
                        pool.odds[label, row] *= rise if high else fall
            work.says[slot, row] = high
        _normalise(pool, row)


@card_inline
def _find_slopes(pool: Pool, work: Scratch, slots: int) -> None:
    classes = len(pool.odds)
    for item in range(cuda.grid(1), slots * classes * SLOPE_PARTS, cuda.gridsize(1)):
        slot, label, part = item // (classes * SLOPE_PARTS), item // SLOPE_PARTS % classes, item % SLOPE_PARTS
        high_gradient = high_curvature = gradient = curvature = _real(0)
        for row in range(part, len(pool.targets), SLOPE_PARTS):
            chance, weight, high = pool.odds[label, row], pool.weights[row], _real(work.says[slot, row])
            error = weight * chance - (weight if pool.targets[row] == label else _real(0))
            doubt = weight * chance * (_real(1) - chance)
            gradient, curvature = gradient + error, curvature + doubt
            high_gradient, high_curvature = high_gradient + error * high, high_curvature + doubt * high
        for kind, slope in enumerate((high_gradient, high_curvature, gradient, curvature)):
            work.partial_slopes[slot, label, kind, part] = slope


@card_inline
def _add_up_slopes(work: Scratch, slots: int) -> None:
    classes = work.slopes.shape[1]
    for item in range(cuda.grid(1), slots * classes * 4, cuda.gridsize(1)):
        slot, label, kind, slope = item // (classes * 4), item // 4 % classes, item % 4, 0.0
        for part in range(SLOPE_PARTS):
            slope += float(work.partial_slopes[slot, label, kind, part])
        work.slopes[slot, label, kind] = slope


@card_inline
def _finish_tables(tables: Tables, rules: Rules, work: Scratch, visits: CardArray) -> None:
    for slot in range(cuda.grid(1), len(visits), cuda.gridsize(1)):
        table, draft = visits[slot, 0], work.drafts[slot]
        if rules.revotes:
            choose_votes(rules, work.slopes[slot], tables.votes[table], work.changes[slot])
        for pin in range(PINS):
            cuda.atomic.add(tables.uses, tables.wires[table, pin], -1)
            cuda.atomic.add(tables.uses, draft[pin], 1)
        commit(tables, table, draft, work.changes[slot])


@card_inline
def _apply_votes(pool: Pool, tables: Tables, rules: Rules, work: Scratch, slots: int) -> None:
    for label in range(cuda.grid(1), len(tables.bias), cuda.gridsize(1)):
        for slot in range(slots):
            tables.bias[label] += work.changes[slot, 1, label]
    for row in range(cuda.grid(1), len(pool.targets), cuda.gridsize(1)):
        for label in range(len(pool.odds)):
            change = 0.0
            for slot in range(slots):
                change += work.changes[slot, 1, label] + work.changes[slot, 0, label] * work.says[slot, row]
            pool.odds[label, row] *= math.exp(_real(rules.scale * change))
        _normalise(pool, row)


@card_inline
def _clear(work: Scratch) -> None:
    for item in range(cuda.grid(1), len(work.sums) * WIDE_CELLS, cuda.gridsize(1)):
        slot, cell = item // WIDE_CELLS, item % WIDE_CELLS
        work.sums[slot, cell] = work.tallies[slot, cell % 2, cell // 2 % CELLS] = 0
        for stripe in range(cell, work.tension.shape[1], WIDE_CELLS):
            work.tension[slot, stripe] = 0


@card_kernel
def revisit(pool: Pool, tables: Tables, rules: Rules, work: Scratch, all_visits: CardArray) -> None:
    """Refit tables, as many at a time as `work` has slots. Each row's odds sum to 1 throughout."""
    grid = cuda.cg.this_grid()
    for first in range(0, len(all_visits), len(work.sums)):
        visits = all_visits[first : first + len(work.sums)]
        slots = len(visits)
        _find_pulls(pool, tables, rules, work, visits)
        grid.sync()
        if rules.slabs:
            _sample(rules, work, visits)
            grid.sync()
            _split_cells(pool, work, visits)
            grid.sync()
            _rate_candidates(work, slots)
            grid.sync()
            _propose(pool, tables, rules, work, visits)
            grid.sync()
        for slot in range(cuda.grid(1), slots, cuda.gridsize(1)):
            widen(tables, visits[slot, 0], work.proposals[slot], work.drafts[slot])
        grid.sync()
        _sum_cells(pool, work, slots)
        grid.sync()
        _rate_pairs(tables, work, slots)
        grid.sync()
        _choose_pins(tables, rules, work, visits)
        grid.sync()
        _switch_outputs(pool, tables, rules, work, visits)
        _clear(work)
        grid.sync()
        if rules.revotes:
            _find_slopes(pool, work, slots)
            grid.sync()
            _add_up_slopes(work, slots)
            grid.sync()
        _finish_tables(tables, rules, work, visits)
        grid.sync()
        if rules.revotes:
            _apply_votes(pool, tables, rules, work, slots)
            grid.sync()
