"""Drawing a pool of rows on the card: varying rows, testing their bits and scoring them."""

import math
from typing import Any

import numpy as np
from numba import cuda

from lutsmith.kernels.cuda.card import CardArray, card_inline, card_kernel
from lutsmith.kernels.planes import BLOCK
from lutsmith.kernels.single_rows import VOTE_LANES, passes
from lutsmith.kernels.wiring.jitter import Jitter, jittered
from lutsmith.kernels.wiring.state import SLAB_WORDS
from lutsmith.kernels.wiring.warps import source_of

_IMAGES = 32  # that share a mesh, for which one thread finds a pixel's sources once
_real: Any = np.float32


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
    for item in range(cuda.grid(1), len(rows) // _IMAGES * height * width, cuda.gridsize(1)):
        first, pixel = item // (height * width) * _IMAGES, item % (height * width)
        top, bottom, lower = source_of(meshes[first // BLOCK], pixel // width, pixel % width, shape, 0, sharpness)
        left, right, later = source_of(meshes[first // BLOCK], pixel // width, pixel % width, shape, 1, sharpness)
        for channel in range(channels):
            for index in range(first, first + _IMAGES):
                image, value = codes[rows[index]], 128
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
def six_wires(wires: CardArray) -> tuple[int, ...]:
    """As a tuple they stay in registers."""
    return wires[0], wires[1], wires[2], wires[3], wires[4], wires[5]


@card_inline
def cell_of(planes: CardArray, wires: tuple[int, ...], row: int) -> int:
    cell = 0
    for pin, wire in enumerate(wires):
        cell |= (int(planes[np.uint32(wire), np.uint32(row >> 5)]) >> (row & 31) & 1) << pin
    return cell


@card_kernel
def score_rows(planes: CardArray, wires: CardArray, truths: CardArray, votes: CardArray, scores: CardArray) -> None:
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


@card_kernel
def find_odds(odds: CardArray, targets: CardArray, bias: CardArray, loss: tuple[float, ...], own: CardArray) -> None:
    """Turn scores `[classes, rows]` into probabilities, and copy those of the targets to `own`. See `OnCpu.scorer`."""
    scale, margin, least = loss
    for row in range(cuda.grid(1), len(targets), cuda.gridsize(1)):
        best, whole = _real(-math.inf), _real(0)
        for label in range(len(odds)):
            logit = (odds[label, row] + _real(bias[label])) * _real(scale)
            odds[label, row] = logit - _real(margin) if label == targets[row] else logit
            best = max(best, odds[label, row])
        for label in range(len(odds)):
            odds[label, row] = math.exp(max(odds[label, row] - best, _real(least)))
            whole += odds[label, row]
        for label in range(len(odds)):
            odds[label, row] /= whole
        own[row] = odds[targets[row], row]


@card_kernel
def take_columns(array: CardArray, columns: CardArray, result: CardArray) -> None:
    for item in range(cuda.grid(1), result.size, cuda.gridsize(1)):
        line, index = item // len(columns), item % len(columns)
        result[line, index] = array[line, columns[index]]
