"""The memory of a one-pass method: for each class, how often its rows reached each entry of each table.

Counters are immutable, and `plus` returns a new one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from lutsmith.jit.threads import for_each
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.one_pass.kernels import Tally, count_addresses, least_counts, locate_tuples, merge_tallies
from lutsmith.learn.wnn.reading import AddressReader, TupleReader, chunk_rows, in_parts
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.limits import MAX_MODEL_BYTES, MAX_TRAINING_BYTES, check_limit
from lutsmith.model import Array, Bits, FilterBank, MintermBank
from lutsmith.runtime.kernels.minterms import find_minterms, index_minterms

_TALLY_BYTES = 12  # for one tuple of one class


@dataclass(frozen=True, eq=False)
class MintermCounter:
    """WiSARD's tables, which list only the tuples that they have seen."""

    bits: Bits
    wires: Array
    tallies: tuple[Tally, ...]  # one for each class

    @classmethod
    def empty(cls, bits: Bits, wires: Array, classes: int) -> MintermCounter:
        nothing = Tally(np.zeros(len(wires) + 1, np.int64), np.empty(0, np.uint64), np.empty(0, np.uint32))
        return cls(bits, wires, (nothing,) * classes)

    @property
    def largest(self) -> int:
        return max(int(tally.counts.max(initial=0)) for tally in self.tallies)

    def plus(self, examples: Examples, threads: int, progress: Progress) -> MintermCounter:
        tallies = list(self.tallies)
        by_class = np.argsort(examples.targets, kind="stable")
        ends = np.cumsum(np.bincount(examples.targets, minlength=len(tallies)))
        members = np.split(by_class, ends[:-1])

        def count_class(label: int) -> None:
            rows = members[label]
            # Every merge rewrites the tally, so chunks are larger than elsewhere.
            step = max(1, min(len(rows), max(512, (1 << 22) // len(self.wires))))
            reader = TupleReader(examples, self.bits, self.wires, step, 1)
            for start in range(0, len(rows), step):
                chosen = rows[start : start + step]
                tuples = np.sort(reader.read(chosen)[:, : len(chosen)], axis=1).ravel()
                seen = Tally(np.arange(len(self.wires) + 1) * len(chosen), tuples, np.ones(len(tuples), np.uint32))
                tallies[label] = merge_tallies(tallies[label], seen)
                progress.advance(len(chosen))
                used = _TALLY_BYTES * len(tallies[label].tuples) * len(examples) // len(rows)
                check_limit(used, MAX_TRAINING_BYTES, "bytes of memory for counters", "lower tuple_size or bits")

        for_each(count_class, len(tallies), threads)
        return replace(self, tallies=tuple(tallies))

    def responses(self, examples: Examples, threads: int) -> Iterator[Array]:
        """For each class in turn, `[tables, examples]`: the count that each table holds for each example."""
        rows = len(examples)
        tuples = TupleReader(examples, self.bits, self.wires, rows, threads).read(np.arange(rows))
        found = np.empty((len(tuples), rows), np.int32)
        for starts, minterms, counts in self.tallies:
            find_minterms(tuples, rows, starts, minterms, index_minterms(starts, minterms), found)
            yield np.append(counts, np.uint32(0))[found]

    def bank(self, threshold: int) -> MintermBank:
        """The tuples that some class has seen at least `threshold` times, each voting for those classes."""
        kept = self._reaching(threshold)
        union = reduce(merge_tallies, kept)
        size = len(union.tuples) * (len(kept) + 8)
        check_limit(size, MAX_MODEL_BYTES, "bytes of tables", "lower tuple_size, or set table_size")
        entries = np.zeros((len(union.tuples), len(kept)), bool)
        for label, tally in enumerate(kept):
            entries[locate_tuples(tally, union), label] = True
        return MintermBank(self.wires, union.starts, union.tuples, entries, signed=False)

    def least_threshold(self, budget: float) -> int:
        """The lowest threshold at which the bank takes no more than `budget` bits."""
        most = budget / (len(self.tallies) + self.wires.shape[1])
        counts = np.concatenate([tally.counts for tally in self.tallies])
        if len(counts) <= most:
            return 1
        union = reduce(merge_tallies, self.tallies)
        peaks = np.zeros(len(union.tuples), np.uint32)
        for tally in self.tallies:
            places = locate_tuples(tally, union)
            peaks[places] = np.maximum(peaks[places], tally.counts)
        return 1 if len(peaks) <= most else int(np.sort(peaks)[-int(most) - 1]) + 1

    def _reaching(self, threshold: int) -> list[Tally]:
        if threshold == 1:
            return list(self.tallies)
        kept = [np.flatnonzero(tally.counts >= threshold) for tally in self.tallies]
        return [
            Tally(np.searchsorted(places, starts), tuples[places], counts[places])
            for (starts, tuples, counts), places in zip(self.tallies, kept, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class FilterCounter:
    """Counting Bloom filters. A conservative one raises only the lowest of the counters that a row reaches."""

    bits: Bits
    wiring: Wiring
    counts: Array  # uint32[classes, tables, entries]
    conservative: bool

    @property
    def wires(self) -> Array:
        return self.wiring.wires

    @property
    def largest(self) -> int:
        return int(self.counts.max())

    def plus(self, examples: Examples, threads: int, progress: Progress) -> FilterCounter:
        counts, reads = self.counts.copy(), len(self.wiring.hashes)
        step = max(1, chunk_rows(len(self.wires) * reads, len(examples)))
        reader = AddressReader(examples, self.bits, [self.wiring], step, threads)

        def insert(chosen: Array) -> None:
            rows = reader.read(chosen), examples.targets[chosen]
            in_parts(
                len(self.wires),
                threads,
                lambda some: count_addresses(*rows, reads, self.conservative, counts, some.start, some.stop),
            )
            progress.advance(len(chosen))

        for start in range(0, len(examples), step):
            insert(np.arange(start, min(start + step, len(examples))))
        return replace(self, counts=counts)

    def responses(self, examples: Examples, threads: int) -> Iterator[Array]:
        """For each class in turn, `[tables, examples]`: the lowest counter that each example reaches."""
        rows = len(examples)
        addresses = AddressReader(examples, self.bits, [self.wiring], rows, threads).read(np.arange(rows))
        for counts in self.counts:
            responses = np.empty((len(counts), rows), np.uint32)
            least_counts(addresses, counts, responses)
            yield responses

    def bank(self, threshold: int) -> FilterBank:
        return FilterBank(self.wires, self.wiring.hashes, np.moveaxis(self.counts >= threshold, 0, 2), "and")

    def least_threshold(self, budget: float) -> int:
        """A filter's size does not depend on its threshold."""
        return 1


Counter = MintermCounter | FilterCounter
