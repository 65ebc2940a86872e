"""Small fits of filters, for tests that run them in another process."""

import numpy as np

from lutsmith import SoonClassifier, UleenClassifier
from lutsmith.learn.base.columns import fit_inputs
from lutsmith.learn.base.examples import Examples
from lutsmith.runtime.convert import to_codes


def examples_of(rows, targets):
    inputs, labels = fit_inputs(rows), tuple(range(targets.max() + 1))
    return Examples.of(inputs, labels, to_codes(inputs, rows), targets, np.ones(len(rows)), None)


def small_fits(device):
    """Models that between them use every part of the kernels."""
    rng = np.random.default_rng(0)
    images, table = rng.integers(0, 256, (18, 3, 4, 2), np.uint8), rng.normal(size=(18, 3))
    table[::4, 0] = np.nan
    few, many = np.arange(18) % 3, np.minimum(np.arange(18), 16)
    shared = {"bits": 2, "epochs": 2, "learning_rate": 0.3, "device": device}
    fits = [
        (SoonClassifier(tuple_size=[12, 16], entries=[4, 32], shift=1, batch_size=7, **shared), images, few),
        (UleenClassifier(tuple_size=4, entries=8, hashes=3, dropout=0.3, jitter=1, prune=0.5, **shared), table, few),
        (UleenClassifier(tuple_size=4, entries=4, relaxation="product", dropout=0.2, **shared), table, many),
    ]
    return [estimator.fit(rows, targets).model_ for estimator, rows, targets in fits]
