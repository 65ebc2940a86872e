"""The decisions in a table's update, made from sums over rows. The CPU and the GPU compile the same ones."""

import numpy as np

from lutsmith.jit.compile import Array, portable
from lutsmith.learn.losses.base import UNIT
from lutsmith.learn.lut.state import CELLS, MOMENTA, PINS, TRUTH, Tables, UpdateParameters

_INERTIA = 0.02  # the share by which a new pin must beat the one it replaces
_SMOOTHING = 0.01  # how much an entry follows those that differ from it in one pin


@portable
def sampling_phase(chance: int, row_block: int, period: int) -> int:
    """Where a row block starts to read the noise."""
    return (chance + 97 * row_block) % period


@portable
def candidate_gain(agreement: int, loss_per_pick: float, price: float, uses: int) -> float:
    """The loss that a candidate would save, less its share of the bit's price."""
    return agreement * loss_per_pick / 2 - np.float32(price) / np.float32(uses + 1)


@portable
def widen(tables: Tables, table: int, proposals: Array, draft: Array) -> None:
    """The table's wires, then the bits of the two best `proposals`, which are a gain and a bit each."""
    first = second = 0
    for candidate_block in range(1, len(proposals)):
        if proposals[candidate_block, 0] > proposals[first, 0]:
            first, second = candidate_block, first
        elif second == first or proposals[candidate_block, 0] > proposals[second, 0]:
            second = candidate_block
    for pin in range(PINS):
        draft[pin] = tables.wires[table, pin]
    draft[PINS] = proposals[first, 1] if len(proposals) else len(tables.uses) - 1
    draft[PINS + 1] = proposals[second, 1] if len(proposals) else len(tables.uses) - 1


@portable
def _merged(sums: Array, cell: int, lower: int, upper: int) -> int:
    """The sum of the deltas in a cell of six pins, from those in the cells of all eight."""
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
def narrow(
    tables: Tables, table: int, params: UpdateParameters, draft: Array, sums: Array, lower: int, upper: int
) -> float:
    """Drop two of the draft's pins, set its entries against their deltas, and return the table's importance."""
    for pin in range(PINS):
        kept = pin + int(pin >= lower)
        draft[pin] = draft[kept + int(kept >= upper)]
    spread = net = 0
    momentum = params.momentum if lower == PINS else 0.0
    for cell in range(CELLS):
        delta = _merged(sums, cell, lower, upper)
        draft[MOMENTA + cell] = delta + momentum * tables.momenta[table, cell]
        spread, net = spread + abs(delta), net + delta
    truth = np.int64(0)
    for cell in range(CELLS):
        nearby = 0
        for pin in range(PINS):
            nearby += draft[MOMENTA + (cell ^ 1 << pin)]
        truth |= np.int64(draft[MOMENTA + cell] + _SMOOTHING * nearby < 0) << cell
    draft[TRUTH] = truth
    return (spread - abs(net)) / (2 * UNIT)


@portable
def choose_votes(params: UpdateParameters, derivatives: Array, votes: Array, changes: Array) -> None:
    """Which votes to flip, by a quadratic model of the loss. `changes` gets those of the votes and of the bias.

    `derivatives[class]` is the gradient and the Hessian where the table says 1, and then the same over all rows.
    Classes compete, so changes made together overshoot. Twice the Hessian is a bound for that: the best change
    is made if it pays at all, and the others only if they pay under the bound.
    """
    leader, lead, leader_share = -1, 0.0, 0.0
    for label in range(len(votes)):
        share = derivatives[label, 1] / (derivatives[label, 3] + 1e-12)
        step = 1 - 2 * votes[label]
        curvature = params.scale**2 * derivatives[label, 1] * (1 - share) / 2
        gain = (
            -step * (params.scale * (derivatives[label, 0] - share * derivatives[label, 2]) + params.vote_price)
            - curvature
        )
        changes[0, label] = step if gain > curvature else 0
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
        tables.momenta[table, cell] = draft[MOMENTA + cell]
    for label in range(len(tables.bias)):
        tables.votes[table, label] += np.int32(changes[0, label])
