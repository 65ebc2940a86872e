"""COIN's binary network, trained sparsely: a row reaches at most one minterm in each table.

A class's *sum* is its +1 and -1 votes from those minterms. Batch normalisation centres each class's sums and
divides them all by one spread, and one positive gain serves every class. So the order of the outputs is that of
the sums plus a bias, which hardware can compute exactly.
"""

from typing import NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import load
from lutsmith.learn.wnn.adam import (
    BETA1,
    BETA2,
    add_gradient,
    corrected,
    descend,
    fetch_entry,
    list_pending,
    new_gradients,
)
from lutsmith.runtime.kernels.filters import LANES
from lutsmith.runtime.kernels.minterms import add_minterm_votes

VARIANCE_FLOOR = 1.0  # in votes squared
MOMENTUM = 0.9  # of the running statistics


class BinaryNetwork(NamedTuple):
    state: Array  # float32[groups, minterms + 1, 3, LANES]; see `adam`
    masks: Array  # uint16[groups, minterms + 1]: the +1 votes; the last mask is zero
    starts: Array  # each table's first minterm
    norm: Array  # float64[3, classes + 1]: each class's offset, then the log of the gain; Adam's two moments
    running: Array  # float64[classes + 1]: each class's mean sum, then the variance


class Step(NamedTuple):
    """How to learn a chunk of rows."""

    batch_size: int
    batches_before: int
    rate: float
    norm_rate: float
    frozen: bool  # whether outputs are `scale * (sum + bias)`, in place of batch normalisation
    scale: float
    bias: Array


@inline
def _hinge(output: float, own: bool, cells: int) -> tuple[float, float]:
    """One output's share of the mean squared hinge loss, and its gradient."""
    sign = 1.0 if own else -1.0
    gap = max(0.0, 1 - sign * output)
    return gap * gap / cells, -2 * sign * gap / cells


@inline
def _frozen_errors(sums: Array, targets: Array, step: Step, errors: Array) -> float:
    total = 0.0
    for label in range(len(sums)):
        for row in range(len(targets)):
            output = step.scale * (sums[label, row] + step.bias[label])
            loss, gradient = _hinge(output, targets[row] == label, len(sums) * len(targets))
            errors[row, label] = gradient * step.scale
            total += loss
    return total


@inline
def _normalised_errors(net: BinaryNetwork, sums: Array, targets: Array, errors: Array, norm_gradients: Array) -> float:
    """The loss. Its gradient by the sums goes to `errors`, and by `net.norm[0]` to `norm_gradients`."""
    classes, size = len(sums), len(targets)
    means, variance = np.zeros(classes), VARIANCE_FLOOR
    for label in range(classes):
        for row in range(size):
            means[label] += sums[label, row] / size
        for row in range(size):
            variance += (sums[label, row] - means[label]) ** 2 / (size * classes)
    spread, gain, total = np.sqrt(variance), np.exp(net.norm[0, classes]), 0.0
    norm_gradients[:] = 0
    for label in range(classes):
        for row in range(size):
            scaled = gain * (sums[label, row] - means[label]) / spread
            loss, gradient = _hinge(scaled + net.norm[0, label], targets[row] == label, size * classes)
            errors[row, label] = gradient
            norm_gradients[label] += gradient
            norm_gradients[classes] += gradient * scaled
            total += loss
    for label in range(classes):
        for row in range(size):
            through_spread = norm_gradients[classes] * (sums[label, row] - means[label]) / (variance * size * classes)
            errors[row, label] = gain / spread * (errors[row, label] - norm_gradients[label] / size) - through_spread
    weight = 1 - MOMENTUM if net.running[classes] else 1.0
    for index in range(classes + 1):
        net.running[index] += weight * ((means[index] if index < classes else variance) - net.running[index])
    return total


@inline
def _descend_norm(norm: Array, norm_gradients: Array, size: float, epsilon: float) -> None:
    for index in range(len(norm_gradients)):
        norm[1, index] = BETA1 * norm[1, index] + (1 - BETA1) * norm_gradients[index]
        norm[2, index] = BETA2 * norm[2, index] + (1 - BETA2) * norm_gradients[index] ** 2
        norm[0, index] -= size * norm[1, index] / (np.sqrt(norm[2, index]) + epsilon)


@kernel
def train_minterms(net: BinaryNetwork, found: Array, targets: Array, step: Step) -> float:
    """Learn rows whose minterms are `found[table, row]`, or -1. Returns the sum of their losses."""
    tables, groups, classes = len(found), len(net.masks), len(step.bias)
    errors = np.zeros((step.batch_size, groups * LANES), np.float32)
    sums, norm_gradients = np.empty((classes, step.batch_size), np.int32), np.empty(classes + 1)
    longest = 0
    for table in range(tables):
        longest = max(longest, net.starts[table + 1] - net.starts[table])
    gradients, hits, total = new_gradients(longest), np.empty(step.batch_size, np.int64), 0.0
    for batch, first in enumerate(range(0, len(targets), step.batch_size), step.batches_before + 1):
        wanted = targets[first : first + step.batch_size]
        sums[:] = 0
        add_minterm_votes(found[:, first:], len(wanted), net.masks, True, sums)
        if step.frozen:
            total += _frozen_errors(sums, wanted, step, errors) * len(wanted)
        else:
            total += _normalised_errors(net, sums, wanted, errors, norm_gradients) * len(wanted)
            size, epsilon = corrected(step.norm_rate, batch)
            _descend_norm(net.norm, norm_gradients, size, epsilon)
        size, epsilon = corrected(step.rate, batch)
        for group in range(groups):
            state, masks = net.state[group], net.masks[group]
            for table in range(tables):
                count = used = 0
                for row in range(len(wanted)):
                    hits[count] = row
                    count += found[table, first + row] >= 0
                base = net.starts[table]
                for index in range(count):
                    minterm = found[table, first + hits[index]]
                    fetch_entry(state, minterm)
                    error = load(errors, (hits[index] * groups + group) * LANES, LANES)
                    add_gradient(gradients, np.uint32(minterm - base), error)
                for index in range(count):
                    used = list_pending(gradients, used, np.uint32(found[table, first + hits[index]] - base))
                descend(state, masks, base, gradients, used, size, epsilon, 0)
    return total
