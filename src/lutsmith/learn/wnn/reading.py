"""Examples as randomly wired tables read them: bit planes, hashed addresses and whole tuples.

Everything is made afresh for each chunk of rows, in buffers that the next chunk overwrites. That costs little,
and keeps memory independent of the number of rows.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.jit.compile import kernel
from lutsmith.jit.threads import for_each
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.model import Array, Bits
from lutsmith.runtime.kernels.filters import LANES, hash_taps, hash_tuples, new_addresses
from lutsmith.runtime.kernels.minterms import read_tuples
from lutsmith.runtime.kernels.planes import BLOCK, block_count, encode, new_planes
from lutsmith.runtime.lowerings import bit_tests, plane_wires

Shift = Annotated[int, Meta(ge=0, le=1000)]

_USUAL_WORK = 4_000_000_000  # reads in a fit whose epochs are not given: some ten seconds
_CHUNK_READS = 1 << 21  # between returns to Python, which bounds memory and the wait for Ctrl-C


class Epoch(NamedTuple):
    """One pass over examples."""

    examples: Examples
    order: Array  # indices of examples
    shifts: Array | None  # for each of those, how far its image is moved down and right
    rate: float
    batch_size: int


def chunk_rows(reads: int, rows: int, batch_size: int = 1) -> int:
    """Rows to handle at a time, in whole batches, when each takes so many table reads."""
    wanted = int(np.clip(_CHUNK_READS // reads, 2 * BLOCK, 1 << 14))
    return min(rows, max(1, wanted // batch_size) * batch_size)


def class_groups(examples: Examples) -> int:
    """The kernels work on a group of classes at a time."""
    return -(-examples.classes // LANES)


def usual_epochs(rows: int, row_work: int = 1) -> int:
    """The Soon paper's 240 for small data, and fewer as rows become plentiful or costly.

    `row_work` is a row's cost, in reads of a filter.
    """
    return int(min(np.clip(1_200_000 // rows, 6, 240), max(3, _USUAL_WORK // (rows * row_work))))


def calibration_split(examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """Most of the examples, and a fifth or a couple of thousand to hold back for a while."""
    return examples.split(min(0.2, 2000 / len(examples)), rng)


def in_parts(count: int, threads: int, work: Callable[[slice], object]) -> None:
    """Share `range(count)` between the threads."""
    parts = min(threads, count)
    for_each(lambda part: work(slice(count * part // parts, count * (part + 1) // parts)), parts, parts)


class _Reader:
    def __init__(self, examples: Examples, bits: Bits, capacity: int, threads: int) -> None:
        self._examples, self._threads = examples, threads
        self._tests = bit_tests(bits, examples.inputs.codes)
        self._planes = new_planes(block_count(capacity), len(bits))

    def _encode(self, chosen: Array, shifts: Array | None) -> None:
        rows = self._examples.rows[chosen]

        def encode_blocks(blocks: slice) -> None:
            some = slice(blocks.start * BLOCK, blocks.stop * BLOCK)
            codes, picked = self._examples.codes, rows[some]
            if shifts is not None:
                codes, picked = shifted_images(self._examples, picked, shifts[some]), np.arange(len(picked))
            encode(codes, picked, self._tests, self._planes[blocks])

        in_parts(block_count(len(rows)), self._threads, encode_blocks)


class AddressReader(_Reader):
    """Reads up to `capacity` examples at a time, for banks that have the same number of hashes."""

    def __init__(self, examples: Examples, bits: Bits, wirings: Sequence[Wiring], capacity: int, threads: int) -> None:
        super().__init__(examples, bits, capacity, threads)
        self._banks = [(plane_wires(wires, len(bits)), hash_taps(hashes)) for wires, hashes, _ in wirings]
        reads = sum(len(wires) * len(taps) for wires, taps in self._banks)
        self._addresses = new_addresses(reads, block_count(capacity))

    def read(self, chosen: Array, shifts: Array | None = None) -> Array:
        """`[table * reads + read, row]`, with the banks' tables end to end, and padding after the rows."""
        self._encode(chosen, shifts)

        def hash_part(part: int) -> None:
            rest = self._addresses
            for wires, taps in self._banks:
                first, last = len(wires) * part // self._threads, len(wires) * (part + 1) // self._threads
                hash_tuples(self._planes, len(chosen), wires[first:last], taps, rest[first * len(taps) :])
                rest = rest[len(wires) * len(taps) :]

        for_each(hash_part, self._threads, self._threads)
        return self._addresses


class TupleReader(_Reader):
    """Reads up to `capacity` examples at a time, for tables that look at their whole tuple."""

    def __init__(self, examples: Examples, bits: Bits, wires: Array, capacity: int, threads: int) -> None:
        super().__init__(examples, bits, capacity, threads)
        self._wires = plane_wires(wires, len(bits))
        self._tuples = np.empty((len(wires), block_count(capacity) * BLOCK), np.uint64)

    def read(self, chosen: Array, shifts: Array | None = None) -> Array:
        """`[table, row]`, with padding after the rows."""
        self._encode(chosen, shifts)
        in_parts(
            len(self._wires),
            self._threads,
            lambda some: read_tuples(self._planes, len(chosen), self._wires[some], self._tuples[some]),
        )
        return self._tuples


def check_shift(examples: Examples, shift: int) -> None:
    if shift and examples.inputs.picture is None:
        raise LutsmithError("shift needs images; give X the shape [rows, height, width] or set shift=0")
    if shift and examples.inputs.picture and shift >= min(examples.inputs.picture[:2]):
        height, width, _ = examples.inputs.picture
        raise LutsmithError(f"shift={shift} would move a {height} x {width} image out of sight; lower it")


def random_shifts(count: int, shift: int, rng: np.random.Generator) -> Array | None:
    """For each image, how far to move it down and right: up to `shift` pixels each way."""
    return rng.integers(-shift, shift + 1, (count, 2), np.int16) if shift else None


def background_code(examples: Examples) -> int:
    """The code of a pixel whose value is zero."""
    inputs = examples.inputs
    return int(np.clip(-inputs.offsets[0], inputs.low[0], inputs.high[0]))


def shifted_images(examples: Examples, rows: Array, shifts: Array) -> Array:
    """Codes of the images `rows`, moved by whole pixels. What comes in from outside is zero."""
    assert examples.inputs.picture is not None
    height, width, channels = examples.inputs.picture
    shifted = np.empty((len(rows), height, width * channels), examples.codes.dtype)
    images = examples.codes.reshape(-1, height, width * channels)
    shift_images(images, rows, shifts, channels, background_code(examples), shifted)
    shifted.flags.writeable = False
    return shifted.reshape(len(rows), len(examples.inputs))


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
