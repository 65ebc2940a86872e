"""Fast prediction: stages, run a chunk of rows at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from lutsmith.jit.compile import read_only
from lutsmith.jit.threads import for_each
from lutsmith.model import Array, Bits, LutBank, Stage, Values
from lutsmith.model.stages.base import chain
from lutsmith.runtime.kernels.argmax import pick_winners
from lutsmith.runtime.kernels.planes import BLOCK, block_count
from lutsmith.runtime.kernels.single_rows import score_single_rows
from lutsmith.runtime.lowerings import STEPS, Chunk, bit_tests, row_tables

_FEW_ROWS = 5
_CHUNK_BYTES = 1 << 20  # of working memory: large enough to hide Python, small enough to stay in cache


class CompiledStages:
    """Scores and winners for codes. It keeps no state between calls, so threads may share it."""

    def __init__(self, codes: Values, stages: Sequence[Stage], bias: Array) -> None:
        self._codes, self._stages, self._bias = codes, stages, np.array(bias, np.int32)
        self._steps = [
            STEPS[stage](stage, given) for stage, (given, _) in zip(stages, chain(codes, stages), strict=True)
        ]
        first, *later = (step.row_bytes for step in self._steps)
        self._chunk = BLOCK * max(1, _CHUNK_BYTES // (BLOCK * (first + max(later, default=0) + 4 * len(bias))))

    @cached_property
    def _single_row_arrays(self) -> tuple[Array, ...] | None:
        """For the kernel that takes a row at a time, which only one bank of directly addressed tables has."""
        match self._stages:
            case [Bits() as bits, LutBank() as bank]:
                return bit_tests(bits, self._codes), *row_tables(bank, len(bits)), self._bias
        return None

    def scores(self, codes: Array, threads: int, rows: Array | None = None) -> Array:
        """`[rows, classes]`, for all of `codes` or for `codes[rows]`."""
        result = np.empty((len(codes if rows is None else rows), len(self._bias)), np.int32)
        if rows is None and len(codes) <= _FEW_ROWS and (arrays := self._single_row_arrays):
            score_single_rows(read_only(codes), *arrays, result)  # type: ignore[call-arg]
        else:
            self._run(codes, rows, threads, result, lambda scores, part: np.copyto(part, scores[:, : len(part)].T))
        return result

    def winners(self, codes: Array, threads: int) -> Array:
        """The index of each row's class."""
        if len(codes) <= _FEW_ROWS and (arrays := self._single_row_arrays):
            return score_single_rows(read_only(codes), *arrays, np.empty((len(codes), len(self._bias)), np.int32))  # type: ignore[call-arg]
        result = np.empty(len(codes), np.intp)
        self._run(codes, None, threads, result, pick_winners)
        return result

    def _run(
        self, codes: Array, rows: Array | None, threads: int, result: Array, keep: Callable[[Array, Array], None]
    ) -> None:
        codes = read_only(codes)

        def run_chunk(index: int) -> None:
            start, stop = index * self._chunk, min((index + 1) * self._chunk, len(result))
            scores = self._bias[:, None].repeat(block_count(stop - start) * BLOCK, axis=1)
            chunk = Chunk(codes, np.arange(start, stop) if rows is None else rows[start:stop], scores)
            for step in self._steps:
                step.run(chunk)
            keep(scores, result[start:stop])

        for_each(run_chunk, -(-len(result) // self._chunk), threads)
