"""Training through a spectrum: learn more tables than fit, drop the weakest, and round what is left."""

import math
from dataclasses import replace
from itertools import chain

import numpy as np

from lutsmith.jit.threads import awake
from lutsmith.learn.augment.spectra import Augmenter
from lutsmith.learn.base.calibration import fit_logit_scale
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.sliding.candidates import bits_read, rewired
from lutsmith.learn.sliding.features import gram, product
from lutsmith.learn.sliding.selection import Selection
from lutsmith.learn.sliding.votes import rounded_votes
from lutsmith.learn.spectral.budget import SpectralBudget
from lutsmith.learn.spectral.descent import PIECES, Descent
from lutsmith.model import Array, Network
from lutsmith.model.stages.sliding_tables import LOG_BITS
from lutsmith.splits.folds import held_rows

_BATCH, _SURVEY_ROWS, _ROUNDING_ROWS = 128, 1024, 4096
_WARMING_STEPS, _PRUNING_STEPS = 30, 25
_HELD_SHARE, _EARLY_SHARE, _CALIBRATIONS = 0.15, 0.45, (0.3, 2.0)
_DOUBTFUL_SHARE, _LEAD_SHARE, _LEADS = 0.05, 0.7, (1.0, 2.0)
_SURPLUS = 3.5  # of tables, at the start
_PRUNING, _SOFT_SHARE = (0.05, 0.5), 0.9  # as shares of the steps
_STEEPNESS = (1.0, 8.0)


def train_spectral(
    examples: Examples,
    augmenter: Augmenter,
    budget: SpectralBudget,
    size: tuple[int, int],
    steps: int,
    rng: np.random.Generator,
    threads: int,
    progress: Progress,
) -> tuple[Network, float]:
    """`size` is in projections and tables. Also gives the factor on its logits that makes probabilities of them.

    Varied rows are harder than real ones, so that factor is fitted to some groups which join the training late.
    """
    (bits, tables), is_held = size, held_rows(examples.targets, examples.groups, _HELD_SHARE, rng)
    early, held = int(_EARLY_SHARE * steps), np.flatnonzero(is_held)[:_ROUNDING_ROWS]
    survey = next(augmenter.batches(_SURVEY_ROWS, 1, rng)).rows()
    descent = Descent(survey, budget.taps, bits, math.ceil(_SURPLUS * tables), len(budget.labels), rng)
    batches = chain(
        augmenter.batches(_BATCH, early, rng, np.flatnonzero(~is_held)), augmenter.batches(_BATCH, steps - early, rng)
    )
    progress.stage("training", steps)
    losses, calibration, lead = [], 1.0, _LEADS[0]
    with awake(min(threads, PIECES)) as for_each:
        for step, batch in enumerate(batches):
            done = step / steps
            if step == early and len(held):
                logits = product(descent.log_counts(augmenter.unvaried(held)).T, descent.votes, threads) + descent.bias
                calibration = fit_logit_scale(logits, examples.targets[held], examples.weights[held])
                lead = _lead(logits, examples.targets[held])
            if step == int(_SOFT_SHARE * steps):
                descent.freeze()
            wanted = round(tables * _SURPLUS ** np.interp(done, _PRUNING, (1, 0)))
            if wanted < len(descent.votes) and (step % _PRUNING_STEPS == 0 or wanted == tables):
                descent.keep_strongest(wanted)
            rate = min(1, (step + 1) / _WARMING_STEPS, 2 * (1 - done))
            losses.append(
                descent.step(batch, rate, _STEEPNESS[0] * (_STEEPNESS[1] / _STEEPNESS[0]) ** done**2, for_each)
            )
            progress.advance(loss=sum(losses[-20:]) / len(losses[-20:]))
    network = _rounded(descent, next(augmenter.batches(_ROUNDING_ROWS, 1, rng)).rows(), lead, budget, threads)
    curve = tuple(float(part.mean()) for part in np.array_split(losses, min(steps, 50)))
    calibration = round(float(np.clip(calibration, *_CALIBRATIONS)), 2)
    return replace(network, training=replace(network.training, losses=curve)), calibration


def _lead(logits: Array, targets: Array) -> float:
    """One that nearly all right answers have. Where words are easy to tell, noise must be more like one to count."""
    leads = np.diff(np.sort(logits)[:, -2:]).ravel()[logits.argmax(axis=1) == targets]
    return float(np.clip(_LEAD_SHARE * np.quantile(leads, _DOUBTFUL_SHARE), *_LEADS)) if len(leads) else _LEADS[0]


def _rounded(descent: Descent, rows: Array, lead: float, budget: SpectralBudget, threads: int) -> Network:
    """Whole votes that give nearly the same scores on these rows. Tables go, weakest first, until the budget holds."""
    descent.keep_strongest(len(descent.votes))
    tables, votes, logs = descent.tables, descent.votes, descent.log_counts(rows)
    means = logs.mean(axis=1)
    products = gram((logs - means[:, None]).T, threads).astype(np.float64)
    factor = np.linalg.cholesky(products + 0.01 * (1 + products.diagonal().mean()) * np.eye(len(votes)))
    selection, centre = Selection(np.arange(len(votes)), factor, factor.T @ votes), descent.bias + means @ votes

    def with_tables(count: int) -> Network:
        whole, shifts, unit = rounded_votes(selection, count, np.full(count, 2.0**-LOG_BITS))
        chosen = replace(tables.take(np.arange(count)), votes=whole, shifts=shifts)
        bias = np.rint(centre / unit - 2**LOG_BITS * means[:count].astype(np.float64) @ chosen.weights)
        kept = bits_read(chosen)
        chosen = rewired(chosen, kept, np.arange(len(kept)))
        return budget.network(descent.projections().take(kept), chosen, bias.astype(np.int64), unit, lead)

    return budget.cut_to_fit(with_tables, len(votes))
