"""Minterms in block RAM: a cuckoo table, in which a key has one possible slot in each of a few memories."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from lutsmith.model import Array

_HIGHEST_LOADS = {3: 0.9, 4: 0.96, 5: 0.98}  # by ways; past these, random slots seldom leave room for all
_ATTEMPTS = 3


@dataclass(frozen=True)
class Cuckoo:
    """A key is `{tag, low}`. Its slot in a way is `low` XOR a hash of the tag, so only the tag is stored."""

    masks: Array  # [ways, slot bits, tag bits]: each bit of the hash is the parity of these bits of the tag
    tags: Array  # [keys, tag bits]
    ways: Array  # [keys]
    slots: Array  # [keys]


def place_keys(keys: Array) -> Cuckoo:
    """Find the smallest memories that hold distinct keys, given as `[keys, bits]`, lowest bit first."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    rng = np.random.default_rng(0)
    for ways, slot_bits in _shapes(len(keys)):
        padded = np.pad(keys, ((0, 0), (0, max(0, slot_bits + 1 - keys.shape[1])))).astype(np.uint8)
        low, tags = padded[:, :slot_bits], padded[:, slot_bits:]
        masks = rng.integers(2, size=(ways, slot_bits, tags.shape[1]), dtype=np.uint8)
        slots = np.column_stack([(low ^ tags @ mask.T & 1) @ (1 << np.arange(slot_bits)) for mask in masks])
        places = (slots + (np.arange(ways) << slot_bits)).ravel()
        choices = np.ones(len(places), bool), places, np.arange(0, len(places) + 1, ways)
        chosen = maximum_bipartite_matching(csr_array(choices, (len(keys), ways << slot_bits)), "column")
        if (chosen >= 0).all():
            break
    return Cuckoo(masks.astype(bool), tags.astype(bool), *np.divmod(chosen, 1 << slot_bits))


def _shapes(keys: int) -> Iterator[tuple[int, int]]:
    """Ways and slot bits that are worth a try, in rising order of size."""
    for slot_bits in count(1):
        for ways, load in _HIGHEST_LOADS.items():
            if keys <= load * (ways << slot_bits):
                yield from [(ways, slot_bits)] * _ATTEMPTS
