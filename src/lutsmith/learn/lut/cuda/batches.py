"""Drawing a batch on the GPU: testing its rows' bits, and scoring them."""

import numpy as np
from numba import cuda

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda.device import cuda_inline, cuda_kernel
from lutsmith.learn.lut.state import CANDIDATE_WORDS
from lutsmith.runtime.kernels.single_rows import VOTE_LANES, passes


@cuda_kernel
def encode(codes: DeviceArray, rows: DeviceArray, tests: DeviceArray, planes: DeviceArray, first: int) -> None:
    """Fill `planes[bit, word]` from word `first` on. The plane after the last test's is cleared."""
    for item in range(cuda.grid(1), len(planes) * (len(rows) // 32), cuda.gridsize(1)):
        word, bit, mask = item // len(planes), item % len(planes), 0
        if bit < len(tests):
            for lane in range(32):
                mask |= int(passes(codes, rows[32 * word + lane], tests, bit)) << lane
        planes[bit, first + word] = mask


@cuda_kernel
def pack_rows(planes: DeviceArray, packed: DeviceArray, start: int, stop: int) -> None:
    """Store the searched bits of some rows a second time, row by row."""
    for item in range(cuda.grid(1), len(packed) * CANDIDATE_WORDS * (stop - start), cuda.gridsize(1)):
        word, row, mask = item // (stop - start), start + item % (stop - start), 0
        for bit in range(32):
            mask |= (int(planes[32 * word + bit, row >> 5]) >> (row & 31) & 1) << bit
        packed[word // CANDIDATE_WORDS, row, word % CANDIDATE_WORDS] = mask


@cuda_inline
def six_wires(wires: DeviceArray) -> tuple[int, ...]:
    """As a tuple they stay in registers."""
    return wires[0], wires[1], wires[2], wires[3], wires[4], wires[5]


@cuda_inline
def cell_of(planes: DeviceArray, wires: tuple[int, ...], row: int) -> int:
    cell = 0
    for pin, wire in enumerate(wires):
        cell |= (int(planes[np.uint32(wire), np.uint32(row >> 5)]) >> (row & 31) & 1) << pin
    return cell


@cuda_kernel
def score_rows(
    planes: DeviceArray, wires: DeviceArray, truths: DeviceArray, votes: DeviceArray, scores: DeviceArray
) -> None:
    """Fill `scores[classes, rows]`. `votes` is padded to a multiple of `VOTE_LANES` classes."""
    totals, (classes, rows) = cuda.local.array(VOTE_LANES, np.int32), scores.shape
    for item in range(cuda.grid(1), votes.shape[1] // VOTE_LANES * rows, cuda.gridsize(1)):
        first, row = item // rows * VOTE_LANES, item % rows
        for lane in range(VOTE_LANES):
            totals[lane] = 0
        for table in range(len(wires)):
            if truths[table] >> cell_of(planes, six_wires(wires[table]), row) & 1:
                own = votes[table, first:]
                for lane in range(VOTE_LANES):
                    totals[lane] += own[lane]
        for lane in range(VOTE_LANES):
            if first + lane < classes:
                scores[first + lane, row] = totals[lane]


@cuda_kernel
def take_columns(array: DeviceArray, columns: DeviceArray, result: DeviceArray) -> None:
    for item in range(cuda.grid(1), result.size, cuda.gridsize(1)):
        line, index = item // len(columns), item % len(columns)
        result[line, index] = array[line, columns[index]]
