"""The learner knows a loss only through `Loss`: a second one, written here, fits a value."""

from dataclasses import replace
from typing import NamedTuple

import numba
import numpy as np
import pytest

from lutsmith.learn.losses import base
from lutsmith.learn.losses.cross_entropy import CrossEntropy, ExpLogits
from lutsmith.learn.lut.budget import Budget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.cpu.update import update_tables
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer

from support.wiring import examples_of, sampler_of


class Residuals(NamedTuple):
    values: np.ndarray
    scale: float


class SquaredError:
    """Each example's target is its place in `wanted`."""

    def __init__(self, wanted):
        self.wanted = wanted

    def initial_bias(self, examples):
        return np.array([self.wanted.min()])

    def predict(self, scores, bias, targets, scale, margin):
        residuals = scale * (scores + bias[:, None]) - self.wanted[targets]
        return base.Predictions(residuals, residuals[0] ** 2, np.ones(len(targets)))

    def state(self, values, targets, weights, bias, scale):
        step = np.rint(-(values[0, : len(weights)] @ weights) / scale)
        bias += step
        return Residuals(values[0] + np.float32(scale * step), scale)


@base.find_deltas.register(Residuals)
def deltas_of(loss, weights, outputs, voted, start, stop, deltas):
    for row in range(start, stop):
        when_low = loss.values[row] - loss.scale * (outputs[row >> 5] >> (row & 31) & 1)
        deltas[row] = base.UNIT * weights[row] * loss.scale * (2 * when_low + loss.scale)
    return np.abs(deltas[start:stop]).sum() / base.UNIT


@base.switch_output.register(Residuals)
def switch(loss, row, voted, was_high):
    loss.values[row] += -loss.scale if was_high else loss.scale


# With one output, votes never change.
base.refresh.register(Residuals, lambda loss, start, stop: None)
base.apply_votes.register(Residuals, lambda loss, outputs, changes, start, stop: None)
base.find_derivatives.register(Residuals, lambda loss, weights, outputs, start, stop, scratch, derivatives: None)


def test_squared_error_needs_no_change_to_the_learner(monkeypatch):
    # Compiled apart, so that the cache on disk never names this file's types.
    monkeypatch.setattr("lutsmith.learn.lut.cpu.backend.update_tables", numba.njit(update_tables.py_func))
    rng = np.random.default_rng(0)
    X = rng.integers(64, size=(1024, 5), dtype=np.uint8)
    wanted = np.sin(X[:, 0] / 10) / 2 + X[:, 3] / 128
    examples = examples_of(X, np.arange(len(X)) % 2)
    examples = replace(examples, targets=examples.rows)
    candidates = CandidateBits(
        candidate_bits(examples_of(X, np.arange(len(X)) % 2), False, rng), Budget(9999, examples)
    )
    params = Hyperparameters(36, 0.3, sweeps=12, rows=(1024, 1024))
    trainer = Trainer(sampler_of(examples, loss=SquaredError(wanted)), candidates, params, rng)
    for sweep in range(12):
        trainer.sweep(sweep, lambda share, loss: None)
    bits, bank = trainer.ensemble.parts()
    fitted = trainer.scale * (bank.evaluate(bits.evaluate(X))[:, 0] + trainer.ensemble.bias)
    assert (fitted - wanted).std() < 0.25 * wanted.std()


def test_cross_entropys_deltas_are_the_change_in_each_rows_loss():
    rng, scale, voted = np.random.default_rng(0), 0.2, np.array([0, 3])
    scores, targets = rng.integers(20, size=(5, 64)).astype(np.float32), rng.integers(5, size=64, dtype=np.int32)
    is_high, weights, loss = rng.random(64) < 0.5, np.full(64, 1 / 64, np.float32), CrossEntropy()

    def losses(output):
        moved = scores + np.isin(np.arange(5), voted)[:, None] * (output - is_high.astype(np.float32))
        return loss.predict(moved, np.zeros(5), targets, scale, 0).losses

    probabilities = loss.predict(scores.copy(), np.zeros(5), targets, scale, 0).values
    state = ExpLogits(targets, probabilities, np.ones(64, np.float32), scale, np.exp(scale), np.exp(-scale))
    deltas, outputs = np.empty(64, np.int32), np.packbits(is_high, bitorder="little").view(np.uint32)
    numba.njit(lambda *given: base.find_deltas(*given))(state, weights, outputs, voted, 0, 64, deltas)
    assert deltas / base.UNIT * 64 == pytest.approx(losses(1) - losses(0), abs=1e-3)
