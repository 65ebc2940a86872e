"""From the chosen tables' weights to small whole votes."""

import numpy as np
from scipy.linalg import solve_triangular

from lutsmith.learn.sliding.selection import Selection
from lutsmith.model import Array
from lutsmith.model.stages.sliding_tables import SHIFT_BITS, VOTE_RANGE

_LEVELS = VOTE_RANGE[1] - VOTE_RANGE[0]
_MOST_SHIFT = 2**SHIFT_BITS - 1
_MOST_WEIGHT = 2**19  # of all tables together, which keeps scores and biases within 30 bits


def rounded_votes(selection: Selection, count: int, scales: Array) -> tuple[Array, Array, float]:
    """Votes and shifts for the first `count` tables, and the score that one unit of theirs stands for.

    `scales` turn each one's log count into its feature. The tables are rounded one by one, as in Babai's nearest
    plane method, so that each makes up for the errors of those before it.
    """
    upper, projections = selection.factor[:count, :count].T / scales, selection.projections[:count]
    ranges = np.ptp(solve_triangular(upper, projections), axis=1)
    unit = max(ranges.max() / _LEVELS / 2**_MOST_SHIFT, ranges.sum() / _MOST_WEIGHT) or 1.0
    # The coarsest steps go first, while most tables are left to make up for them.
    order = np.argsort(ranges / scales, kind="stable")
    rotation, upper = np.linalg.qr(upper[:, order])
    left = rotation.T @ projections / unit
    votes, shifts = np.zeros(projections.shape, np.int64), np.zeros(count, np.int64)
    for place, table in reversed(list(enumerate(order))):
        votes[table], shifts[table] = _nearest(left[place] / upper[place, place])
        left[:place] -= np.outer(upper[:place, place], votes[table] << shifts[table])
    return votes, shifts, float(unit)


def _nearest(weights: Array) -> tuple[Array, int]:
    """Only the differences between a table's votes matter, so a few offsets are tried, at the two best shifts."""
    finest = int(np.clip(np.log2(max(np.ptp(weights), 1) / _LEVELS), 0, _MOST_SHIFT - 1))
    shifts = np.repeat([finest, finest + 1], 4)[:, None]
    exact = (weights - (weights.max() + weights.min()) / 2) / 2.0**shifts - np.tile([0, 0.25, 0.5, 0.75], 2)[:, None]
    votes = np.clip(np.rint(exact), *VOTE_RANGE)
    best = ((votes - exact) * 2.0**shifts).var(axis=1).argmin()
    return votes[best], int(shifts[best, 0])
