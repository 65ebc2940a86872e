"""Lazy Adam on latent table entries: only the entries that a batch read are updated.

`state` is `float32[entries, 3, LANES]`: for a group of classes, the latent values and Adam's two moments.
"""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.kernels.compile import Array, inline
from lutsmith.kernels.filters import LANES
from lutsmith.kernels.simd import absolute, aligned_zeros, load, prefetch, select, splat, sqrt, store, to_mask

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
STATE_BYTES = 3 * LANES * 4  # for one entry and one group of classes
_TINY = 1e-30  # keeps the moments out of the subnormal range, where arithmetic is slow


def new_state(latents: Array) -> Array:
    """`[groups, entries, 3, LANES]`, from latent values `[entries, classes]`."""
    state = aligned_zeros((-(-latents.shape[1] // LANES), len(latents), 3, LANES), np.float32)
    for group in range(len(state)):
        lanes = latents[:, group * LANES : (group + 1) * LANES]
        state[group, :, 0, : lanes.shape[1]] = lanes
    return state


def latents_of(state: Array, classes: int) -> Array:
    """`[entries, classes]`."""
    return state[:, :, 0].transpose(1, 0, 2).reshape(state.shape[1], len(state) * LANES)[:, :classes]


class Gradients(NamedTuple):
    """Sums of gradients for the few entries of one table that a batch read."""

    sums: Array  # [slot, LANES]
    touched: Array  # the address in each slot
    slots: Array  # for each address, one more than its slot, or 0


@inline
def new_gradients(reads: int, length: int) -> Gradients:
    return Gradients(np.zeros((reads, LANES), np.float32), np.empty(reads, np.uint32), np.zeros(length, np.uint32))


@inline
def add_gradient(gradients: Gradients, used: int, address: int, gradient: Any) -> int:
    """Returns the new number of slots in use."""
    fresh = gradients.slots[address] == 0
    gradients.touched[np.uint64(used)] = address
    used += fresh
    gradients.slots[address] += used * fresh
    at = (gradients.slots[address] - 1) * LANES
    store(gradients.sums, at, load(gradients.sums, at, LANES) + gradient)
    return used


@inline
def fetch_entry(state: Array, entry: int) -> None:
    for line in range(3):
        prefetch(state, (entry * 3 + line) * LANES)


@inline
def corrected(rate: float, step: int) -> tuple[float, float]:
    """The step size and epsilon that include Adam's bias correction at this step, counted from 1."""
    correction = np.sqrt(1 - BETA2 ** np.float64(step))
    return rate * correction / (1 - BETA1 ** np.float64(step)), EPSILON * correction


@inline
def descend(
    state: Array, masks: Array, base: int, gradients: Gradients, used: int, size: float, epsilon: float
) -> None:
    """Update and clamp the touched entries of the table that starts at `base`, and empty `gradients`."""
    for slot in range(used):
        address = gradients.touched[slot]
        at = (base + address) * 3 * LANES
        gradient = load(gradients.sums, slot * LANES, LANES)
        mean = load(state, at + LANES, LANES) * BETA1 + gradient * (1 - BETA1)
        square = load(state, at + 2 * LANES, LANES) * BETA2 + (gradient * gradient * (1 - BETA2) + _TINY)
        latent = min(max(load(state, at, LANES) - mean * size / (sqrt(square) + epsilon), -1), 1)
        store(state, at, latent)
        store(state, at + LANES, select(absolute(mean) > _TINY, mean, 0))
        store(state, at + 2 * LANES, square)
        masks[np.uint64(base + address)] = to_mask(latent > 0)
        store(gradients.sums, slot * LANES, splat(np.float32(0), LANES))
        gradients.slots[address] = 0
