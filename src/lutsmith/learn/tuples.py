"""Random wiring and hashing, as every method of the two papers uses them."""

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED


def table_count(bit_count: int, tuple_size: int) -> int:
    if tuple_size > bit_count:
        raise LutsmithError(
            f"tuple_size={tuple_size} is wider than the {bit_count} bits of a row; lower it, or raise bits"
        )
    return -(-bit_count // tuple_size)


def random_tuples(bit_count: int, tuple_size: int, rng: np.random.Generator) -> Array:
    """Wires that use every bit once. Pins left over are unwired."""
    wires = np.full(table_count(bit_count, tuple_size) * tuple_size, UNWIRED)
    wires[:bit_count] = np.arange(bit_count)
    return rng.permutation(wires).reshape(-1, tuple_size)


def random_hashes(count: int, tuple_size: int, entries: int, rng: np.random.Generator) -> Array:
    """H3 parameters, `[count, tuple_size]`. A zero would make a hash ignore its pin, so none is drawn."""
    return rng.integers(1, entries, (count, tuple_size))
