"""Random wiring and hashing, as every method of the two papers uses them."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_ENTRIES, MAX_HASHES, MAX_TUPLE_SIZE
from lutsmith.model import UNWIRED, Array

TupleSize = Annotated[int, Meta(ge=1, le=MAX_TUPLE_SIZE)]
Entries = Annotated[int, Meta(ge=2, le=MAX_ENTRIES)]
Hashes = Annotated[int, Meta(ge=1, le=MAX_HASHES)]


class Wiring(NamedTuple):
    """A bank of filters without its content."""

    wires: Array  # [tables, pins]
    hashes: Array  # [reads, pins]
    length: int  # entries in each table


def check_entries(entries: int) -> None:
    if int(entries).bit_count() != 1:
        below = 1 << int(entries).bit_length() - 1
        raise LutsmithError(
            f"entries={entries} is not a power of two, which H3 hashes need; use {below} or {2 * below}"
        )


def table_count(bit_count: int, tuple_size: int) -> int:
    """The tables that it takes to read every bit once."""
    if tuple_size > bit_count:
        raise LutsmithError(
            f"tuple_size={tuple_size} is wider than the {bit_count} bits of a row; lower it, or raise bits"
        )
    return -(-bit_count // tuple_size)


def random_tuples(bit_count: int, tuple_size: int, tables: int, rng: np.random.Generator) -> Array:
    """Wires, `[tables, tuple_size]`, that read every bit once before any is read again.

    Pins left over in each such round are unwired.
    """
    per_round = table_count(bit_count, tuple_size)
    rounds = np.full((-(-tables // per_round), per_round * tuple_size), UNWIRED)
    rounds[:, :bit_count] = np.arange(bit_count)
    return rng.permuted(rounds, axis=1).reshape(-1, tuple_size)[:tables]


def random_hashes(count: int, tuple_size: int, entries: int, rng: np.random.Generator) -> Array:
    """H3 parameters, `[count, tuple_size]`. No hash ignores a pin, and each reaches as many entries as it can."""
    hashes: list[Array] = []
    while len(hashes) < count:
        drawn = rng.integers(1, entries, tuple_size)
        if 1 << _rank(drawn.tolist()) == min(entries, 1 << tuple_size):
            hashes.append(drawn)
    return np.array(hashes)


def _rank(words: list[int]) -> int:
    """How many of the words are independent under XOR."""
    basis: list[int] = []
    for word in words:
        for known in basis:
            word = min(word, word ^ known)
        if word:
            basis.append(word)
    return len(basis)
