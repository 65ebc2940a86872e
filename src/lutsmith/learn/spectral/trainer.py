"""Training through a spectrum: learn more tables than fit, drop the weakest, and round what is left."""

import math
from dataclasses import replace

import numpy as np

from lutsmith.learn.augment.spectra import Augmenter
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.sliding.candidates import bits_read, rewired
from lutsmith.learn.sliding.features import gram
from lutsmith.learn.sliding.selection import Selection
from lutsmith.learn.sliding.votes import rounded_votes
from lutsmith.learn.spectral.budget import SpectralBudget
from lutsmith.learn.spectral.descent import Descent
from lutsmith.model import Array, Network
from lutsmith.model.stages.sliding_tables import LOG_BITS
from lutsmith.runtime.lowerings import counting

_BATCH, _SURVEY_ROWS, _ROUNDING_ROWS = 128, 1024, 4096
_WARMING_STEPS, _PRUNING_STEPS = 30, 25
_SURPLUS = 1.5  # of tables, at the start
_PRUNING, _SOFT_SHARE = (0.1, 0.6), 0.9  # as shares of the steps
_STEEPNESS = (1.5, 8.0)


def train_spectral(
    augmenter: Augmenter,
    budget: SpectralBudget,
    size: tuple[int, int],
    steps: int,
    calibration: float,
    rng: np.random.Generator,
    threads: int,
    progress: Progress,
) -> Network:
    """`size` is in projections and tables."""
    bits, tables = size
    survey = next(augmenter.batches(_SURVEY_ROWS, 1, rng)).rows()
    descent = Descent(survey, budget.taps, bits, math.ceil(_SURPLUS * tables), len(budget.labels), rng, threads)
    progress.stage("training", steps)
    losses = []
    for step, batch in enumerate(augmenter.batches(_BATCH, steps, rng)):
        done = step / steps
        if step == int(_SOFT_SHARE * steps):
            descent.round_projections()
        wanted = round(tables * _SURPLUS ** np.interp(done, _PRUNING, (1, 0)))
        if wanted < len(descent.votes) and (step % _PRUNING_STEPS == 0 or wanted == tables):
            descent.keep(np.argsort(-descent.importances, kind="stable")[:wanted])
        rate = min(1, (step + 1) / _WARMING_STEPS, 2 * (1 - done))
        losses.append(descent.step(batch, rate, _STEEPNESS[0] * (_STEEPNESS[1] / _STEEPNESS[0]) ** done**2))
        progress.advance(loss=float(np.mean(losses[-20:])))
    rows = next(augmenter.batches(_ROUNDING_ROWS, 1, rng)).rows()
    network = _rounded(descent, rows, calibration, budget, threads)
    curve = tuple(float(part.mean()) for part in np.array_split(losses, min(steps, 50)))
    return replace(network, training=replace(network.training, losses=curve))


def _rounded(descent: Descent, rows: Array, calibration: float, budget: SpectralBudget, threads: int) -> Network:
    """Whole votes that give nearly the same scores on these rows. Tables go, weakest first, until the budget holds."""
    projections = descent.projections
    assert projections is not None
    order = np.argsort(-descent.importances, kind="stable")
    tables, votes = descent.tables.take(order), descent.votes[order] / 2**LOG_BITS
    logs = counting(projections)(rows.reshape(len(rows), -1), np.arange(len(rows)), tables.packed_pins(), tables.spans)
    means = logs.mean(axis=1)
    products = gram((logs - means[:, None]).T.astype(np.float32), threads).astype(np.float64)
    factor = np.linalg.cholesky(products + (1 + 0.01 * products.diagonal().mean()) * np.eye(len(order)))
    selection, centre = Selection(order, factor, factor.T @ votes), descent.bias + means @ votes

    def with_tables(count: int) -> Network:
        whole, shifts, unit = rounded_votes(selection, count, np.ones(count))
        chosen = replace(tables.take(np.arange(count)), votes=whole, shifts=shifts)
        bias, kept = np.rint(centre / unit - means[:count] @ chosen.weights).astype(np.int64), bits_read(chosen)
        chosen = rewired(chosen, kept, np.arange(len(kept)))
        return budget.network(projections.take(kept), chosen, bias, float(f"{calibration * unit:.3g}"))

    return budget.cut_to_fit(with_tables, len(order))
