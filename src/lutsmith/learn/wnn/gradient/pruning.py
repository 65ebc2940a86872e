"""ULEEN's pruning: drop the tables that say least, and fit a bias to make up for them."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.gradient.trainer import FilterTrainer
from lutsmith.model import Array

_MOST_ROWS = 20_000
_MOST_SCORES = 1 << 22
_BIAS_PENALTY = 1e-4  # on squared logits, so that classes that are already apart get a finite bias


def prune(
    trainer: FilterTrainer, kept: Sequence[int], examples: Examples, rng: np.random.Generator, threads: int
) -> FilterTrainer:
    """A trainer for the `kept` most useful tables of each bank. A table is as useful as it is to its best class."""
    sample = examples.take(examples.draw(min(len(examples), _MOST_ROWS, _MOST_SCORES // examples.classes), rng))
    utilities = trainer.by_bank(trainer.contrasts(sample, threads).max(axis=1))
    chosen = [
        np.sort(np.argsort(-utility, kind="stable")[:count]) for utility, count in zip(utilities, kept, strict=True)
    ]
    banks = tuple(bank.take(tables) for bank, tables in zip(trainer.banks(), chosen, strict=True))
    unbiased, scale = (
        examples.network(trainer.bits, banks, np.zeros(examples.classes, int)),
        trainer.objective.logit_scale,
    )
    offsets = fit_offsets(scale * sample.scores(unbiased, threads), sample.targets)
    latents = [some[tables] for some, tables in zip(trainer.by_bank(trainer.latents), chosen, strict=True)]
    bias = np.rint(offsets / scale).astype(np.int64)
    return trainer.rewired([bank.wires for bank in banks], np.concatenate(latents), bias)


def fit_offsets(logits: Array, targets: Array) -> Array:
    """What to add to each class's logit for the least cross-entropy. The smallest offset is 0."""
    shares = np.bincount(targets, minlength=logits.shape[1]) / len(targets)

    def loss(offsets: Array) -> tuple[float, Array]:
        logs = log_softmax(logits + offsets, axis=1)
        value = -logs[np.arange(len(targets)), targets].mean() + _BIAS_PENALTY * (offsets**2).sum()
        return value, np.exp(logs).mean(axis=0) - shares + 2 * _BIAS_PENALTY * offsets

    offsets = minimize(loss, np.zeros(len(shares)), jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    return offsets - offsets.min()
