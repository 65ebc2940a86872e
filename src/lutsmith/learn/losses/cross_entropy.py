"""Softmax cross-entropy. Its state is each row's exp-logits, which a vote multiplies by `exp(scale)`."""

import math
from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, DeviceArray
from lutsmith.jit.simd import absolute, convert, from_mask, load, select, splat, store, total
from lutsmith.learn.base.calibration import fit_logit_scale, log_losses
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.losses import base
from lutsmith.learn.losses.base import UNIT, Predictions

LEAST_LOGIT = -40.0  # below the best one, so that no probability is zero
LEAST_EXP_LOGIT = 1e-20
_GROSS_ERROR, _CHANCE_ROWS, _MOST_CORRECTIONS = 0.3, 20, 8


class ExpLogits(NamedTuple):
    targets: Array  # int32[rows]
    values: Array  # float32[classes, rows and padding]: exp(logit), up to a factor for each row
    sums: Array  # float32[rows]
    scale: float
    rise: float  # exp(scale)
    fall: float  # exp(-scale)


class CrossEntropy:
    """The margin is taken off the true class's logit, and a row's error is the probability of the other classes."""

    def initial_bias(self, examples: Examples) -> Array:
        shares = np.bincount(examples.targets, examples.weights, examples.classes) + 1
        return np.log(shares / shares.max())

    def predict(self, scores: Array, bias: Array, targets: Array, scale: float, margin: float) -> Predictions:
        logits, rows = scores, np.arange(len(targets))
        logits += bias[:, None].astype(np.float32)
        logits *= np.float32(scale)
        logits[targets, rows] -= margin
        logits -= logits.max(axis=0)
        probabilities = np.exp(np.maximum(logits, LEAST_LOGIT, out=logits), out=logits)
        probabilities /= probabilities.sum(axis=0)
        return _predictions(probabilities, probabilities[targets, rows], margin)

    def predict_on_cuda(
        self, scores: DeviceArray, bias: Array, targets: Array, scale: float, margin: float
    ) -> Predictions:
        from lutsmith.learn.losses.cross_entropy_cuda import softmax_in_place

        return _predictions(scores, softmax_in_place(scores, bias, targets, scale, margin), margin)

    def state(self, values: Array, targets: Array, weights: Array, bias: Array, scale: float) -> ExpLogits:
        """This brings back a class that is expected far more or less often than it occurs, as after tables are cut.

        Updates make only small changes to the bias, and a class with no chance at all moves no table.
        """
        probabilities, chance = values[:, : len(targets)], _CHANCE_ROWS / len(targets)
        occurs = np.bincount(targets, weights, len(values))
        for _ in range(_MOST_CORRECTIONS):
            errors = np.log((occurs + chance) / (np.einsum("cr,r->c", probabilities, weights) + chance))
            steps = np.where(np.abs(errors) > _GROSS_ERROR, np.rint(errors / scale), 0)
            if not steps.any():
                break
            bias += steps
            probabilities *= np.exp(scale * steps).astype(np.float32)[:, None]
            probabilities /= probabilities.sum(axis=0)
        return ExpLogits(targets, values, np.ones(len(targets), np.float32), scale, math.exp(scale), math.exp(-scale))

    def validate(self, raw: Array, targets: Array, weights: Array) -> tuple[Array, Array, float]:
        factor = fit_logit_scale(raw, targets, weights)
        return log_losses(raw, targets, factor), (raw.argmax(axis=1) != targets).astype(float), factor


def _predictions(probabilities: DeviceArray, of_targets: Array, margin: float) -> Predictions:
    errors = np.maximum(1 - of_targets, 0)
    return Predictions(probabilities, np.log1p(errors / of_targets * np.exp(-margin)), errors)


@base.find_deltas.register(ExpLogits)
def _deltas(loss: ExpLogits, weights: Array, outputs: Array, voted: Array, start: int, stop: int, deltas: Array) -> Any:
    masks, rise, fall = outputs.view(np.uint16), np.float32(loss.rise - 1), np.float32(loss.fall - 1)
    absolute_sum = splat(np.float32(0), 16)
    for row in range(start, stop, 16):
        high, targets = from_mask(masks[np.uint64(row >> 4)]), load(loss.targets, row, 16)
        factor = select(high, splat(fall, 16), rise)
        favoured = own = splat(np.float32(0), 16)
        for label in voted:
            favoured += load(loss.values, label * loss.values.shape[1] + row, 16)
            own = select(targets == label, factor, own)
        # Flipping the output multiplies exp(loss) by after / before. 2 (a - b) / (a + b) is close to log(a / b).
        sums = load(loss.sums, row, 16)
        after, before = max(sums + factor * favoured, LEAST_EXP_LOGIT), sums + sums * own
        half = select(high, before - after, after - before) / (after + before) * load(weights, row, 16)
        store(deltas, row, convert(half * (2 * UNIT), np.int32))
        absolute_sum += absolute(half)
    return 2 * total(absolute_sum)


@base.switch_output.register(ExpLogits)
def _switch_output(loss: ExpLogits, row: int, voted: Array, was_high: bool) -> None:
    factor, old = np.float32(loss.fall) if was_high else np.float32(loss.rise), np.float32(0)
    for label in voted:
        old += loss.values[np.uint64(label), row]
        loss.values[np.uint64(label), row] *= factor
    loss.sums[row] = max(loss.sums[row] + (old * factor - old), old * factor)


@base.find_derivatives.register(ExpLogits)
def _derivatives(
    loss: ExpLogits, weights: Array, outputs: Array, start: int, stop: int, scratch: Array, derivatives: Array
) -> None:
    masks, highs = outputs.view(np.uint8), scratch.shape[1]
    for row in range(start, stop, 8):
        store(scratch, row - start, splat(np.float32(1), 8) / load(loss.sums, row, 8))
        store(scratch, highs + row - start, convert(from_mask(masks[np.uint64(row >> 3)]), np.float32))
    for label in range(len(loss.values)):
        high_gradient = high_hessian = gradient = hessian = splat(np.float32(0), 8)
        for row in range(start, stop, 8):
            probability = load(loss.values, label * loss.values.shape[1] + row, 8) * load(scratch, row - start, 8)
            weight, high = load(weights, row, 8), load(scratch, highs + row - start, 8)
            expected = weight * probability
            error = expected - select(load(loss.targets, row, 8) == label, weight, 0)
            variance = expected - expected * probability
            gradient, hessian = gradient + error, hessian + variance
            high_gradient, high_hessian = high_gradient + error * high, high_hessian + variance * high
        derivatives[label, 0], derivatives[label, 1] = total(high_gradient), total(high_hessian)
        derivatives[label, 2], derivatives[label, 3] = total(gradient), total(hessian)


@base.apply_votes.register(ExpLogits)
def _apply_votes(loss: ExpLogits, outputs: Array, changes: Array, start: int, stop: int) -> None:
    masks = outputs.view(np.uint16)
    for label in range(len(loss.values)):
        if changes[0, label]:
            low = np.float32(np.exp(loss.scale * changes[1, label]))
            high = np.float32(np.exp(loss.scale * (changes[0, label] + changes[1, label])))
            for row in range(start, stop, 16):
                old = load(loss.values, label * loss.values.shape[1] + row, 16)
                new = old * select(from_mask(masks[np.uint64(row >> 4)]), splat(high, 16), low)
                store(loss.values, label * loss.values.shape[1] + row, new)
                store(loss.sums, row, max(load(loss.sums, row, 16) + (new - old), new))


@base.refresh.register(ExpLogits)
def _normalise(loss: ExpLogits, start: int, stop: int) -> None:
    for row in range(start, stop, 16):
        sums = splat(np.float32(0), 16)
        for label in range(len(loss.values)):
            sums += load(loss.values, label * loss.values.shape[1] + row, 16)
        factor = splat(np.float32(1), 16) / sums
        for label in range(len(loss.values)):
            at = label * loss.values.shape[1] + row
            store(loss.values, at, max(load(loss.values, at, 16) * factor, LEAST_EXP_LOGIT))
        store(loss.sums, row, splat(np.float32(1), 16))
