"""Each type of stage as a step of fast prediction, with its arrays laid out as the kernels want."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import read_only
from lutsmith.limits import MAX_PINS, MAX_TERMS
from lutsmith.model import (
    UNWIRED,
    Array,
    Bits,
    FilterBank,
    Lowerings,
    LutBank,
    MintermBank,
    Projections,
    SlidingBits,
    SlidingTables,
    Spectrum,
    Values,
)
from lutsmith.runtime.kernels.counting import MAX_COUNT
from lutsmith.runtime.kernels.filters import add_filter_votes, class_masks, hash_taps, hash_tuples, new_addresses
from lutsmith.runtime.kernels.luts import add_lut_votes
from lutsmith.runtime.kernels.minterms import add_minterm_votes, find_minterms, index_minterms, read_tuples
from lutsmith.runtime.kernels.planes import BLOCK, WORDS, block_count, encode
from lutsmith.runtime.kernels.single_rows import VOTE_LANES
from lutsmith.runtime.kernels.sliding import LANES, add_sliding_votes, count_projected, count_tables
from lutsmith.runtime.spectra import window_logs

# Log counts, `[tables, rows padded to lanes]`, from codes, their rows, and tables' packed pins and spans.
Counting = Callable[[Array, Array, Array, Array], Array]


@dataclass
class Chunk:
    """Some rows on their way through the stages."""

    codes: Array
    rows: Array  # of the codes
    scores: Array  # int32[classes, rows padded to blocks]
    planes: Array = field(init=False)
    count: Counting = field(init=False)


class Step(NamedTuple):
    run: Callable[[Chunk], None]
    row_bytes: int  # of working memory


def bit_tests(bits: Bits, given: Values) -> Array:
    """One row a bit: constant, equals, number of terms, then the terms' columns, complemented if subtracted.

    A bit that is never set has no terms, since its constant may not fit the type of the codes.
    """
    terms = np.where(bits.constants > bits.sum_range(given)[1], 0, np.count_nonzero(bits.signs, axis=1))
    tests = np.zeros((len(bits), 3 + MAX_TERMS), np.int64)
    tests[:, :3] = np.column_stack([bits.constants, bits.equals, terms])
    tests[:, 3 : 3 + bits.columns.shape[1]] = np.where(bits.signs < 0, ~bits.columns, bits.columns)
    return tests


def plane_wires(wires: Array, bit_count: int) -> Array:
    """Wires as indices of planes, in which an unwired pin reads the zero plane."""
    return np.where(wires == UNWIRED, bit_count, wires).astype(np.int32)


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


def _compare(bits: Bits, given: Values) -> Step:
    tests = bit_tests(bits, given)

    def run(chunk: Chunk) -> None:
        chunk.planes = np.empty((block_count(len(chunk.rows)), len(tests) + 1, WORDS), np.uint32)
        encode(chunk.codes, chunk.rows, tests, chunk.planes)

    return Step(run, len(bits) // 8)


def _luts(bank: LutBank, given: Values) -> Step:
    """Votes are split into powers of two, so that a class's score is a few weighted counts of tables.

    A negative vote counts the inverted output, and the constant that this adds is taken off again.
    """
    wires, truths = _six_pins(bank, len(given))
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
    return Step(lambda chunk: add_lut_votes(chunk.planes, len(chunk.rows), wires, truths, *plan, chunk.scores), 0)


def _filters(bank: FilterBank, given: Values) -> Step:
    wires, taps, masks = plane_wires(bank.wires, len(given)), hash_taps(bank.hashes), class_masks(bank.entries)

    def run(chunk: Chunk) -> None:
        addresses = new_addresses(len(wires) * len(taps), len(chunk.planes))
        hash_tuples(chunk.planes, len(chunk.rows), wires, taps, addresses)
        add_filter_votes(addresses, len(chunk.rows), masks, len(taps), bank.combine == "sum", chunk.scores)

    return Step(run, 2 * len(wires) * len(taps))


def _minterms(bank: MintermBank, given: Values) -> Step:
    wires, slots = plane_wires(bank.wires, len(given)), index_minterms(bank.starts, bank.minterms)
    masks = class_masks(np.pad(bank.entries, ((0, 1), (0, 0))))

    def run(chunk: Chunk) -> None:
        tuples, rows = np.empty((len(wires), len(chunk.planes) * BLOCK), np.uint64), len(chunk.rows)
        found = np.empty(tuples.shape, np.int32)
        read_tuples(chunk.planes, rows, wires, tuples)
        find_minterms(tuples, rows, bank.starts, bank.minterms, slots, found)
        add_minterm_votes(found, rows, masks, bank.signed, chunk.scores)

    return Step(run, 12 * len(wires))


def counting(bits: SlidingBits | Projections) -> Counting:
    kernel: Callable[..., None]
    if isinstance(bits, Projections):
        kernel, plan = count_projected, (bits.taps, bits.weights)
    else:
        sums = bits.sources, bits.steps, bits.orders, bits.rectified, bits.widths, bits.reaches
        kernel, plan = count_tables, (bits.channels, np.column_stack([*sums, np.bincount(bits.sums).cumsum()]))

    def count(codes: Array, rows: Array, pins: Array, spans: Array) -> Array:
        logs = np.empty((len(pins), -(-len(rows) // LANES) * LANES), np.int16)
        kernel(read_only(codes), read_only(rows), *plan, bits.constants, read_only(pins), read_only(spans), logs)
        return logs

    return count


def _spectrum(spectrum: Spectrum, given: Values) -> Step:
    def run(chunk: Chunk) -> None:
        chunk.codes = spectrum.levelled(window_logs(spectrum, chunk.codes, chunk.rows)).reshape(len(chunk.rows), -1)
        chunk.rows = np.arange(len(chunk.rows))

    return Step(run, 2 * len(given))


def _sliding_compare(bits: SlidingBits | Projections, given: Values) -> Step:
    """The next step makes the bits a few rows at a time, since a chunk's would not stay in cache."""
    count = counting(bits)
    return Step(lambda chunk: setattr(chunk, "count", count), 2 * len(given))


def _sliding(tables: SlidingTables, given: Values) -> Step:
    pins, weights = tables.packed_pins(), np.ascontiguousarray(tables.weights.T)

    def run(chunk: Chunk) -> None:
        add_sliding_votes(chunk.count(chunk.codes, chunk.rows, pins, tables.spans), weights, chunk.scores)

    return Step(run, 2 * len(pins))


STEPS = Lowerings[Callable[[Any, Values], Step]](
    "fast prediction",
    {
        Bits: _compare,
        LutBank: _luts,
        FilterBank: _filters,
        MintermBank: _minterms,
        Spectrum: _spectrum,
        SlidingBits: _sliding_compare,
        Projections: _sliding_compare,
        SlidingTables: _sliding,
    },
)
