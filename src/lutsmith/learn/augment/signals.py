"""Variations of windows of samples: in time, in size, in direction, and by joining two."""

import numpy as np
from scipy.spatial.transform import Rotation

from lutsmith.jit.compile import Array, kernel, read_only
from lutsmith.model import SAMPLE_RANGE, Inputs

_KNOTS = 5
_SHIFT, _BEND = 0.03, 0.02  # of the window, at a strength of 1
_GAIN, _OFFSET = 0.1, 0.1
_TURN = np.radians(8)  # about each axis


def varied(samples: Array, rows: Array, warp: float, jitter: float, rng: np.random.Generator) -> Array:
    """`samples[rows]`, each `[time, channels]`, shifted and stretched by `warp`, scaled and raised by `jitter`."""
    _, length, channels = samples.shape
    moves = _SHIFT * rng.normal(size=(len(rows), 1)) + _BEND * rng.normal(size=(len(rows), _KNOTS))
    spreads = samples[np.sort(rows[:256])].std(axis=1).mean(axis=0)
    gains = np.exp(jitter * _GAIN * rng.normal(size=(len(rows), channels)))
    offsets = jitter * _OFFSET * spreads * rng.normal(size=gains.shape)
    result = np.empty((len(rows), length, channels), np.int16)
    _vary(read_only(samples), rows, warp * length * moves, gains, offsets, result)
    return result


def axis_triples(samples: Array) -> Array:
    """The channels that move within a window, in threes, if they could be the axes of some sensors."""
    moving = np.flatnonzero((samples != samples[:, :1]).any(axis=(0, 1)))
    return (moving if len(moving) % 3 == 0 else moving[:0]).reshape(-1, 3)


def rotated(samples: Array, triples: Array, channels: Inputs, strength: float, rng: np.random.Generator) -> Array:
    """Each window as if its sensors had been fixed at a slightly different angle."""
    turns = Rotation.from_rotvec(strength * _TURN * rng.normal(size=(len(samples), 3))).as_matrix()
    result = samples.copy()
    for triple in triples:
        offsets, steps = channels.offsets[triple], 2.0 ** -channels.exponents[triple]
        readings = ((samples[..., triple] + offsets) * steps) @ turns
        result[..., triple] = np.rint(readings / steps - offsets).clip(*SAMPLE_RANGE)
    return result


def spliced(samples: Array, others: Array, rng: np.random.Generator) -> Array:
    """Each window with a stretch of another in place of its own."""
    cuts = np.sort(rng.integers(samples.shape[1] + 1, size=(2, len(samples), 1, 1)), axis=0)
    times = np.arange(samples.shape[1])[:, None]
    return np.where((cuts[0] <= times) & (times < cuts[1]), others, samples)


@kernel
def _vary(samples: Array, rows: Array, moves: Array, gains: Array, offsets: Array, result: Array) -> None:
    """Each time step takes the nearest sample, since interpolation would smooth away what differences measure."""
    _, length, channels = samples.shape
    means = np.empty(channels)
    for index in range(len(rows)):
        window = samples[rows[index]]
        means[:] = 0
        for time in range(length):
            for channel in range(channels):
                means[channel] += window[time, channel] / length
        for time in range(length):
            place = time * (_KNOTS - 1) / length
            knot = int(place)
            move = moves[index, knot] + (place - knot) * (moves[index, knot + 1] - moves[index, knot])
            source = min(max(int(time + move + 0.5), 0), length - 1)
            for channel in range(channels):
                mean = means[channel]
                value = mean + offsets[index, channel] + gains[index, channel] * (window[source, channel] - mean)
                result[index, time, channel] = min(max(np.rint(value), SAMPLE_RANGE[0]), SAMPLE_RANGE[1])
