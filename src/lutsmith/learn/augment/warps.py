"""Geometric distortions of images. A block of images shares one, so each tap is a vector across the block."""

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel, portable
from lutsmith.jit.simd import convert, load, store, transpose_tile
from lutsmith.runtime.kernels.planes import BLOCK, WORDS, transpose_rows


@portable
def source_of(
    mesh: Array, y: int, x: int, shape: tuple[int, int, int], axis: int, sharpness: float
) -> tuple[int, int, int]:
    """The two pixels, along one axis, that an output pixel is read between, and the second's share in 16ths."""
    size = shape[1] if axis else shape[0]
    down, across = y * (len(mesh) - 1) / max(1, shape[0] - 1), x * (mesh.shape[1] - 1) / max(1, shape[1] - 1)
    row, column = min(int(down), len(mesh) - 2), min(int(across), mesh.shape[1] - 2)
    down, across = down - row, across - column
    upper = mesh[row, column, axis] * (1 - across) + mesh[row, column + 1, axis] * across
    lower = mesh[row + 1, column, axis] * (1 - across) + mesh[row + 1, column + 1, axis] * across
    place = min(max(upper * (1 - down) + lower * down, 0.0), size - 1.0)
    first = int(place)
    share = min(max((place - first - 0.5) * sharpness + 0.5, 0.0), 1.0)
    return first, min(first + 1, size - 1), int(share * 16 + 0.5)


@inline
def _blend(columns: Array, taps: Array, warped: Array, pixel: int, wide: type) -> None:
    for at in range(0, BLOCK, 32):
        value = convert(load(columns, taps[0, 0] * BLOCK + at, 32), wide) * taps[0, 1] + 128
        for tap in range(1, 4):
            value += convert(load(columns, taps[tap, 0] * BLOCK + at, 32), wide) * taps[tap, 1]
        store(warped, pixel * BLOCK + at, convert(value >> 8, warped))


@kernel
def warp_images(
    codes: Array, rows: Array, shape: tuple[int, int, int], meshes: Array, sharpness: float, result: Array
) -> None:
    """Resample the images `codes[rows]`, a whole number of blocks. Outside an image, its edge is repeated.

    `meshes[block]` is a coarse grid, stretched over the output, of the (row, column) places to read from.
    A `sharpness` of 1 interpolates linearly, and a large one takes the nearest pixel.
    """
    height, width, channels = shape
    size = codes.shape[1]
    columns, warped = np.empty((size, BLOCK), codes.dtype), np.empty((size, BLOCK), codes.dtype)
    starts, taps = np.empty(32, np.int64), np.empty((4, 2), np.int64)
    for block in range(len(rows) // BLOCK):
        mesh = meshes[block]
        for word in range(WORDS):
            transpose_rows(codes, rows[block * BLOCK + 32 * word :], starts, columns, 32 * word)
        for y in range(height):
            for x in range(width):
                top, bottom, lower = source_of(mesh, y, x, shape, 0, sharpness)
                left, right, later = source_of(mesh, y, x, shape, 1, sharpness)
                for channel in range(channels):
                    for tap in range(4):
                        taps[tap, 0] = (
                            (bottom if tap & 2 else top) * width + (right if tap & 1 else left)
                        ) * channels + channel
                        taps[tap, 1] = (lower if tap & 2 else 16 - lower) * (later if tap & 1 else 16 - later)
                    if codes.itemsize == 1:
                        _blend(columns, taps, warped, (y * width + x) * channels + channel, np.uint16)
                    else:
                        _blend(columns, taps, warped, (y * width + x) * channels + channel, np.int64)
        _restore_rows(warped, starts, result, block * BLOCK)


@inline
def _restore_rows(columns: Array, starts: Array, result: Array, first_row: int) -> None:
    size = len(columns)
    if size < 32:
        for row in range(BLOCK):
            for column in range(size):
                result[first_row + row, column] = columns[column, row]
        return
    for index in range(32):
        starts[index] = index * BLOCK
    for row in range(0, BLOCK, 16):
        for column in range(0, size, 32):
            first = min(column, size - 32)
            transpose_tile(columns, first * BLOCK + row, starts, result, (first_row + row) * size + first, size)
