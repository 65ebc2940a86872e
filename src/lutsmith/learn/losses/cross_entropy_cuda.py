"""Softmax cross-entropy on the GPU, where each row's exp-logits sum to 1 whenever they are read."""

import math
from typing import Any

import numpy as np
from numba import cuda

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda import device
from lutsmith.jit.cuda.device import cuda_kernel
from lutsmith.learn.losses import base
from lutsmith.learn.losses.cross_entropy import LEAST_EXP_LOGIT, LEAST_LOGIT, ExpLogits
from lutsmith.model import Array

_real: Any = np.float32


def softmax_in_place(scores: DeviceArray, bias: Array, targets: Array, scale: float, margin: float) -> Array:
    """See `CrossEntropy.predict`. Returns the probabilities of the targets."""
    of_targets, arguments = device.allocate(len(targets), np.float32), device.uploaded((bias, targets, scale, margin))
    device.launch(softmax, device.blocks(len(targets)), scores, *arguments, of_targets)
    return device.download(of_targets)


@cuda_kernel
def softmax(
    values: DeviceArray, bias: DeviceArray, targets: DeviceArray, scale: float, margin: float, of_targets: DeviceArray
) -> None:
    for row in range(cuda.grid(1), len(targets), cuda.gridsize(1)):
        best, whole = _real(-math.inf), _real(0)
        for label in range(len(values)):
            logit = (values[label, row] + _real(bias[label])) * _real(scale)
            values[label, row] = logit - _real(margin) if label == targets[row] else logit
            best = max(best, values[label, row])
        for label in range(len(values)):
            values[label, row] = math.exp(max(values[label, row] - best, _real(LEAST_LOGIT)))
            whole += values[label, row]
        for label in range(len(values)):
            values[label, row] /= whole
        of_targets[row] = values[targets[row], row]


@base.row_delta.register(ExpLogits)
def _delta(loss: ExpLogits, row: int, votes: DeviceArray, is_high: bool) -> float:
    factor, favoured = _real(loss.fall - 1) if is_high else _real(loss.rise - 1), _real(0)
    for label in range(len(votes)):
        if votes[label]:
            favoured += loss.values[label, row]
    after = max(_real(1) + factor * favoured, _real(LEAST_EXP_LOGIT))
    before = _real(1) + factor if votes[loss.targets[row]] else _real(1)
    return _real(2) * (before - after if is_high else after - before) / (after + before)


@base.row_derivatives.register(ExpLogits)
def _derivatives(loss: ExpLogits, row: int, output: int, weight: float) -> tuple[float, float]:
    probability = loss.values[output, row]
    gradient = weight * probability - (weight if loss.targets[row] == output else _real(0))
    return gradient, weight * probability * (_real(1) - probability)


@base.move_row.register(ExpLogits)
def _move(loss: ExpLogits, row: int, output: int, change: float) -> None:
    loss.values[output, row] *= math.exp(_real(loss.scale) * _real(change))


@base.refresh_row.register(ExpLogits)
def _normalise(loss: ExpLogits, row: int) -> None:
    whole = _real(0)
    for label in range(len(loss.values)):
        whole += loss.values[label, row]
    for label in range(len(loss.values)):
        loss.values[label, row] = max(loss.values[label, row] / whole, _real(LEAST_EXP_LOGIT))
