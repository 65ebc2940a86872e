"""Noise for the rows of a table, sized by how each row differs from its neighbours."""

import numpy as np

from lutsmith.kernels.compile import Array, kernel


@kernel
def jitter_rows(
    codes: Array,
    rows: Array,
    others: Array,
    ranges: Array,
    noise: Array,
    phases: Array,
    jitter: float,
    blend: float,
    result: Array,
) -> None:
    """Move each of `codes[rows]` along the lines to its two `others`, and each column by itself as well.

    A value outside `ranges`, the columns' least and greatest codes, is missing or a category and stays as it is.
    `noise` is standard normal, and a row uses it from its place in `phases`.
    """
    for index in range(len(rows)):
        own, first, second = codes[rows[index]], codes[others[index, 0]], codes[others[index, 1]]
        draws = noise[phases[index] :]
        along_first, along_second = blend * draws[0], blend * draws[1]
        for column in range(codes.shape[1]):
            value, high = np.float64(own[column]), np.float64(ranges[1, column])
            to_first = first[column] - value if first[column] <= high else 0.0
            to_second = second[column] - value if second[column] <= high else 0.0
            alone = jitter * draws[column + 2] * np.sqrt((to_first**2 + to_second**2) / 2)
            moved = np.rint(value + along_first * to_first + along_second * to_second + alone)
            result[index, column] = np.int32(min(max(moved, ranges[0, column]), high) if value <= high else value)
