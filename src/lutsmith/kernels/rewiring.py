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
from lutsmith.kernels.pin_search import CELLS, PINS, SLAB, group_by_cell, search_slab
from lutsmith.kernels.planes import BLOCK, WORDS
from lutsmith.kernels.simd import absolute, convert, from_mask, load, lowest_bit, select, splat, store, to_mask, total
from lutsmith.kernels.threads import claim, finish

STRIPE = 2048
_STEPS = 4
_WIDE = PINS + 2
DRAFT = _WIDE + 1 + CELLS
_LEAST_ODDS = 1e-20


class Pool(NamedTuple):
    """Rows to learn from, padded to whole blocks with rows of no weight."""

    planes: Array  # uint32[bits + 1, blocks, WORDS]; the last bit is always clear
    packed: Array  # uint32[slabs, rows + 1, SLAB_WORDS]: the bits that are searched, row by row
    targets: Array  # int32[rows]
    weights: Array  # float32[rows], summing to 1
    odds: Array  # float32[classes, rows]: exp(logit), up to a factor for each row
    all_odds: Array  # float32[rows]: their sum


class Tables(NamedTuple):
    wires: Array  # int32[tables, PINS], into the pool's planes
    truths: Array  # int64[tables]: bit i is entry i
    leanings: Array  # int64[tables, CELLS]: each entry's pull, with a fading memory of earlier pools
    votes: Array  # int32[tables, classes]
    bias: Array  # float64[classes]
    worth: Array  # float64[tables]: about how much the loss would rise without the table
    uses: Array  # int32[bits + 1]: pins on each bit
    prices: Array  # float32[bits + 1]: the loss that bringing a bit into use must save


class Rules(NamedTuple):
    scale: float  # from scores to logits
    samples: int  # rows sampled from each stripe
    slabs: int  # searched for each table
    least_vote: int
    most_vote: int  # votes are left alone unless this exceeds `least_vote`
    vote_price: float  # the loss that each binary digit of a vote must save
    whole_bias: bool
    inertia: float  # the share by which a new pin must beat the one it replaces
    memory: float  # the share of an entry's leaning that carries over, if its table keeps its pins
    smoothing: float  # how much an entry follows those that differ from it in one pin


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
    sums: Array  # int32[parts, 256]
    slopes: Array  # float64[stripes, classes, 4]: gradient and curvature where the table says 1, and everywhere
    drafts: Array  # int64[parts + 1, DRAFT]: each part's copy of the table's new wires, truth and leanings
    changes: Array  # float64[parts, 2, classes]: each part's copy of the changes to votes and bias


_UNIT = 2.0**29  # pulls are summed as integers; they are at most 2 in all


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
def _list_voted(votes: Array, scale: float, voted: Array, factors: Array) -> int:
    """The classes that a table votes for, and the factors on their odds as its output rises and falls."""
    count = 0
    for label in range(len(votes)):
        if votes[label]:
            voted[count] = label
            factors[count, 0], factors[count, 1] = np.exp(scale * votes[label]), np.exp(-scale * votes[label])
            count += 1
    return count


@inline
def _find_pulls(pool: Pool, work: Scratch, start: int, stop: int, voted: Array, count: int, factors: Array) -> float:
    says = work.outputs.view(np.uint16)
    tension = splat(np.float32(0), 16)
    for row in range(start, stop, 16):
        high, targets = from_mask(says[np.uint64(row >> 4)]), load(pool.targets, row, 16)
        change = own = splat(np.float32(0), 16)
        for index in range(count):
            factor = select(high, splat(factors[index, 1], 16), factors[index, 0]) - 1
            change += factor * load(pool.odds, voted[index] * pool.odds.shape[1] + row, 16)
            own = select(targets == voted[index], factor, own)
        # Flipping the output multiplies exp(loss) by after / before. 2 (a - b) / (a + b) is close to log(a / b).
        all_odds = load(pool.all_odds, row, 16)
        after, before = max(all_odds + change, _LEAST_ODDS), all_odds + all_odds * own
        pull = select(high, before - after, after - before) / (after + before) * load(pool.weights, row, 16)
        store(work.pulls, row, convert(pull * (2 * _UNIT), np.int32))
        tension += absolute(pull)
    return 2 * total(tension)


@inline
def _sample(work: Scratch, stripe: int, start: int, stop: int, wanted: int, phase: int) -> None:
    """Pick each row about in proportion to its pull, some of them several times."""
    rate = np.float32(wanted / (work.tension[stripe] * _UNIT + 1))
    count, room = 0, work.picks.shape[1]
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
def _propose(tables: Tables, work: Scratch, slab: int, gains: Array, loss_per_pick: float, proposal: Array) -> None:
    proposal[0] = -np.inf
    for candidate in range(SLAB):
        bit = slab * SLAB + candidate
        gain = gains[candidate] * loss_per_pick / 2 - tables.prices[bit] / (tables.uses[bit] + 1)
        if gain > proposal[0]:
            proposal[0], proposal[1] = gain, bit


@inline
def _widen(tables: Tables, table: int, proposals: Array, draft: Array) -> None:
    """The table's wires, then the best bits of the two slabs that have the best ones."""
    first = second = 0
    for slab in range(1, len(proposals)):
        if proposals[slab, 0] > proposals[first, 0]:
            first, second = slab, first
        elif second == first or proposals[slab, 0] > proposals[second, 0]:
            second = slab
    for pin in range(PINS):
        draft[pin] = tables.wires[table, pin]
    draft[PINS] = proposals[first, 1] if len(proposals) else len(tables.uses) - 1
    draft[PINS + 1] = proposals[second, 1] if len(proposals) else len(tables.uses) - 1


@inline
def _sum_cells(pool: Pool, work: Scratch, draft: Array, start: int, stop: int, cells: Array, sums: Array) -> None:
    for first in range(start, stop, 32):
        store(cells, 0, load(work.cells, first, 32) | _cell_digits(pool, draft, PINS, _WIDE, first >> 5) << PINS)
        # Four sets of sums, so that rows of one cell do not wait for each other.
        for row in range(32):
            sums[row & 3, cells[row]] += work.pulls[np.uint64(first + row)]


@inline
def _without(source: Array, count: int, pin: int, merged: Array) -> None:
    for cell in range(count):
        low = np.uint64(cell + (cell >> pin << pin))
        merged[cell] = source[low] + source[low + np.uint64(1 << pin)]


@inline
def _choose_pins(tables: Tables, table: int, rules: Rules, work: Scratch, draft: Array, levels: Array) -> float:
    """Narrow the draft from eight wires to the best six, set its truth, and return the table's worth."""
    for cell in range(1 << _WIDE):
        levels[0, cell] = 0
        for part in range(len(work.sums)):
            levels[0, cell] += work.sums[part, cell]
    best, dropped = -np.inf, (0, 0)
    for upper in range(_WIDE - 1, 0, -1):
        _without(levels[0], 2 * CELLS, upper, levels[1])
        for lower in range(upper - 1, -1, -1):
            _without(levels[1], CELLS, lower, levels[2])
            gain = 0.0
            for cell in range(CELLS):
                gain += abs(levels[2, cell])
            gain *= (1 + rules.inertia * ((upper >= PINS) + (lower >= PINS))) / (2 * _UNIT)
            for pin in (lower, upper):
                gain += tables.prices[draft[pin]] / (tables.uses[draft[pin]] + (pin >= PINS))
            if gain > best:
                best, dropped = gain, (lower, upper)
    _without(levels[0], 2 * CELLS, dropped[1], levels[1])
    _without(levels[1], CELLS, dropped[0], levels[2])
    for pin in range(PINS):
        kept = pin + (pin >= dropped[0])
        draft[pin] = draft[kept + (kept >= dropped[1])]
    truth = spread = net = 0
    memory = rules.memory if dropped[0] == PINS else 0.0
    for cell in range(CELLS):
        draft[_WIDE + 1 + cell] = levels[2, cell] + memory * tables.leanings[table, cell]
    for cell in range(CELLS):
        nearby = 0
        for pin in range(PINS):
            nearby += draft[_WIDE + 1 + (cell ^ 1 << pin)]
        truth |= np.int64(draft[_WIDE + 1 + cell] + rules.smoothing * nearby < 0) << cell
        spread, net = spread + abs(levels[2, cell]), net + levels[2, cell]
    draft[_WIDE] = truth
    return (spread - abs(net)) / (2 * _UNIT)


@inline
def _switch_outputs(
    pool: Pool, work: Scratch, block: int, fresh: Array, voted: Array, count: int, factors: Array
) -> None:
    """Give a block's rows the table's new outputs. Few rows change, so they are taken one by one."""
    for word in range(WORDS):
        before = np.int64(work.outputs[block * WORDS + word])
        changed = before ^ np.int64(fresh[word])
        work.outputs[block * WORDS + word] = fresh[word]
        while changed:
            lane = lowest_bit(changed)
            changed &= changed - 1
            row, falls = np.uint64(block * BLOCK + 32 * word + lane), np.uint64(before >> lane & 1)
            change = now = np.float32(0)
            for index in range(count):
                old = pool.odds[np.uint64(voted[index]), row]
                new = old * factors[index, falls]
                pool.odds[np.uint64(voted[index]), row] = new
                change, now = change + new - old, now + new
            pool.all_odds[row] = max(pool.all_odds[row] + change, now)


@inline
def _find_slopes(pool: Pool, work: Scratch, stripe: int, start: int, stop: int, shares: Array) -> None:
    says = work.outputs.view(np.uint8)
    for row in range(start, stop, 8):
        store(shares, row - start, splat(np.float32(1), 8) / load(pool.all_odds, row, 8))
        store(shares, STRIPE + row - start, convert(from_mask(says[np.uint64(row >> 3)]), np.float32))
    for label in range(len(pool.odds)):
        high_gradient = high_curvature = gradient = curvature = splat(np.float32(0), 8)
        for row in range(start, stop, 8):
            chance = load(pool.odds, label * pool.odds.shape[1] + row, 8) * load(shares, row - start, 8)
            weight, high = load(pool.weights, row, 8), load(shares, STRIPE + row - start, 8)
            expected = weight * chance
            error = expected - select(load(pool.targets, row, 8) == label, weight, 0)
            doubt = expected - expected * chance
            gradient, curvature = gradient + error, curvature + doubt
            high_gradient, high_curvature = high_gradient + error * high, high_curvature + doubt * high
        slopes = work.slopes[stripe, label]
        slopes[0], slopes[1] = total(high_gradient), total(high_curvature)
        slopes[2], slopes[3] = total(gradient), total(curvature)


@inline
def _digits(vote: int) -> int:
    return 0 if vote == 0 else 1 if abs(vote) & (abs(vote) - 1) == 0 else 2


@inline
def _choose_votes(rules: Rules, work: Scratch, votes: Array, changes: Array, gains: Array) -> None:
    """For each class, the change of vote that a quadratic model of the loss likes best, with the bias following.

    Classes compete, so changes made together overshoot. Twice the curvature is a bound for that: the best change
    is always made, and the others only if they pay under the bound.
    """
    leader = 0
    for label in range(len(votes)):
        high_gradient = high_curvature = gradient = 0.0
        curvature = 1e-12
        for stripe in range(len(work.slopes)):
            high_gradient += work.slopes[stripe, label, 0]
            high_curvature += work.slopes[stripe, label, 1]
            gradient += work.slopes[stripe, label, 2]
            curvature += work.slopes[stripe, label, 3]
        share = np.rint(high_curvature / curvature) if rules.whole_bias else high_curvature / curvature
        slope = rules.scale * (high_gradient - share * gradient)
        bend = rules.scale**2 * (high_curvature * (1 - 2 * share) + share**2 * curvature) / 2
        gains[0, label] = gains[1, label] = changes[0, label] = changes[1, label] = 0
        for step in range(max(-2, rules.least_vote - votes[label]), min(2, rules.most_vote - votes[label]) + 1):
            price = rules.vote_price * (_digits(votes[label] + step) - _digits(votes[label]))
            gain = -step * slope - step**2 * bend - price
            if gain > gains[0, label]:
                gains[0, label], gains[1, label] = gain, gain - step**2 * bend
                changes[0, label], changes[1, label] = step, -step * share
        if gains[0, label] > gains[0, leader]:
            leader = label
    for label in range(len(votes)):
        if label != leader and gains[1, label] <= 0:
            changes[0, label] = changes[1, label] = 0


@inline
def _apply_votes(pool: Pool, work: Scratch, scale: float, changes: Array, start: int, stop: int) -> None:
    says = work.outputs.view(np.uint16)
    for label in range(len(pool.odds)):
        if changes[0, label]:
            low = np.float32(np.exp(scale * changes[1, label]))
            high = np.float32(np.exp(scale * (changes[0, label] + changes[1, label])))
            for row in range(start, stop, 16):
                old = load(pool.odds, label * pool.odds.shape[1] + row, 16)
                new = old * select(from_mask(says[np.uint64(row >> 4)]), splat(high, 16), low)
                store(pool.odds, label * pool.odds.shape[1] + row, new)
                store(pool.all_odds, row, max(load(pool.all_odds, row, 16) + (new - old), new))


@inline
def _normalise(pool: Pool, start: int, stop: int) -> None:
    """Make each row's odds sum to 1 again, before they can overflow or their running sum can drift."""
    for row in range(start, stop, 16):
        all_odds = splat(np.float32(0), 16)
        for label in range(len(pool.odds)):
            all_odds += load(pool.odds, label * pool.odds.shape[1] + row, 16)
        factor = splat(np.float32(1), 16) / all_odds
        for label in range(len(pool.odds)):
            at = label * pool.odds.shape[1] + row
            store(pool.odds, at, max(load(pool.odds, at, 16) * factor, _LEAST_ODDS))
        store(pool.all_odds, row, splat(np.float32(1), 16))


@inline
def _commit(tables: Tables, table: int, draft: Array, changes: Array) -> None:
    for pin in range(PINS):
        tables.uses[tables.wires[table, pin]] -= 1
        tables.uses[draft[pin]] += 1
        tables.wires[table, pin] = draft[pin]
    tables.truths[table] = draft[_WIDE]
    for cell in range(CELLS):
        tables.leanings[table, cell] = draft[_WIDE + 1 + cell]
    for label in range(len(tables.bias)):
        tables.votes[table, label] += np.int32(changes[0, label])
        tables.bias[label] += changes[1, label]


@kernel
def revisit(pool: Pool, tables: Tables, rules: Rules, work: Scratch, visits: Array, relay: Array, thread: int) -> None:
    """Refit tables in turn. A row of `visits` is a table, a random number and the first slab to search.

    All threads pass the same relay.
    """
    rows, classes, parts, stripes = len(pool.targets), len(pool.odds), len(relay), len(work.counts)
    local, pairs, fresh = np.empty((1, PINS), np.int64), np.empty((16, WORDS), np.uint32), np.empty(WORDS, np.uint32)
    voted, factors = np.empty(classes, np.int64), np.empty((classes, 2), np.float32)
    members, starts = np.empty(work.picks.size + 8 * CELLS, np.int32), np.empty(CELLS + 1, np.int64)
    tallies, splits, gains = np.empty((3, CELLS), np.int32), np.empty(SLAB * CELLS, np.int16), np.empty(SLAB, np.int16)
    cells, sums, levels = np.empty(32, np.uint8), np.empty((4, 256), np.int32), np.empty((3, 256), np.int64)
    shares, vote_gains = np.empty(2 * STRIPE, np.float32), np.empty((2, classes))
    revotes = rules.most_vote > rules.least_vote
    steps = _STEPS * len(visits) + 1
    while True:
        step, part = claim(relay, thread, steps)
        if step == steps:
            return
        visit, stage = step // _STEPS, step % _STEPS
        table, chance = visits[min(visit, len(visits) - 1), 0], visits[min(visit, len(visits) - 1), 1]
        draft, changes = work.drafts[part], work.changes[part]
        own_stripes = range(stripes * part // parts, stripes * (part + 1) // parts)
        count = _list_voted(tables.votes[table], rules.scale, voted, factors) if stage in (0, 3) else 0
        if stage == 0:
            if visit and revotes:
                _choose_votes(rules, work, tables.votes[visits[visit - 1, 0]], changes, vote_gains)
            for stripe in own_stripes:
                start, stop = stripe * STRIPE, min(rows, (stripe + 1) * STRIPE)
                if visit and revotes:
                    _apply_votes(pool, work, rules.scale, changes, start, stop)
                if visit == len(visits):
                    continue
                if visit % 8 == 0:
                    _normalise(pool, start, stop)
                for block in range(start // BLOCK, stop // BLOCK):
                    plane = _evaluate(pool, tables.wires[table], tables.truths[table], block, local, pairs)
                    store(work.outputs, block * WORDS, plane)
                for row in range(start, stop, 32):
                    store(work.cells, row, _cell_digits(pool, tables.wires[table], 0, PINS, row >> 5))
                work.tension[stripe] = _find_pulls(pool, work, start, stop, voted, count, factors)
                if rules.slabs:
                    _sample(
                        work,
                        stripe,
                        start,
                        stop,
                        rules.samples * (stop - start) // STRIPE,
                        (chance + 97 * stripe) % STRIPE,
                    )
        elif stage == 1:
            group_by_cell(work.picks, work.counts, work.cells, members, starts, tallies)
            loss_per_pick = work.tension.sum() / max(1, work.counts.sum())
            for index in range(rules.slabs * part // parts, rules.slabs * (part + 1) // parts):
                slab = (visits[visit, 2] + index) % len(pool.packed)
                search_slab(pool.packed, slab, members, starts, tallies, pairs, splits, gains)
                _propose(tables, work, slab, gains, loss_per_pick, work.proposals[index])
        elif stage == 2:
            if visit and part == 0:
                _commit(tables, visits[visit - 1, 0], work.drafts[parts], changes)
            _widen(tables, table, work.proposals, draft)
            sums[:] = 0
            _sum_cells(pool, work, draft, own_stripes.start * STRIPE, min(rows, own_stripes.stop * STRIPE), cells, sums)
            for cell in range(256):
                work.sums[part, cell] = sums[0, cell] + sums[1, cell] + sums[2, cell] + sums[3, cell]
        else:
            worth = _choose_pins(tables, table, rules, work, draft, levels)
            if part == 0:
                tables.worth[table] = worth
                for place in range(DRAFT):
                    work.drafts[parts, place] = draft[place]
            for stripe in own_stripes:
                start, stop = stripe * STRIPE, min(rows, (stripe + 1) * STRIPE)
                for block in range(start // BLOCK, stop // BLOCK):
                    store(fresh, 0, _evaluate(pool, draft, draft[_WIDE], block, local, pairs))
                    _switch_outputs(pool, work, block, fresh, voted, count, factors)
                if revotes:
                    _find_slopes(pool, work, stripe, start, stop, shares)
        finish(relay, step, part)


@kernel
def commit_last(tables: Tables, work: Scratch, table: int) -> None:
    _commit(tables, table, work.drafts[-1], work.changes[0])
