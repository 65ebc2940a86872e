"""Fast prediction: a model laid out as the arrays that the kernels want."""

from collections.abc import Callable

import numpy as np

from lutsmith.kernels.argmax import pick_winners
from lutsmith.kernels.compile import read_only
from lutsmith.kernels.counting import MAX_COUNT
from lutsmith.kernels.filters import add_filter_votes, class_masks, hash_taps, hash_tuples, new_addresses
from lutsmith.kernels.luts import add_lut_votes
from lutsmith.kernels.minterms import add_minterm_votes, find_minterms, index_minterms, read_tuples
from lutsmith.kernels.planes import BLOCK, WORDS, block_count, encode
from lutsmith.kernels.single_rows import VOTE_LANES, score_single_rows
from lutsmith.kernels.threads import for_each
from lutsmith.limits import MAX_PINS, MAX_TERMS
from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED, Bank, FilterBank, LutBank, MintermBank
from lutsmith.model.bits import Bits
from lutsmith.model.inputs import Inputs

# Adds a bank's votes, given the planes and the row count, to scores[classes, rows padded to blocks].
Voter = Callable[[Array, int, Array], None]

_FEW_ROWS = 5
_CHUNK_BYTES = 1 << 20  # of working memory: large enough to hide Python, small enough to stay in cache


def bit_tests(bits: Bits, inputs: Inputs) -> Array:
    """One row a bit: constant, equals, number of terms, then the terms' columns, complemented if subtracted.

    A bit that is never set has no terms, since its constant may not fit the type of the codes.
    """
    terms = np.where(bits.constants > bits.sum_range(inputs)[1], 0, np.count_nonzero(bits.signs, axis=1))
    tests = np.zeros((len(bits), 3 + MAX_TERMS), np.int64)
    tests[:, :3] = np.column_stack([bits.constants, bits.equals, terms])
    tests[:, 3 : 3 + bits.columns.shape[1]] = np.where(bits.signs < 0, ~bits.columns, bits.columns)
    return tests


def plane_wires(wires: Array, bit_count: int) -> Array:
    """Wires as indices of planes, in which an unwired pin reads the zero plane."""
    return np.where(wires == UNWIRED, bit_count, wires).astype(np.int32)


class CompiledModel:
    """Scores and winners for codes. It keeps no state between calls, so threads may share it."""

    def __init__(self, inputs: Inputs, bits: Bits, banks: tuple[Bank, ...], bias: Array) -> None:
        self._tests = bit_tests(bits, inputs)
        self._voters = [_voter(bank, len(bits)) for bank in banks]
        self._bias = np.array(bias, np.int32)[:, None]
        row_bytes = len(bits) // 8 + 4 * len(bias) + max(map(_row_bytes, banks), default=0)
        self._lone_bank = None
        if len(banks) == 1 and isinstance(bank := banks[0], LutBank):
            self._lone_bank = self._tests, *row_tables(bank, len(bits)), self._bias.ravel()
        self._chunk = BLOCK * max(1, _CHUNK_BYTES // (BLOCK * row_bytes))

    def scores(self, codes: Array, threads: int, rows: Array | None = None) -> Array:
        """`[rows, classes]`, for all of `codes` or for `codes[rows]`."""
        result = np.empty((len(codes if rows is None else rows), len(self._bias)), np.int32)
        if self._lone_bank and rows is None and len(codes) <= _FEW_ROWS:
            score_single_rows(read_only(codes), *self._lone_bank, result)
            return result
        self._run(codes, rows, threads, result, lambda scores, part: np.copyto(part, scores[:, : len(part)].T))
        return result

    def winners(self, codes: Array, threads: int, rows: Array | None = None) -> Array:
        """The index of each row's class."""
        if self._lone_bank and rows is None and len(codes) <= _FEW_ROWS:
            scores = np.empty((len(codes), len(self._bias)), np.int32)
            return score_single_rows(read_only(codes), *self._lone_bank, scores)
        result = np.empty(len(codes if rows is None else rows), np.intp)
        self._run(codes, rows, threads, result, pick_winners)
        return result

    def _run(
        self,
        codes: Array,
        rows: Array | None,
        threads: int,
        result: Array,
        keep: Callable[[Array, Array], None],
    ) -> None:
        codes = read_only(codes)

        def run_chunk(index: int) -> None:
            start, stop = index * self._chunk, min((index + 1) * self._chunk, len(result))
            blocks = block_count(stop - start)
            planes = np.empty((blocks, len(self._tests) + 1, WORDS), np.uint32)
            encode(codes, np.arange(start, stop) if rows is None else rows[start:stop], self._tests, planes)
            scores = self._bias.repeat(blocks * BLOCK, axis=1)
            for voter in self._voters:
                voter(planes, stop - start, scores)
            keep(scores, result[start:stop])

        for_each(run_chunk, -(-len(result) // self._chunk), threads)


def _row_bytes(bank: Bank) -> int:
    match bank:
        case LutBank():
            return 0
        case FilterBank():
            return 2 * len(bank.wires) * len(bank.hashes)
        case MintermBank():
            return 12 * len(bank.wires)


def _voter(bank: Bank, bit_count: int) -> Voter:
    wires = plane_wires(bank.wires, bit_count)
    match bank:
        case LutBank():
            return _lut_voter(bank, bit_count)
        case FilterBank():
            return _filter_voter(bank, wires)
        case MintermBank():
            return _minterm_voter(bank, wires)


def _six_pins(bank: LutBank, bit_count: int) -> tuple[Array, Array]:
    """Wires into the planes, six for every table, and each table's entries as one int64."""
    wires = np.full((len(bank.wires), MAX_PINS), bit_count, np.int32)
    wires[:, : bank.wires.shape[1]] = plane_wires(bank.wires, bit_count)
    entries = np.zeros((len(wires), 1 << MAX_PINS), bool)
    entries[:, : bank.entries.shape[1]] = bank.entries
    return wires, np.packbits(entries, axis=1, bitorder="little").view("<i8").ravel()


def row_tables(bank: LutBank, bit_count: int) -> tuple[Array, Array, Array]:
    """Wires, truths and votes, for kernels that take a row at a time."""
    votes = np.zeros((len(bank.votes), -(-bank.classes // VOTE_LANES) * VOTE_LANES), np.int8)
    votes[:, : bank.classes] = bank.votes
    return *_six_pins(bank, bit_count), votes


def _lut_voter(bank: LutBank, bit_count: int) -> Voter:
    """Votes are split into powers of two, so that a class's score is a few weighted counts of tables.

    A negative vote counts the inverted output, and the constant that this adds is taken off again.
    """
    wires, truths = _six_pins(bank, bit_count)
    groups, members, listed = [], [np.empty(0, np.int32)], 0
    sizes = np.abs(bank.votes.T.astype(np.int16))
    for digit in range(int(sizes.max()).bit_length()):
        for voted, voting in enumerate(sizes >> digit & 1):
            tables = np.flatnonzero(voting)
            places = np.where(bank.votes[tables, voted] > 0, tables * WORDS, ~(tables * WORDS))
            for start in range(0, len(places), MAX_COUNT):
                some = places[start : start + MAX_COUNT]
                members.append(np.concatenate([some, np.full(-len(some) % 8, len(wires) * WORDS)], dtype=np.int32))
                groups.append((voted, 1 << digit, listed, listed := listed + len(members[-1])))
    plan = np.array(groups, np.int64).reshape(-1, 4), np.concatenate(members), bank.vote_range()[0].astype(np.int32)
    return lambda planes, rows, scores: add_lut_votes(planes, rows, wires, truths, *plan, scores)


def _filter_voter(bank: FilterBank, wires: Array) -> Voter:
    taps, masks = hash_taps(bank.hashes), class_masks(bank.entries)

    def vote(planes: Array, rows: int, scores: Array) -> None:
        addresses = new_addresses(len(wires) * len(taps), len(planes))
        hash_tuples(planes, rows, wires, taps, addresses)
        add_filter_votes(addresses, rows, masks, len(taps), bank.combine == "sum", scores)

    return vote


def _minterm_voter(bank: MintermBank, wires: Array) -> Voter:
    slots = index_minterms(bank.starts, bank.minterms)
    masks = class_masks(np.pad(bank.entries, ((0, 1), (0, 0))))

    def vote(planes: Array, rows: int, scores: Array) -> None:
        tuples = np.empty((len(wires), len(planes) * BLOCK), np.uint64)
        found = np.empty(tuples.shape, np.int32)
        read_tuples(planes, rows, wires, tuples)
        find_minterms(tuples, rows, bank.starts, bank.minterms, slots, found)
        add_minterm_votes(found, rows, masks, bank.signed, scores)

    return vote
