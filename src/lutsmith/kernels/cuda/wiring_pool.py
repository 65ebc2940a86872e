"""Drawing a pool of rows on the card: varying rows, testing their bits and scoring them."""

import numpy as np
from numba import cuda

from lutsmith.kernels.cuda.card import CardArray, card_inline, card_kernel
from lutsmith.kernels.planes import BLOCK
from lutsmith.kernels.single_rows import VOTE_LANES, passes
from lutsmith.kernels.wiring.jitter import Jitter, jittered
from lutsmith.kernels.wiring.state import PINS, SLAB_WORDS
from lutsmith.kernels.wiring.warps import source_of


@card_kernel
def warp_images(
    codes: CardArray,
    rows: CardArray,
    shape: tuple[int, int, int],
    meshes: CardArray,
    sharpness: float,
    result: CardArray,
) -> None:
    height, width, channels = shape
    for item in range(cuda.grid(1), len(rows) * height * width, cuda.gridsize(1)):
        index, pixel = item // (height * width), item % (height * width)
        mesh, image = meshes[index // BLOCK], codes[rows[index]]
        top, bottom, lower = source_of(mesh, pixel // width, pixel % width, shape, 0, sharpness)
        left, right, later = source_of(mesh, pixel // width, pixel % width, shape, 1, sharpness)
        for channel in range(channels):
            value = 128
            for line, share in ((top, 16 - lower), (bottom, lower)):
                value += share * (16 - later) * np.int64(image[(line * width + left) * channels + channel])
                value += share * later * np.int64(image[(line * width + right) * channels + channel])
            result[index, pixel * channels + channel] = value >> 8


@card_kernel
def jitter_rows(codes: CardArray, rows: CardArray, how: Jitter, result: CardArray) -> None:
    others, ranges, noise, phases, alone, blend = how
    for item in range(cuda.grid(1), result.size, cuda.gridsize(1)):
        index, column = item // codes.shape[1], item % codes.shape[1]
        phase = phases[index]
        result[index, column] = jittered(
            np.float64(codes[rows[index], column]),
            np.float64(codes[others[index, 0], column]),
            np.float64(codes[others[index, 1], column]),
            ranges[0, column],
            ranges[1, column],
            (blend * noise[phase], blend * noise[phase + 1], alone * noise[phase + 2 + column]),
        )


@card_kernel
def encode(codes: CardArray, rows: CardArray, tests: CardArray, planes: CardArray, first: int) -> None:
    """Fill `planes[bit, word]` from word `first` on. The plane after the last test's is cleared."""
    for item in range(cuda.grid(1), len(planes) * (len(rows) // 32), cuda.gridsize(1)):
        word, bit, mask = item // len(planes), item % len(planes), 0
        if bit < len(tests):
            for lane in range(32):
                mask |= int(passes(codes, rows[32 * word + lane], tests, bit)) << lane
        planes[bit, first + word] = mask


@card_kernel
def pack_rows(planes: CardArray, packed: CardArray, start: int, stop: int) -> None:
    """Store the searched bits of some rows a second time, row by row."""
    for item in range(cuda.grid(1), len(packed) * SLAB_WORDS * (stop - start), cuda.gridsize(1)):
        word, row, mask = item // (stop - start), start + item % (stop - start), 0
        for bit in range(32):
            mask |= (int(planes[32 * word + bit, row >> 5]) >> (row & 31) & 1) << bit
        packed[word // SLAB_WORDS, row, word % SLAB_WORDS] = mask


@card_inline
def cell_of(planes: CardArray, wires: CardArray, pins: int, row: int) -> int:
    cell = 0
    for pin in range(pins):
        cell |= (int(planes[wires[pin], row >> 5]) >> (row & 31) & 1) << pin
    return cell


@card_kernel
def score_rows(planes: CardArray, wires: CardArray, truths: CardArray, votes: CardArray, scores: CardArray) -> None:
    """`votes` and `scores[rows, classes]` are padded to a multiple of `VOTE_LANES` classes."""
    totals = cuda.local.array(VOTE_LANES, np.int32)
    for item in range(cuda.grid(1), scores.size // VOTE_LANES, cuda.gridsize(1)):
        first, row = item // len(scores) * VOTE_LANES, item % len(scores)
        for lane in range(VOTE_LANES):
            totals[lane] = 0
        for table in range(len(wires)):
            if truths[table] >> cell_of(planes, wires[table], PINS, row) & 1:
                for lane in range(VOTE_LANES):
                    totals[lane] += votes[table, first + lane]
        for lane in range(VOTE_LANES):
            scores[row, first + lane] = totals[lane]
