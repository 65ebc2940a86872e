"""The winning class of each row."""

import numpy as np

from lutsmith.jit.compile import Array, kernel
from lutsmith.jit.simd import load, select, splat, store


@kernel
def pick_winners(scores: Array, winners: Array) -> None:
    """From `scores[classes, rows padded to 32]`. A tie goes to the first class."""
    lanes = np.empty(32, np.int32)
    for first in range(0, len(winners), 32):
        best, winner = load(scores, first, 32), splat(np.int32(0), 32)
        for candidate in range(1, len(scores)):
            score = load(scores, candidate * scores.shape[1] + first, 32)
            winner = select(score <= best, winner, candidate)
            best = max(best, score)
        store(lanes, 0, winner)
        for lane in range(min(32, len(winners) - first)):
            winners[first + lane] = lanes[lane]
