"""Tuples whose pins lie close together in an image.

Near pixels take few joint values, so a short table can learn strokes and edges that scattered pins would miss.
"""

import math

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array

_CELLS = 1 << 20  # of random numbers at a time
_LEAST_SPREAD = 1e-6  # so that constant pixels can fill a tuple when there are no others


def usual_patch(examples: Examples, tuple_size: int) -> int:
    """A third of an image's side, with twice as many values as a tuple takes. 0 where that would be everything."""
    if examples.inputs.picture is None:
        return 0
    height, width, channels = examples.inputs.picture
    side = max(round(math.sqrt(height * width) / 3), math.ceil(math.sqrt(2 * tuple_size / channels)))
    return side if side < min(height, width) else 0


def check_patch(examples: Examples, patch: int, tuple_size: int) -> None:
    if examples.inputs.picture is None:
        raise LutsmithError("patch needs images; give X the shape [rows, height, width] or set patch=0")
    height, width, channels = examples.inputs.picture
    if (values := min(patch, height) * min(patch, width) * channels) < tuple_size:
        raise LutsmithError(f"patch={patch} holds {values} values, too few for tuple_size={tuple_size}; raise patch")


def patch_tuples(
    examples: Examples, levels: int, patch: int, tuple_size: int, tables: int, rng: np.random.Generator
) -> Array:
    """Wires, `[tables, tuple_size]`, to `levels` bits for each value. A table reads one square of side `patch`.

    Squares and pins are drawn at random, and more often where the images vary.
    """
    assert examples.inputs.picture is not None
    height, width, channels = examples.inputs.picture
    tall, wide = min(patch, height), min(patch, width)
    spreads = examples.sample_codes().std(axis=0, dtype=np.float32).astype(np.float64) + _LEAST_SPREAD
    variances = (spreads**2).reshape(-1, channels).sum(axis=1)
    down, across = np.divmod(rng.choice(height * width, tables, p=variances / variances.sum()), width)
    corners = np.clip(down - tall // 2, 0, height - tall) * width + np.clip(across - wide // 2, 0, width - wide)
    square = np.arange(len(spreads)).reshape(height, width, channels)[:tall, :wide].ravel()
    chosen = []
    for some in np.array_split(corners, -(-tables * len(square) // _CELLS)):
        columns = some[:, None] * channels + square
        # The first to finish a race of exponential times are a weighted sample without replacement.
        times = rng.exponential(1 / spreads[columns])
        chosen.append(np.take_along_axis(columns, np.argsort(times, axis=1)[:, :tuple_size], axis=1))
    return np.concatenate(chosen) * levels + rng.integers(levels, size=(tables, tuple_size))
