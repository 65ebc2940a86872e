"""The plan for the argmax: a tournament among neighbouring classes.

Three entrants need three comparisons, but one LUT then picks each bit of the winner's score from all
three. That is smaller and shallower than two matches of two.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

FIRST_SLICE = 3  # pairs of bits that the first LUT of a comparison reads
NEXT_SLICE = 2  # and each later one, beside the verdict so far


@dataclass(frozen=True)
class Match:
    """Two or three entrants, each the winner of a run of classes."""

    entrants: tuple[range, ...]

    @property
    def classes(self) -> range:
        return range(self.entrants[0].start, self.entrants[-1].stop)


def plan_matches(classes: range) -> Iterator[Match]:
    """Every match after those that feed it. The last is the final."""
    if len(classes) < 2:
        return
    edges = accumulate(_shares(len(classes)), initial=classes.start)
    entrants = tuple(range(start, stop) for start, stop in pairwise(edges))
    for entrant in entrants:
        yield from plan_matches(entrant)
    yield Match(entrants)


def index_pattern(classes: range, digit: int) -> tuple[bool, ...]:
    """Which of the classes differ from the first in one binary digit. Digits with equal patterns share a
    LUT, and a pattern with no difference needs none."""
    return tuple(bool((index ^ classes.start) >> digit & 1) for index in classes)


@lru_cache(maxsize=256)
def argmax_luts(classes: int, width: int) -> int:
    slices = 1 + max(0, -(-(width - FIRST_SLICE) // NEXT_SLICE))
    luts = -width  # nothing reads the score of the final's winner
    for match in plan_matches(range(classes)):
        if len(match.entrants) == 2:
            luts += slices + width + _index_luts(match.classes) - 1  # the comparison is itself a digit
        else:
            luts += 3 * slices + width + _index_luts(match.classes)
    return luts


def _index_luts(classes: range) -> int:
    return sum(map(any, {index_pattern(classes, digit) for digit in range(classes[-1].bit_length())}))


def _shares(count: int) -> list[int]:
    """Nearly equal shares. Odd ones can be decided by matches of three alone, so at most one is even."""
    if count == 2:
        return [1, 1]
    shares = [(count // 3 - 1) | 1] * 3
    for entrant in range((count - sum(shares)) // 2):
        shares[entrant] += 2
    shares[-1] += count - sum(shares)
    return shares
