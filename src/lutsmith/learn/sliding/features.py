"""Tables' log counts on many rows, as a matrix for linear algebra.

Products are cut into fixed pieces that each run on one thread, since a threaded BLAS rounds by its thread count.
"""

from dataclasses import dataclass

import numpy as np

from lutsmith.jit.threads import for_each
from lutsmith.model import Array, SlidingBits, SlidingTables
from lutsmith.runtime.lowerings import counting

_ROWS, _PIECE = 64, 512
_LEAST_SPREAD = 0.5  # of the median, so that a table which seldom changes is not blown up


@dataclass(frozen=True)
class Features:
    """Standardised, so that a typical row has length 1."""

    bits: SlidingBits
    tables: SlidingTables
    threads: int
    means: Array
    scales: Array

    @classmethod
    def fit(cls, bits: SlidingBits, tables: SlidingTables, samples: Array, threads: int) -> Features:
        """Without the tables that are the same on all of `samples`."""
        count = len(tables.wires)
        logs = cls(bits, tables, threads, np.zeros(count, np.float32), np.ones(count, np.float32)).of(samples)
        means, spreads = logs.mean(axis=1), logs.std(axis=1)
        kept = np.flatnonzero(spreads > 1e-3) if spreads.max() > 1e-3 else np.zeros(1, np.intp)
        scales = 1 / np.maximum(spreads[kept], max(1, _LEAST_SPREAD * np.median(spreads[kept])))
        scales /= np.linalg.norm(spreads[kept] * scales) or 1
        return cls(bits, tables.take(kept), threads, means[kept], scales)

    def of(self, samples: Array) -> Array:
        """`[tables, rows]`."""
        codes, count, pins = samples.reshape(len(samples), -1), counting(self.bits), self.tables.packed_pins()
        values = np.empty((len(pins), len(codes)), np.float32)

        def fill(piece: int) -> None:
            rows = np.arange(piece * _ROWS, min((piece + 1) * _ROWS, len(codes)))
            logs = count(codes, rows, pins, self.tables.spans)[:, : len(rows)]
            np.multiply(logs - self.means[:, None], self.scales[:, None], out=values[:, rows[0] : rows[-1] + 1])

        for_each(fill, -(-len(codes) // _ROWS), self.threads)
        return values


def product(left: Array, right: Array, threads: int) -> Array:
    """`left @ right`."""
    result = np.empty((len(left), right.shape[1]), np.float32)

    def fill(piece: int) -> None:
        some = slice(piece * _PIECE, (piece + 1) * _PIECE)
        np.matmul(left[some], right, out=result[some])

    for_each(fill, -(-len(left) // _PIECE), threads)
    return result


def gram(columns: Array, threads: int) -> Array:
    """`columns.T @ columns`."""
    result = np.empty((columns.shape[1],) * 2, np.float32)
    starts = range(0, len(result), _PIECE)

    def fill(piece: int) -> None:
        start, stop = starts[piece], starts[piece] + _PIECE
        np.matmul(columns[:, start:stop].T, columns[:, start:], out=result[start:stop, start:])
        result[stop:, start:stop] = result[start:stop, stop:].T

    for_each(fill, len(starts), threads)
    return result
