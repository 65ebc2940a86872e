"""Reading and updating the class odds of a pool's rows as one table changes, a vector of rows at a time.

`outputs` is what the table says, one bit a row. Tables that vote raise the odds of those classes by `exp(scale)`.
"""

import numpy as np

from lutsmith.kernels.compile import Array, inline
from lutsmith.kernels.planes import BLOCK, WORDS
from lutsmith.kernels.simd import absolute, convert, from_mask, load, lowest_bit, select, splat, store, total
from lutsmith.kernels.wiring.state import LEAST_ODDS, STRIPE, UNIT, Pool


@inline
def find_pulls(pool: Pool, outputs: Array, voted: Array, scale: float, start: int, stop: int, pulls: Array) -> float:
    """Each row's loss if the table says 1, less its loss if it says 0. Returns the sum of their sizes."""
    says = outputs.view(np.uint16)
    rise, fall = np.float32(np.exp(scale) - 1), np.float32(np.exp(-scale) - 1)
    tension = splat(np.float32(0), 16)
    for row in range(start, stop, 16):
        high, targets = from_mask(says[np.uint64(row >> 4)]), load(pool.targets, row, 16)
        factor = select(high, splat(fall, 16), rise)
        favoured = own = splat(np.float32(0), 16)
        for label in voted:
            favoured += load(pool.odds, label * pool.odds.shape[1] + row, 16)
            own = select(targets == label, factor, own)
        # Flipping the output multiplies exp(loss) by after / before. 2 (a - b) / (a + b) is close to log(a / b).
        all_odds = load(pool.all_odds, row, 16)
        after, before = max(all_odds + factor * favoured, LEAST_ODDS), all_odds + all_odds * own
        pull = select(high, before - after, after - before) / (after + before) * load(pool.weights, row, 16)
        store(pulls, row, convert(pull * (2 * UNIT), np.int32))
        tension += absolute(pull)
    return 2 * total(tension)


@inline
def switch_outputs(pool: Pool, outputs: Array, block: int, fresh: Array, voted: Array, factors: Array) -> None:
    """Give a block's rows the table's `fresh` outputs. Few rows change, so they are taken one by one.

    `factors` multiply the odds as an output rises and as it falls.
    """
    for word in range(WORDS):
        before = np.int64(outputs[block * WORDS + word])
        changed = before ^ np.int64(fresh[word])
        outputs[block * WORDS + word] = fresh[word]
        while changed:
            lane = lowest_bit(changed)
            changed &= changed - 1
            row, factor = np.uint64(block * BLOCK + 32 * word + lane), factors[np.uint64(before >> lane & 1)]
            old = np.float32(0)
            for label in voted:
                old += pool.odds[np.uint64(label), row]
                pool.odds[np.uint64(label), row] *= factor
            pool.all_odds[row] = max(pool.all_odds[row] + (old * factor - old), old * factor)


@inline
def find_slopes(pool: Pool, outputs: Array, start: int, stop: int, shares: Array, slopes: Array) -> None:
    """The slopes that `choose_votes` takes, over one stripe. `shares` is scratch for two stripes."""
    says = outputs.view(np.uint8)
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
        slopes[label, 0], slopes[label, 1] = total(high_gradient), total(high_curvature)
        slopes[label, 2], slopes[label, 3] = total(gradient), total(curvature)


@inline
def apply_votes(pool: Pool, outputs: Array, scale: float, changes: Array, start: int, stop: int) -> None:
    says = outputs.view(np.uint16)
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
def normalise(pool: Pool, start: int, stop: int) -> None:
    """Make each row's odds sum to 1 again, before they can overflow or their running sum can drift."""
    for row in range(start, stop, 16):
        all_odds = splat(np.float32(0), 16)
        for label in range(len(pool.odds)):
            all_odds += load(pool.odds, label * pool.odds.shape[1] + row, 16)
        factor = splat(np.float32(1), 16) / all_odds
        for label in range(len(pool.odds)):
            at = label * pool.odds.shape[1] + row
            store(pool.odds, at, max(load(pool.odds, at, 16) * factor, LEAST_ODDS))
        store(pool.all_odds, row, splat(np.float32(1), 16))
