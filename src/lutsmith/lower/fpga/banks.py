"""The plans for banks: the LUTs of their tables, and the weighted bits that these add to each class's heap."""

from dataclasses import dataclass

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.lower.fpga.comparators import tree_luts
from lutsmith.model import Array, Bank, FilterBank, LutBank, MintermBank

DIGITS = 8  # of a vote
_LUTS_PER_MINTERM_CLASS = 0.2
_WIDE_ROM_OVERHEAD = 1.35  # past 256 entries, the multiplexers between LUTs take LUTs too


def _signed_digits(vote: int) -> list[int]:
    """The vote in digits of -1, 0 and 1, lowest first, with as few as possible that are not 0."""
    size = abs(vote)
    binary = [size >> place & 1 for place in range(DIGITS)]
    non_adjacent = [(3 * size >> place & 1) - (size >> place & 1) for place in range(1, DIGITS + 1)]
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
        borrowed = (digits < 0).sum(axis=0) @ (1 << np.arange(DIGITS))
        return cls(flipped, digits, bank.votes[flipped].sum(axis=0) - borrowed)


@dataclass(frozen=True)
class BankPlan:
    luts: int
    constants: Array  # [classes]: what is added whatever the bits are
    shareable: Array  # [tables, classes]: plain bits of weight 1, which classes may count together
    plain: Array  # [classes, DIGITS], or one row for all: how many other bits there are of each weight
    inverted: Array | int = 0


def plan_luts(bank: LutBank) -> BankPlan:
    votes = VoteDigits.of(bank)
    plain, inverted = (votes.digits > 0).sum(axis=0) * (np.arange(DIGITS) > 0), (votes.digits < 0).sum(axis=0)
    return BankPlan(int(bank.votes.any(axis=1).sum()), votes.constants, votes.digits[:, :, 0] > 0, plain, inverted)


def plan_filters(bank: FilterBank) -> BankPlan:
    tables, length, classes = bank.entries.shape
    taps = (bank.hashes[:, :, None] >> np.arange(length.bit_length()) & 1).sum(axis=1)
    rom = max(1, length >> MAX_PINS) * (_WIDE_ROM_OVERHEAD if length > 256 else 1)
    combining = tree_luts(np.array(len(bank.hashes) * (bank.combine == "and")))
    luts = tables * (tree_luts(taps).sum() + classes * (len(bank.hashes) * rom + combining))
    return _unshared(bank, luts, bank.vote_range()[1][0] * (np.arange(DIGITS) == 0))


def plan_minterms(bank: MintermBank) -> BankPlan:
    """Signed votes are raised by one: a 1 if no minterm matches, a 2 if one favours the class."""
    plain = len(bank.wires) * (np.arange(DIGITS) <= bank.signed)
    return _unshared(bank, bank.entries.size * _LUTS_PER_MINTERM_CLASS, plain)


def _unshared(bank: Bank, luts: float, plain: Array) -> BankPlan:
    return BankPlan(int(luts), bank.vote_range()[0], np.zeros((len(bank.wires), bank.classes), bool), plain)
