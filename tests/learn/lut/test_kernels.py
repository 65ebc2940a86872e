"""The kernels of learned wiring against plain NumPy and SciPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import map_coordinates
from scipy.special import log_softmax

from lutsmith.jit.compile import read_only
from lutsmith.learn.augment.augmenter import Augmentation, Augmenter
from lutsmith.learn.augment.warps import warp_images
from lutsmith.learn.lut.budget import Budget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer
from lutsmith.model.interpreter import interpret
from lutsmith.runtime.model import Model

from support.models import model_of
from support.wiring import examples_of, sampler_of


def trainer_on(X, y, tables, sweeps, device=None):
    examples, rng = examples_of(X, y), np.random.default_rng(0)
    candidates = CandidateBits(candidate_bits(examples, False, rng), Budget(10_000, examples))
    params = Hyperparameters(tables, 1.0, differences=False, sweeps=sweeps, rows=(len(y), len(y)))
    return Trainer(sampler_of(examples, device), candidates, params, rng), examples


def test_one_table_finds_the_columns_that_matter_among_thousands():
    X = np.random.default_rng(0).integers(2, size=(2048, 3000), dtype=np.uint8)
    y = X[:, 17] & X[:, 1234] | X[:, 2900] & ~X[:, 800] & 1
    trainer, examples = trainer_on(X, y, 1, 16)
    for sweep in range(16):
        trainer.sweep(sweep, lambda share, loss: None)
    model = Model(trainer.ensemble.network(examples))
    assert {17, 800, 1234, 2900} <= set(model.bits.columns.ravel())
    assert abs(np.corrcoef(model.scores(X)[:, 1], y)[0, 1]) == pytest.approx(1)


def test_the_exp_logits_that_updates_keep_up_are_those_of_the_network():
    class Watched(CpuBackend):
        def update_tables(self, batch, *rest):
            self.batch = batch
            return super().update_tables(batch, *rest)

        def add_bits(self, codes, rows, tests, batch, start):
            self.rows = rows
            super().add_bits(codes, rows, tests, batch, start)

    rng, device = np.random.default_rng(0), Watched(1)
    X = rng.integers(50, size=(1024, 6), dtype=np.uint8)
    trainer, _ = trainer_on(X, X[:, 0] // 25 + 2 * (X[:, 1] // 13), 20, 8, device)
    for sweep in range(3):
        trainer.sweep(sweep, lambda share, loss: None)
    bits, bank = trainer.ensemble.parts()
    pins = np.pad(bits.evaluate(X[device.rows]), ((0, 0), (0, 1)))[:, bank.wires]
    outputs = bank.entries[np.arange(20), pins @ (1 << np.arange(6))]
    expected = log_softmax(trainer.scale * (outputs @ bank.votes + trainer.ensemble.bias), axis=1)
    assert bank.votes.sum() > 20
    assert pytest.approx(expected, abs=1e-4) == np.log(device.batch.loss.values[:, :1024] / device.batch.loss.sums).T


def test_turning_votes_over_changes_no_winner():
    rng = np.random.default_rng(0)
    X = rng.integers(50, size=(512, 6), dtype=np.uint8)
    for classes in (2, 3, 6):
        trainer, examples = trainer_on(X, X[:, :classes].argmax(axis=1), 12, 4)
        for sweep in range(4):
            trainer.sweep(sweep, lambda share, loss: None)
        ensemble, model = trainer.ensemble, Model(trainer.ensemble.network(examples))
        bits, bank = ensemble.parts()
        plain = model_of(model.inputs, bits, (bank,), ensemble.bias.astype(int), model.labels)
        assert (np.ptp(interpret(plain.network, X) - interpret(model.network, X), axis=1) == 0).all()
        assert (2 * model.banks[0].votes.sum(axis=1) <= classes).all()


@pytest.mark.parametrize(("shape", "kind"), list(itertools.product([(5, 4, 1), (9, 12, 3)], [np.uint8, np.int16])))
def test_warps_interpolate_as_scipy_does(shape, kind):
    rng = np.random.default_rng(0)
    images = rng.integers(0 if kind == np.uint8 else -127, 128, (256, *shape)).astype(kind)
    linear, move = np.array([[0.9, 0.2], [-0.1, 1.1]]), np.array([-0.7, 0.4])
    corners = np.stack(np.meshgrid([0, shape[0] - 1], [0, shape[1] - 1], indexing="ij"), axis=-1)
    warped = np.empty((256, np.prod(shape)), kind)
    meshes = (corners @ linear.T + move)[None]
    warp_images(read_only(images.reshape(256, -1)), np.arange(256)[::-1].copy(), shape, meshes, 1.0, warped)
    places = np.rint(16 * (np.moveaxis(np.indices(shape[:2]), 0, -1) @ linear.T + move)) / 16
    for index, channel in ((0, 0), (255, -1)):
        source = images[255 - index, ..., channel].astype(float)
        expected = map_coordinates(source, np.moveaxis(places, -1, 0), order=1, mode="nearest")
        assert np.abs(warped[index].reshape(shape)[..., channel] - expected).max() <= 0.5


def test_jitter_leaves_categories_and_blanks_alone_and_sees_only_its_own_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(list("abc"), 600), "level": rng.normal(size=600)})
    frame.loc[::5, "level"] = np.nan
    frame.loc[300:, "level"] += 1000
    examples = examples_of(frame, np.arange(600) % 2)
    seen = examples.take(examples.rows < 300)
    chosen, (_, blank) = np.arange(256), examples.inputs.blank
    varied, _ = Augmenter(seen).vary(chosen, Augmentation(jitter=1, blend=1), rng)
    original = seen.codes[seen.rows[chosen]]
    assert np.array_equal(varied[:, 0], original[:, 0])
    assert np.array_equal(varied[:, 1] == blank, original[:, 1] == blank)
    assert (varied[:, 1] != original[:, 1]).mean() > 0.5
    assert varied[varied[:, 1] != blank, 1].max() < examples.codes[300:, 1].min() / 2
