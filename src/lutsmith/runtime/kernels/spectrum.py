"""The logarithms of a spectrum's bands, as `Spectrum.logs` has them. A vector holds 16 frames."""

from typing import Any

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import absolute, load, splat, store
from lutsmith.model.stages.spectrum import COSINE_BITS, LOG_OFFSET, OCTAVE_BITS, SUM_BITS, SUM_SHIFT
from lutsmith.runtime.kernels.sliding import LANES, aligned, logarithm

_PAIR = 2 * LANES  # a real and an imaginary part


@inline
def _turned(real: Any, imaginary: Any, cosines: Array, angle: int) -> tuple[Any, Any]:
    cosine, sine, half = cosines[angle], cosines[abs(len(cosines) // 2 - angle)], 1 << COSINE_BITS - 1
    return (
        real * cosine + imaginary * sine + half >> COSINE_BITS,
        imaginary * cosine - real * sine + half >> COSINE_BITS,
    )


@inline
def _window(frames: Array, cosines: Array, reversal: Array, parts: Array) -> Any:
    """Gives the shifts that it has applied."""
    size = 2 * len(reversal)
    bound, before = splat(np.int32(size), LANES), splat(np.int32(0), LANES)
    for time in range(size):
        sample = load(frames, time * LANES, LANES)
        value = (sample - before) * ((1 << COSINE_BITS) - cosines[min(time, size - time)])
        store(parts, reversal[time >> 1] * _PAIR + (time & 1) * LANES, value)
        bound += (value ^ value >> 31) >> SUM_SHIFT
        before = sample
    # A float would round a bound of over 24 bits.
    shifts = logarithm((bound >> SUM_BITS - SUM_SHIFT) * 2 + 1, 0)
    for at in range(0, size * LANES, LANES):
        store(parts, at, load(parts, at, LANES) >> shifts)
    return shifts


@inline
def _transform(parts: Array, cosines: Array, half: int) -> None:
    span = 1
    while span < half:
        for offset in range(span):
            angle = offset * (half // span)
            for first in range(offset * _PAIR, half * _PAIR, 2 * span * _PAIR):
                second = first + span * _PAIR
                turned = _turned(load(parts, second, LANES), load(parts, second + LANES, LANES), cosines, angle)
                real, imaginary = load(parts, first, LANES), load(parts, first + LANES, LANES)
                store(parts, first, real + turned[0])
                store(parts, first + LANES, imaginary + turned[1])
                store(parts, second, real - turned[0])
                store(parts, second + LANES, imaginary - turned[1])
        span *= 2


@inline
def _magnitude(real: Any, imaginary: Any) -> Any:
    longer, shorter = max(absolute(real), absolute(imaginary)), min(absolute(real), absolute(imaginary))
    return max(longer, longer - (longer >> 3) + (shorter >> 1))


@inline
def _unpack(parts: Array, cosines: Array, half: int) -> None:
    """Each bin's magnitude replaces its real part."""
    for angle in range(1, half // 2 + 1):
        own, other = angle * _PAIR, (half - angle) * _PAIR
        real, imaginary = load(parts, own, LANES), load(parts, own + LANES, LANES)
        other_real, other_imaginary = load(parts, other, LANES), load(parts, other + LANES, LANES)
        odd = _turned(imaginary + other_imaginary >> 1, other_real - real >> 1, cosines, angle)
        even = real + other_real >> 1, imaginary - other_imaginary >> 1
        store(parts, own, _magnitude(even[0] + odd[0], even[1] + odd[1]))
        store(parts, other, _magnitude(even[0] - odd[0], even[1] - odd[1]))


@kernel
def fill_band_logs(
    samples: Array, starts: Array, stride: int, cosines: Array, reversal: Array, edges: Array, logs: Array
) -> None:
    """Fill `logs[frame, band]`. A frame's samples lie `stride` apart in the flat `samples`, from its start."""
    half = len(reversal)
    frames, parts = aligned(half * _PAIR, np.int32), aligned(half * _PAIR, np.int32)
    found = aligned(LANES, np.int32)
    for first in range(0, len(starts), LANES):
        lanes = min(LANES, len(starts) - first)
        for lane in range(lanes):
            start = starts[first + lane]
            for time in range(2 * half):
                frames[np.uint64(time * LANES + lane)] = samples[np.uint64(start + time * stride)]
        shifts = _window(frames, cosines, reversal, parts)
        _transform(parts, cosines, half)
        _unpack(parts, cosines, half)
        rising = splat(np.int32(0), LANES)
        for edge in range(len(edges) - 1):
            total = ramp = splat(np.int32(0), LANES)
            for angle in range(edges[edge], edges[edge + 1]):
                total += load(parts, angle * _PAIR, LANES)
                ramp += total
            falling = ramp / (edges[edge + 1] - edges[edge])
            if edge:
                mean = (rising + falling << 4) / (edges[edge + 1] - edges[edge - 1])
                store(found, 0, max(logarithm(mean + 1, OCTAVE_BITS) + (shifts << OCTAVE_BITS) - LOG_OFFSET, 0))
                for lane in range(lanes):
                    logs[first + lane, edge - 1] = found[lane]
            rising = total - falling
