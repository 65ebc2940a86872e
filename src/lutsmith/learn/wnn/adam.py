"""Lazy Adam on latent table entries: only the entries that a batch read are updated.

`state` is `float32[entries, 3, LANES]`: for a group of classes, the latent values and Adam's two moments.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, portable
from lutsmith.jit.simd import absolute, aligned_zeros, load, prefetch, select, splat, sqrt, store, to_mask
from lutsmith.runtime.kernels.filters import LANES

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
STATE_BYTES = 3 * LANES * 4  # for one entry and one group of classes
TINY = 1e-30  # keeps the moments out of the subnormal range, where arithmetic is slow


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
    """Sums of gradients for the entries of one table, and a list of those that a batch read."""

    sums: Array  # [address, LANES]
    pending: Array  # for each address, 1 if it has a gradient and is not yet in `touched`
    touched: Array


@inline
def new_gradients(length: int) -> Gradients:
    room = np.zeros((length + 1) * LANES, np.float32)
    sums = room[-np.int64(room.ctypes.data) % 64 // 4 :]  # each sum in one cache line
    return Gradients(sums, np.zeros(length, np.uint8), np.empty(length + 1, np.uint32))


@inline
def add_gradient(gradients: Gradients, address: Any, gradient: Any) -> None:
    sums, pending, _ = gradients
    pending[address] = 1
    store(sums, address * LANES, load(sums, address * LANES, LANES) + gradient)


@inline
def list_pending(gradients: Gradients, used: int, address: Any) -> int:
    """List an address if it has a gradient and is not yet listed. Returns the new length of the list.

    Doing this while adding gradients would make each addition wait for the one before.
    """
    _, pending, touched = gradients
    touched[np.uint64(used)] = address
    used += pending[address]
    pending[address] = 0
    return used


@inline
def fetch_entry(state: Array, entry: int) -> None:
    for line in range(3):
        prefetch(state, (entry * 3 + line) * LANES)


@portable
def corrected(rate: float, step: int) -> tuple[float, float]:
    """The step size and epsilon that include Adam's bias correction at this step, counted from 1."""
    correction = math.sqrt(1 - BETA2 ** np.float64(step))
    return rate * correction / (1 - BETA1 ** np.float64(step)), EPSILON * correction


@inline
def descend(
    state: Array, masks: Array, base: int, gradients: Gradients, used: int, size: float, epsilon: float, ahead: int
) -> None:
    """Update and clamp the touched entries of the table that starts at `base`, and empty `gradients`.

    The entries that lie `ahead` of them are fetched meanwhile.
    """
    sums, _, touched = gradients
    for slot in range(used):
        address = touched[slot]
        at = (base + address) * 3 * LANES
        gradient = load(sums, address * LANES, LANES)
        mean = load(state, at + LANES, LANES) * BETA1 + gradient * (1 - BETA1)
        square = load(state, at + 2 * LANES, LANES) * BETA2 + (gradient * gradient * (1 - BETA2) + TINY)
        store(state, at + LANES, select(absolute(mean) > TINY, mean, 0))
        store(state, at + 2 * LANES, square)
        store(sums, address * LANES, splat(np.float32(0), LANES))
    # In a loop of its own, more of the slow divisions are under way at once.
    for slot in range(used):
        entry = base + touched[slot]
        at = entry * 3 * LANES
        fetch_entry(state, entry + ahead)
        step = load(state, at + LANES, LANES) * size / (sqrt(load(state, at + 2 * LANES, LANES)) + epsilon)
        latent = min(max(load(state, at, LANES) - step, -1), 1)
        store(state, at, latent)
        masks[np.uint64(entry)] = to_mask(latent > 0)
