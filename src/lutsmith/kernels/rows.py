"""Whole-table passes over rows of numbers."""

import numpy as np

from lutsmith.kernels.compile import Array, kernel


@kernel
def survey_columns(values: Array, least: Array, most: Array, missing: Array, fractional: Array) -> None:
    """Update each column's finite extremes, and its counts of NaNs and of values that are not whole."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            finite = abs(value) < np.inf
            least[column] = value if finite & (value < least[column]) else least[column]
            most[column] = value if finite & (value > most[column]) else most[column]
            missing[column] += value != value
            fractional[column] += finite & (value != np.floor(value))


@kernel
def fingerprint_rows(codes: Array, multipliers: Array) -> Array:
    """A uint64 for each row, equal for equal rows."""
    prints = np.empty(len(codes), np.uint64)
    for row in range(len(codes)):
        total = np.uint64(0)
        for column in range(codes.shape[1]):
            total += np.uint64(np.uint32(codes[row, column])) * multipliers[column]
        total = (total ^ total >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        prints[row] = total ^ total >> np.uint64(29)
    return prints


@kernel
def shift_images(images: Array, rows: Array, shifts: Array, channels: int, background: int, shifted: Array) -> None:
    """Copy `images[rows]`, each moved down and right by its pair of `shifts`.

    Images are `[count, height, width * channels]`.
    """
    height, line = images.shape[1], images.shape[2]
    for index in range(len(rows)):
        down, right = shifts[index, 0], shifts[index, 1] * channels
        source, target = images[rows[index]].reshape(-1), shifted[index].reshape(-1)
        # One long copy moves the image; what wrapped around the edges is then painted over.
        move = down * line + right
        start, stop = max(0, move), min(height * line, height * line + move)
        for at in range(max(0, stop - start)):
            target[np.uint64(start + at)] = source[np.uint64(start - move + at)]
        for y in range(height):
            inside = 0 <= y - down < height
            first, last = (
                (0, line) if not inside else (0, min(right, line)) if right >= 0 else (max(0, line + right), line)
            )
            for x in range(first, last):
                target[np.uint64(y * line + x)] = background
