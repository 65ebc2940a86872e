"""Noisy copies of rows of tabular data. They are made once, so that any device can hold them for a whole fit."""

from dataclasses import replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.jit.compile import read_only
from lutsmith.learn.augment.augmenter import Augmentation, Augmenter
from lutsmith.learn.base.examples import Examples
from lutsmith.limits import MAX_TRAINING_BYTES, check_limit
from lutsmith.model import Array

_MOST_COPIES = 128
_CELLS = 1 << 24  # in all the copies, if there is more than one


def jittered_copies(examples: Examples, strength: float, rng: np.random.Generator) -> Array:
    """Copies of `examples.codes`, end to end. A strength of 1 moves a row about as far as its neighbours lie."""
    codes = examples.codes
    if not strength:
        return codes
    if examples.inputs.picture is not None:
        raise LutsmithError("jitter is for tabular data; for images, use shift")
    check_limit(2 * codes.nbytes, MAX_TRAINING_BYTES, "bytes of memory for jitter", "set jitter=0")
    augmenter, everyone = Augmenter(examples), np.arange(len(examples))
    copies = np.zeros((int(np.clip(_CELLS // codes.size, 1, _MOST_COPIES)), *codes.shape), codes.dtype)
    for copy in copies:
        copy[examples.rows] = augmenter.vary(everyone, Augmentation(jitter=strength), rng)[0]
    return read_only(copies.reshape(-1, codes.shape[1]))


def in_copies(examples: Examples, copies: Array, rng: np.random.Generator) -> Examples:
    """The examples, each from a copy drawn at random."""
    if copies is examples.codes:
        return examples
    starts = len(examples.codes) * rng.integers(len(copies) // len(examples.codes), size=len(examples))
    return replace(examples, codes=copies, rows=starts + examples.rows)
