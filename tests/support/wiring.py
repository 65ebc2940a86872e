"""Small runs of learned wiring, on a chosen device. They live here so that the GPU's simulator can import them."""

import copy
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_digits

from lutsmith import LUTClassifier
from lutsmith.learn.augment.augmenter import Augmentation
from lutsmith.learn.base.calibration import fit_logit_scale, log_losses
from lutsmith.learn.losses.cross_entropy import CrossEntropy
from lutsmith.learn.lut.batches import Sampler
from lutsmith.learn.lut.budget import Budget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer


def examples_of(X, y, weights=None, groups=None):
    return LUTClassifier()._examples(X, y, weights, groups)


def backend_of(device):
    return LUTClassifier(device=device, n_jobs=1)._backend()


def sampler_of(examples, backend=None, loss=None):
    backend = backend or CpuBackend(1)
    return Sampler(backend, backend.augmenter(examples), loss or CrossEntropy())


def varied_rows(device):
    """Warped images and jittered rows."""
    from lutsmith.jit.cuda.device import download

    rng, results = np.random.default_rng(0), []
    images, table = rng.integers(256, size=(40, 4, 3, 2), dtype=np.uint8), rng.normal(size=(40, 3))
    table[:5, 0] = np.nan
    for X, how in ((images, Augmentation(shift=1, warp=1, flip=True)), (table, Augmentation(jitter=0.5, blend=0.5))):
        augmenter = backend_of(device).augmenter(examples_of(X, np.arange(40) % 2))
        codes, _ = augmenter.vary(np.arange(256) % 40, how, rng)
        results.append(codes if device == "cpu" else download(codes))
    return results


def swept_network(device):
    """Two half-trained tables, before and after a sweep that rewires them and one that only refits entries."""
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(256, 5), dtype=np.uint8)
    examples = examples_of(X, (X[:, 0] + X[:, 3] > X[:, 4] + 3) + 2 * (X[:, 1] + rng.integers(3, size=256) > X[:, 2]))
    candidates = CandidateBits(candidate_bits(examples, True, rng), Budget(1000, examples))
    trainer = Trainer(sampler_of(examples), candidates, Hyperparameters(2, 2.0, sweeps=12, rows=(256, 256)), rng)
    for sweep in range(3):
        trainer.sweep(sweep, lambda share, loss: None)
    trainer.ensemble.votes[:] = np.eye(4)[:2]
    before = copy.deepcopy(trainer.ensemble)
    trainer.sampler = sampler_of(examples, backend_of(device))
    for sweep in (3, 11):
        trainer.sweep(sweep, lambda share, loss: None)
    return before, trainer.ensemble, trainer.batch_loss


def digit_scores(device, tables, together=None):
    """Held-out accuracy and loss after a few sweeps. `together` is how many tables a GPU updates at once."""
    from lutsmith.learn.lut.cuda import backend as cuda_backend

    rng, (X, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    seen, held = examples_of(X // 3, y).split(0.5, rng)
    candidates = CandidateBits(candidate_bits(seen, False, rng), Budget(1 << 20, seen))
    trainer = Trainer(
        sampler_of(seen, backend_of(device)), candidates, Hyperparameters(tables, sweeps=4, rows=(768, 768)), rng
    )
    usual = cuda_backend.tables_together
    with patch.object(cuda_backend, "tables_together", lambda count: together or usual(count)):
        for sweep in (0, 1, 3):  # the last only refits entries
            trainer.sweep(sweep, lambda share, loss: None)
    logits = trainer.scale * held.scores(trainer.ensemble.network(seen))
    losses = log_losses(logits, held.targets, fit_logit_scale(logits, held.targets, held.weights))
    return np.mean(logits.argmax(axis=1) == held.targets), losses.mean()


def side_by_side(tables):
    """`digit_scores` on the GPU, and then those of a small network with far too many tables at once."""
    return digit_scores("cuda", tables), digit_scores("cuda", 256, together=128)
