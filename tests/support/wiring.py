"""Small runs of learned wiring, on a chosen device. They live here so that the GPU's simulator can import them."""

import copy
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_digits

from lutsmith import LUTClassifier
from lutsmith.learn.calibration import fit_logit_scale, log_losses
from lutsmith.learn.wiring.augment import Augmentation, Augmenter
from lutsmith.learn.wiring.budget import Budget
from lutsmith.learn.wiring.candidates import candidate_bits
from lutsmith.learn.wiring.on_cpu import OnCpu
from lutsmith.learn.wiring.trainer import Catalogue, Recipe, Trainer


def examples_of(X, y, weights=None, groups=None):
    return LUTClassifier()._examples(X, y, weights, groups)


def varied_rows(device):
    """Warped images and jittered rows."""
    from lutsmith.kernels.cuda import card

    rng, results = np.random.default_rng(0), []
    images, table = rng.integers(256, size=(40, 4, 3, 2), dtype=np.uint8), rng.normal(size=(40, 3))
    table[:5, 0] = np.nan
    for X, how in ((images, Augmentation(shift=1, warp=1, flip=True)), (table, Augmentation(jitter=0.5, blend=0.5))):
        augmenter = Augmenter(examples_of(X, np.arange(40) % 2), LUTClassifier(device=device)._device())
        codes, _ = augmenter.vary(np.arange(256) % 40, how, rng)
        results.append(codes if device == "cpu" else card.download(codes))
    return results


def swept_network(device):
    """Two half-trained tables, before and after a sweep that rewires them and one that only refits entries."""
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(256, 5), dtype=np.uint8)
    examples = examples_of(X, (X[:, 0] + X[:, 3] > X[:, 4] + 3) + 2 * (X[:, 1] + rng.integers(3, size=256) > X[:, 2]))
    catalogue = Catalogue(candidate_bits(examples, True, rng), Budget(1000, examples))
    trainer = Trainer(Augmenter(examples, OnCpu(1)), catalogue, Recipe(2, 2.0, sweeps=12, rows=(256, 256)), rng)
    for sweep in range(3):
        trainer.sweep(sweep, lambda share, loss: None)
    trainer.network.votes[:] = np.eye(4)[:2]
    before = copy.deepcopy(trainer.network)
    trainer.augmenter = Augmenter(examples, LUTClassifier(device=device)._device())
    for sweep in (3, 11):
        trainer.sweep(sweep, lambda share, loss: None)
    return before, trainer.network, trainer.difficulty


def digit_scores(device, tables, together=None):
    """Held-out accuracy and loss after a few sweeps. `together` overrides how many tables a card refits at once."""
    from lutsmith.learn.wiring import on_card

    rng, (X, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    seen, held = examples_of(X // 3, y).split(0.5, rng)
    catalogue = Catalogue(candidate_bits(seen, False, rng), Budget(1 << 20, seen))
    augmenter = Augmenter(seen, LUTClassifier(device=device, n_jobs=1)._device())
    trainer = Trainer(augmenter, catalogue, Recipe(tables, sweeps=4, rows=(768, 768)), rng)
    usual = on_card.tables_together
    with patch.object(on_card, "tables_together", lambda count: together or usual(count)):
        for sweep in (0, 1, 3):  # the last only refits entries
            trainer.sweep(sweep, lambda share, loss: None)
    logits = trainer.scale * trainer.network.model(seen).compiled.scores(held.codes, 1, held.rows)
    losses = log_losses(logits, held.targets, fit_logit_scale(logits, held.targets, held.weights))
    return held.accuracy(logits.argmax(axis=1)), losses.mean()


def side_by_side(tables):
    """`digit_scores` on the card, and then those of a small network with far too many tables at once."""
    return digit_scores("cuda", tables), digit_scores("cuda", 256, together=128)
