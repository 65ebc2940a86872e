"""The decisions of a visit to a table, made from sums over rows. The CPU and the GPU compile the same ones."""

import numpy as np

from lutsmith.kernels.compile import Array, portable
from lutsmith.kernels.wiring.state import CELLS, LEANINGS, PINS, TRUTH, UNIT, Rules, Tables

_INERTIA = 0.02  # the share by which a new pin must beat the one it replaces
_SMOOTHING = 0.01  # how much an entry follows those that differ from it in one pin


@portable
def sampling_phase(chance: int, stripe: int, period: int) -> int:
    """Where a stripe starts to read the noise."""
    return (chance + 97 * stripe) % period


@portable
def candidate_gain(pleased: int, loss_per_pick: float, price: float, uses: int) -> float:
    """The loss that a candidate would save, less its share of the bit's price."""
    return pleased * loss_per_pick / 2 - np.float32(price) / np.float32(uses + 1)


@portable
def widen(tables: Tables, table: int, proposals: Array, draft: Array) -> None:
    """The table's wires, then the bits of the two best `proposals[slab]`, which are a gain and a bit each."""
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


@portable
def _merged(sums: Array, cell: int, lower: int, upper: int) -> int:
    """The pull on a cell of six pins, from those on the cells of all eight."""
    low = cell + (cell >> lower << lower)
    low += low >> upper << upper
    high = low + (1 << upper)
    return (
        sums[np.uint32(low)]
        + sums[np.uint32(low + (1 << lower))]
        + sums[np.uint32(high)]
        + sums[np.uint32(high + (1 << lower))]
    )


@portable
def gain_without(tables: Tables, draft: Array, sums: Array, lower: int, upper: int) -> float:
    """How good the table would be without two of its draft's eight pins."""
    spread = 0
    for cell in range(CELLS):
        spread += abs(_merged(sums, cell, lower, upper))
    gain = spread * (1 + _INERTIA * (int(upper >= PINS) + int(lower >= PINS))) / (2 * UNIT)
    for pin in (lower, upper):
        gain += tables.prices[draft[pin]] / (tables.uses[draft[pin]] + int(pin >= PINS))
    return gain


@portable
def narrow(tables: Tables, table: int, rules: Rules, draft: Array, sums: Array, lower: int, upper: int) -> float:
    """Drop two of the draft's pins, set its entries against their pulls, and return the table's worth."""
    for pin in range(PINS):
        kept = pin + int(pin >= lower)
        draft[pin] = draft[kept + int(kept >= upper)]
    spread = net = 0
    memory = rules.memory if lower == PINS else 0.0
    for cell in range(CELLS):
        pull = _merged(sums, cell, lower, upper)
        draft[LEANINGS + cell] = pull + memory * tables.leanings[table, cell]
        spread, net = spread + abs(pull), net + pull
    truth = np.int64(0)
    for cell in range(CELLS):
        nearby = 0
        for pin in range(PINS):
            nearby += draft[LEANINGS + (cell ^ 1 << pin)]
        truth |= np.int64(draft[LEANINGS + cell] + _SMOOTHING * nearby < 0) << cell
    draft[TRUTH] = truth
    return (spread - abs(net)) / (2 * UNIT)


@portable
def choose_votes(rules: Rules, slopes: Array, votes: Array, changes: Array) -> None:
    """Which votes to flip, by a quadratic model of the loss. `changes` gets those of the votes and of the bias.

    `slopes[class]` is the gradient and the curvature where the table says 1, and then the same over all rows.
    Classes compete, so changes made together overshoot. Twice the curvature is a bound for that: the best change
    is made if it pays at all, and the others only if they pay under the bound.
    """
    leader, lead, leader_share = -1, 0.0, 0.0
    for label in range(len(votes)):
        share = slopes[label, 1] / (slopes[label, 3] + 1e-12)
        step = 1 - 2 * votes[label]
        bend = rules.scale**2 * slopes[label, 1] * (1 - share) / 2
        gain = -step * (rules.scale * (slopes[label, 0] - share * slopes[label, 2]) + rules.vote_price) - bend
        changes[0, label] = step if gain > bend else 0
        changes[1, label] = -changes[0, label] * share
        if gain > lead:
            leader, lead, leader_share = label, gain, share
    if leader >= 0:
        changes[0, leader] = 1 - 2 * votes[leader]
        changes[1, leader] = -changes[0, leader] * leader_share


@portable
def commit(tables: Tables, table: int, draft: Array, changes: Array) -> None:
    """Make a draft the table. What tables share, `uses` and `bias`, is left to the caller."""
    for pin in range(PINS):
        tables.wires[table, pin] = draft[pin]
    tables.truths[table] = draft[TRUTH]
    for cell in range(CELLS):
        tables.leanings[table, cell] = draft[LEANINGS + cell]
    for label in range(len(tables.bias)):
        tables.votes[table, label] += np.int32(changes[0, label])
