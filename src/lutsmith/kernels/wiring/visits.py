"""Refitting six-pin tables one at a time, each against all the others, to lower the cross-entropy of a pool of rows.

A visit to a table takes four steps, which threads run as a relay:

1. For each row, find the *pull*: its loss if the table says 1, less its loss if it says 0. Sample rows by pull.
2. Search the candidate bits on that sample.
3. Sum the pulls of all rows over the 256 cells of the six pins and the two best candidates.
4. Keep the best six of those eight, set each entry by the sign of its sum, and reconsider the table's votes.

Rows are cut into stripes, and candidates into slabs, whatever the number of threads. Results cross between them
only as integers or stripe by stripe, so the thread count never changes a model.
"""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.kernels.compile import Array, inline, kernel
from lutsmith.kernels.luts import look_up
from lutsmith.kernels.planes import BLOCK, WORDS
from lutsmith.kernels.simd import absolute, convert, from_mask, load, lowest_bit, splat, store, to_mask
from lutsmith.kernels.threads import claim, finish
from lutsmith.kernels.wiring.choices import (
    candidate_gain,
    choose_votes,
    commit,
    gain_without,
    narrow,
    sampling_phase,
    widen,
)
from lutsmith.kernels.wiring.odds import apply_votes, find_pulls, find_slopes, normalise, switch_outputs
from lutsmith.kernels.wiring.pin_search import group_by_cell, search_slab
from lutsmith.kernels.wiring.state import (
    CELLS,
    DRAFT,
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

_STEPS = 4


class Scratch(NamedTuple):
    """What the steps of a visit pass on."""

    noise: Array  # float32[2 * STRIPE], uniform in [0, 1)
    outputs: Array  # uint32[rows / 32]: what the table says
    cells: Array  # uint8[rows]: the entry that each row reads
    pulls: Array  # int32[rows]
    picks: Array  # int32[stripes, room]
    counts: Array  # int64[stripes]
    tension: Array  # float64[stripes]: the sum of |pull|
    proposals: Array  # float64[slabs, 2]: gain and bit
    sums: Array  # int32[parts, WIDE_CELLS]
    slopes: Array  # float64[stripes, classes, 4]
    drafts: Array  # int64[parts + 1, DRAFT]: each part's copy, and the finished one
    changes: Array  # float64[parts, 2, classes]: each part's copy of the changes to votes and bias


def new_scratch(pool: Pool, rules: Rules, noise: Array, parts: int) -> Scratch:
    rows, classes = len(pool.targets), len(pool.odds)
    stripes = -(-rows // STRIPE)
    return Scratch(
        noise=noise,
        outputs=np.empty(rows // 32, np.uint32),
        cells=np.empty(rows, np.uint8),
        pulls=np.empty(rows, np.int32),
        picks=np.empty((stripes, rules.samples * 5 // 4 + 8), np.int32),
        counts=np.zeros(stripes, np.int64),
        tension=np.zeros(stripes),
        proposals=np.zeros((rules.slabs, 2)),
        sums=np.zeros((parts, WIDE_CELLS), np.int32),
        slopes=np.zeros((stripes, classes, 4)),
        drafts=np.zeros((parts + 1, DRAFT), np.int64),
        changes=np.zeros((parts, 2, classes)),
    )


@inline
def _evaluate(pool: Pool, wires: Array, truth: int, block: int, local: Array, pairs: Array) -> Any:
    for pin in range(PINS):
        local[0, pin] = wires[pin] * pool.planes.shape[1]
    return look_up(pool.planes, block * WORDS, local, 0, truth, pairs)


@inline
def _cell_digits(pool: Pool, wires: Array, first: int, stop: int, word: int) -> Any:
    cells = splat(np.uint8(0), 32)
    for pin in range(stop - 1, first - 1, -1):
        mask = pool.planes.flat[np.int64(wires[pin]) * pool.planes.shape[1] * WORDS + word]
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
def _sample(work: Scratch, stripe: int, start: int, stop: int, samples: int, chance: int) -> None:
    """Pick each row about in proportion to its pull, some of them several times."""
    rate = np.float32(samples * (stop - start) // STRIPE / (work.tension[stripe] * UNIT + 1))
    count, room, phase = 0, work.picks.shape[1], sampling_phase(chance, stripe, STRIPE)
    for first in range(start, stop, 32):
        shares = convert(absolute(load(work.pulls, first, 32)), np.float32) * rate
        mask = np.int64(to_mask(shares + load(work.noise, phase + first - start, 32) >= 1))
        while mask:
            row = np.uint64(first + lowest_bit(mask))
            mask &= mask - 1
            pull = work.pulls[row]
            copies = np.int64(np.float32(abs(pull)) * rate + work.noise[np.uint64(phase - start + np.int64(row))])
            for _ in range(min(copies, room - count)):
                work.picks[stripe, np.uint64(count)] = np.int64(row) ^ pull >> 31
                count += 1
    work.counts[stripe] = count


@inline
def _propose(tables: Tables, slab: int, gains: Array, loss_per_pick: float, proposal: Array) -> None:
    best, choice = -np.inf, 0
    for candidate in range(SLAB):
        bit = np.uint64(slab * SLAB + candidate)
        gain = candidate_gain(gains[candidate], loss_per_pick, tables.prices[bit], tables.uses[bit])
        if gain > best:
            best, choice = gain, candidate
    proposal[0], proposal[1] = best, slab * SLAB + choice


@inline
def _sum_cells(pool: Pool, work: Scratch, part: int, start: int, stop: int, cells: Array, sums: Array) -> None:
    draft = work.drafts[part]
    sums[:] = 0
    for first in range(start, stop, 32):
        store(cells, 0, load(work.cells, first, 32) | _cell_digits(pool, draft, PINS, WIDE, first >> 5) << PINS)
        # Four sets of sums, so that rows of one cell do not wait for each other.
        for row in range(32):
            sums[row & 3, cells[row]] += work.pulls[np.uint64(first + row)]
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
def _choose_pins(tables: Tables, table: int, rules: Rules, draft: Array, sums: Array) -> float:
    best, dropped = -np.inf, (0, 0)
    for upper in range(WIDE - 1, 0, -1):
        for lower in range(upper - 1, -1, -1):
            gain = gain_without(tables, draft, sums, lower, upper)
            if gain > best:
                best, dropped = gain, (lower, upper)
    return narrow(tables, table, rules, draft, sums, dropped[0], dropped[1])


@inline
def _commit(tables: Tables, table: int, draft: Array, changes: Array) -> None:
    for pin in range(PINS):
        tables.uses[tables.wires[table, pin]] -= 1
        tables.uses[draft[pin]] += 1
    for label in range(len(tables.bias)):
        tables.bias[label] += changes[1, label]
    commit(tables, table, draft, changes)


@kernel
def revisit(pool: Pool, tables: Tables, rules: Rules, work: Scratch, visits: Array, relay: Array, thread: int) -> None:
    """Refit tables in turn. A row of `visits` is a table, a random number and the first slab to search.

    All threads pass the same relay. A table is committed during the next visit, once no thread reads it.
    """
    rows, classes, parts, stripes = len(pool.targets), len(pool.odds), len(relay), len(work.counts)
    local, pairs, fresh = np.empty((1, PINS), np.int64), np.empty((16, WORDS), np.uint32), np.empty(WORDS, np.uint32)
    labels, factors = np.empty(classes, np.int64), np.empty(2, np.float32)
    members, starts = np.empty(work.picks.size + 8 * CELLS, np.int32), np.empty(CELLS + 1, np.int64)
    tallies, splits, gains = np.empty((3, CELLS), np.int32), np.empty(SLAB * CELLS, np.int16), np.empty(SLAB, np.int16)
    cells, four_sums, sums = np.empty(32, np.uint8), np.empty((4, WIDE_CELLS), np.int32), np.empty(WIDE_CELLS, np.int64)
    shares, slopes = np.empty(2 * STRIPE, np.float32), np.empty((classes, 4))
    factors[0], factors[1] = np.exp(rules.scale), np.exp(-rules.scale)
    steps = _STEPS * len(visits) + 2
    while True:
        step, part = claim(relay, thread, steps)
        if step == steps:
            return
        visit, stage = step // _STEPS, step % _STEPS
        table, previous = visits[min(visit, len(visits) - 1), 0], visits[visit - 1, 0]
        draft, changes = work.drafts[part], work.changes[part]
        own = range(stripes * part // parts, stripes * (part + 1) // parts)
        voted = _list_voted(tables.votes[table], labels)
        if stage == 0 and visit and rules.revotes:
            _add_up(work.slopes, slopes)
            choose_votes(rules, slopes, tables.votes[previous], changes)
            apply_votes(pool, work.outputs, rules.scale, changes, own.start * STRIPE, min(rows, own.stop * STRIPE))
        if stage == 1 + (visit < len(visits)) and visit and part == 0:
            _commit(tables, previous, work.drafts[parts], changes)
        if visit == len(visits):
            pass
        elif stage == 0:
            for stripe in own:
                start, stop = stripe * STRIPE, min(rows, (stripe + 1) * STRIPE)
                if visit % 8 == 0:
                    normalise(pool, start, stop)
                for block in range(start // BLOCK, stop // BLOCK):
                    plane = _evaluate(pool, tables.wires[table], tables.truths[table], block, local, pairs)
                    store(work.outputs, block * WORDS, plane)
                for row in range(start, stop, 32):
                    store(work.cells, row, _cell_digits(pool, tables.wires[table], 0, PINS, row >> 5))
                work.tension[stripe] = find_pulls(pool, work.outputs, voted, rules.scale, start, stop, work.pulls)
                if rules.slabs:
                    _sample(work, stripe, start, stop, rules.samples, visits[visit, 1])
        elif stage == 1:
            group_by_cell(work.picks, work.counts, work.cells, members, starts, tallies)
            loss_per_pick = work.tension.sum() / max(1, work.counts.sum())
            for index in range(rules.slabs * part // parts, rules.slabs * (part + 1) // parts):
                slab = (visits[visit, 2] + index) % len(pool.packed)
                search_slab(pool.packed, slab, members, starts, tallies, pairs, splits, gains)
                _propose(tables, slab, gains, loss_per_pick, work.proposals[index])
        elif stage == 2:
            widen(tables, table, work.proposals, draft)
            _sum_cells(pool, work, part, own.start * STRIPE, min(rows, own.stop * STRIPE), cells, four_sums)
        else:
            _add_up(work.sums, sums)
            worth = _choose_pins(tables, table, rules, draft, sums)
            if part == 0:
                tables.worth[table] = worth
                for place in range(DRAFT):
                    work.drafts[parts, place] = draft[place]
            for stripe in own:
                start, stop = stripe * STRIPE, min(rows, (stripe + 1) * STRIPE)
                for block in range(start // BLOCK, stop // BLOCK):
                    store(fresh, 0, _evaluate(pool, draft, draft[TRUTH], block, local, pairs))
                    switch_outputs(pool, work.outputs, block, fresh, voted, factors)
                if rules.revotes:
                    find_slopes(pool, work.outputs, start, stop, shares, work.slopes[stripe])
        finish(relay, step, part)
