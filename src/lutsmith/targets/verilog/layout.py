"""Where rows and results lie on the circuit's ports."""

from dataclasses import dataclass

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.fpga.circuit import ScoreFormat
from lutsmith.model import Array, Network
from lutsmith.model.arrays import integer_width


@dataclass(frozen=True)
class Layout:
    """A row is the bytes of a little-endian array of codes, so column `c` starts at bit `c * lane`.
    A result is the winning class, and above it each class's `score - offset`, the first class lowest."""

    columns: int
    lane: int  # bits for each code
    bus: int
    classes: int
    score: ScoreFormat

    @classmethod
    def of(cls, network: Network, bus: int) -> Layout:
        lane = np.iinfo(network.inputs.code_type).bits
        if bus < lane:
            raise LutsmithError(f"this model's codes have {lane} bits; give a bus at least that wide, not {bus}")
        return cls(len(network.inputs), lane, bus, len(network.head), ScoreFormat.of(network))

    @property
    def row_bits(self) -> int:
        return self.columns * self.lane

    @property
    def beats(self) -> int:
        return -(-self.row_bits // self.bus)

    @property
    def class_bits(self) -> int:
        return index_width(self.classes)

    @property
    def class_bus(self) -> int:
        """The width of the AXI4-Stream output, which is whole bytes."""
        return -(-self.class_bits // 8) * 8

    @property
    def score_bits(self) -> int:
        return self.classes * self.score.width

    def row_lines(self, codes: Array) -> str:
        """Rows as `$readmemh` reads them."""
        return "".join(row.tobytes().hex() + "\n" for row in codes[:, ::-1].astype(f">u{self.lane // 8}"))

    def result_lines(self, scores: Array) -> str:
        fields = np.column_stack([scores.argmax(axis=1), scores - self.score.offset])
        return hex_lines(fields, [self.class_bits] + [self.score.width] * self.classes)

    def read_results(self, words: list[int]) -> tuple[Array, Array]:
        """Scores and classes."""
        width = self.score.width
        places = range(self.class_bits, self.class_bits + self.score_bits, width)
        scores = np.array([[(word >> place) % (1 << width) for place in places] for word in words], np.int64)
        classes = np.array([word % (1 << self.class_bits) for word in words], np.int64)
        return scores.reshape(-1, self.classes) + self.score.offset, classes


def index_width(count: int) -> int:
    return integer_width(0, max(0, count - 1))


def hex_words(bits: Array) -> list[str]:
    """Each row of booleans, least significant first, as hexadecimal digits."""
    digits = -(-bits.shape[1] // 4)
    packed = np.packbits(bits, axis=1, bitorder="little")[:, ::-1]
    text, step = packed.tobytes().hex(), 2 * packed.shape[1]
    return [text[end - digits : end] for end in range(step, len(text) + 1, step)]


def field_bits(fields: Array, widths: list[int]) -> Array:
    """Each row of integers as booleans, in two's complement, with the first field least significant."""
    field = np.repeat(np.arange(len(widths)), widths)
    place = np.concatenate([np.arange(width) for width in widths])
    return (fields.astype(np.int64)[:, field] >> place & 1).astype(bool)


def hex_lines(fields: Array, widths: list[int]) -> str:
    return memory_file(field_bits(fields, widths))


def memory_file(bits: Array) -> str:
    """Rows of booleans as `$readmemh` reads them."""
    return "".join(word + "\n" for word in hex_words(bits))
