"""Noise for rows of tabular data, sized by how each row differs from its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, kernel, portable


class Jitter(NamedTuple):
    others: Array  # [rows, 2]: rows of the codes that are near each row
    ranges: Array  # float64[2, columns]: least and greatest codes. A value above is missing or a category, and stays
    noise: Array  # float32, standard normal
    phases: Array  # [rows]: where each row starts to read the noise
    alone: float  # how far each column moves by itself
    blend: float  # how far a row moves along the lines to its two others


@portable
def jittered(value: float, first: float, second: float, low: float, high: float, draws: tuple[float, ...]) -> int:
    """`draws` are the moves towards the `first` and the `second` neighbour's value, and the column's own."""
    to_first, to_second = first - value if first <= high else 0.0, second - value if second <= high else 0.0
    spread = math.sqrt((to_first * to_first + to_second * to_second) / 2)
    moved = value + draws[0] * to_first + draws[1] * to_second + draws[2] * spread
    moved = moved if moved > low else low
    moved = moved if moved < high else high
    return np.int32(low + np.int32(moved - low + 0.5) if value <= high else value)


@kernel
def jitter_rows(codes: Array, rows: Array, how: Jitter, result: Array) -> None:
    others, ranges, noise, phases, alone, blend = how
    for index in range(len(rows)):
        own, first, second = np.uint64(rows[index]), np.uint64(others[index, 0]), np.uint64(others[index, 1])
        phase = phases[index]
        along = blend * noise[phase], blend * noise[phase + 1]
        for column in range(codes.shape[1]):
            result[index, column] = jittered(
                np.float64(codes[own, column]),
                np.float64(codes[first, column]),
                np.float64(codes[second, column]),
                ranges[0, column],
                ranges[1, column],
                (along[0], along[1], alone * noise[np.uint64(phase + 2 + column)]),
            )
