"""Votes as weighted bits: what a circuit must add up to get each class's score."""

from dataclasses import dataclass

import numpy as np

from lutsmith.model.arrays import Array, integer_width
from lutsmith.model.banks import FilterBank, LutBank, MintermBank
from lutsmith.model.core import Model
from lutsmith.model.counters import Heap, sum_digits
from lutsmith.model.sharing import Sharing, share_votes

_DIGITS = 8  # of a vote


def _signed_digits(vote: int) -> list[int]:
    """The vote in digits of -1, 0 and 1, lowest first, with as few as possible that are not 0."""
    size = abs(vote)
    binary = [size >> place & 1 for place in range(_DIGITS)]
    non_adjacent = [(3 * size >> place & 1) - (size >> place & 1) for place in range(1, _DIGITS + 1)]
    return [digit if vote > 0 else -digit for digit in min(binary, non_adjacent, key=np.count_nonzero)]


_VOTE_DIGITS = np.array([_signed_digits(vote) for vote in range(-128, 128)], np.int8)


@dataclass(frozen=True)
class VoteDigits:
    """How the outputs of directly addressed tables join the heaps.

    A digit of 1 adds the output at that weight. A digit of -1 adds the inverted output, and takes the
    weight off the class's constant. Plain bits are easier to count, so a table with mostly negative digits
    is built upside down.
    """

    flipped: Array  # [tables]
    digits: Array  # [tables, classes, digits]
    constants: Array  # [classes]

    @classmethod
    def of(cls, bank: LutBank) -> VoteDigits:
        digits = _VOTE_DIGITS[bank.votes.astype(np.int16) + 128]
        flipped = digits.sum(axis=(1, 2)) < 0
        digits[flipped] *= -1
        borrowed = (digits < 0).sum(axis=0) @ (1 << np.arange(_DIGITS))
        return cls(flipped, digits, bank.votes[flipped].sum(axis=0) - borrowed)


@dataclass(frozen=True)
class ScoreFormat:
    """A circuit holds `score - offset`, which is never negative, in `width` bits."""

    offset: int
    width: int

    @classmethod
    def of(cls, model: Model) -> ScoreFormat:
        least, most = model.score_range()
        return cls(int(least.min()), integer_width(0, int(most.max() - least.min())))


def heap_constants(model: Model) -> Array:
    """What each class adds to its heap of bits to get `score - offset`, modulo `2**width`."""
    scores = ScoreFormat.of(model)
    constants = model.bias.astype(np.int64) - scores.offset
    for bank in model.banks:
        constants += VoteDigits.of(bank).constants if isinstance(bank, LutBank) else bank.vote_range()[0]
    return constants % (1 << scores.width)


def shared_votes(model: Model) -> Sharing:
    """Which heap counts each plain vote of weight 1 from a directly addressed table. Tables are numbered
    through all banks."""
    votes = [
        VoteDigits.of(bank).digits[:, :, 0] > 0
        if isinstance(bank, LutBank)
        else np.zeros((len(bank.wires), bank.classes), bool)
        for bank in model.banks
    ]
    return share_votes(np.concatenate([np.zeros((0, len(model.labels)), bool), *votes]))


def heaps(model: Model) -> list[Heap]:
    """The shape of each class's heap, the set bits of its constant included, and then of each subtotal's."""
    width, classes, sharing = ScoreFormat.of(model).width, len(model.labels), shared_votes(model)
    plain, inverted = np.zeros((2, len(sharing.tables), max(width, _DIGITS)), np.int64)
    plain[:classes, :width] = heap_constants(model)[:, None] >> np.arange(width) & 1
    plain[:, 0] += list(map(len, sharing.tables))
    for bank in model.banks:
        match bank:
            case LutBank():
                digits = VoteDigits.of(bank).digits
                plain[:classes, 1:_DIGITS] += (digits[:, :, 1:] > 0).sum(axis=0)
                inverted[:classes, :_DIGITS] += (digits < 0).sum(axis=0)
            case FilterBank():
                plain[:classes, 0] += bank.vote_range()[1]
            case MintermBank():
                # Signed votes are raised by one: a 1 if no minterm matches, a 2 if one favours the class.
                plain[:classes, : 1 + bank.signed] += len(bank.wires)
    shapes = []
    for index, joins in reversed(list(enumerate(sharing.joins))):
        shapes.append(Heap(tuple(plain[index, :width].tolist()), tuple(inverted[index, :width].tolist())))
        if joins:
            plain[list(joins), :width] += sum_digits(shapes[-1])
    return shapes[::-1]
