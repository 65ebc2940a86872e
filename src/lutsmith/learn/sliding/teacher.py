"""Ridge regression from every candidate table to the classes, in its dual form, as MiniRocket has it."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from lutsmith.learn.base.calibration import fit_logit_scale
from lutsmith.learn.sliding.features import gram
from lutsmith.model import Array

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
SCORE_UNIT = 100.0  # a row's own class has this target, and the others 0
_INTERCEPT = 10.0  # a constant in every product of two rows, which leaves the intercept almost unpenalised


class Rows(NamedTuple):
    samples: Array
    targets: Array
    weights: Array
    groups: Array


class Validation(NamedTuple):
    """How the teacher did on rows whose group it had not seen."""

    penalty: float
    calibration: float
    losses: Array
    right: Array


def one_hot(targets: Array, classes: int) -> Array:
    return SCORE_UNIT * (targets[:, None] == np.arange(classes)).astype(np.float32)


def _kernel(features: Array, roots: Array, threads: int) -> Array:
    products = gram(features, threads)
    products += _INTERCEPT
    products *= roots
    products *= roots[:, None]
    return products


def fit_teacher(features: Array, rows: Rows, classes: int, penalty: float, threads: int) -> tuple[Array, Array]:
    """Weights, `[tables, classes]`, and intercepts."""
    roots = np.sqrt(rows.weights, dtype=np.float32)
    kernel = _kernel(features, roots, threads)
    # The floor is about what single precision can resolve.
    kernel[np.diag_indices_from(kernel)] += penalty + 1e-7 * kernel.trace() ** 0.5 * _INTERCEPT
    factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    duals = roots[:, None] * linalg.cho_solve(factor, roots[:, None] * one_hot(rows.targets, classes))
    return features @ duals, _INTERCEPT * duals.sum(axis=0)


def validate(
    features: Array, rows: Rows, classes: int, scored: int, penalties: tuple[float, ...], threads: int
) -> Validation:
    """At the best of the penalties, on the first `scored` rows. Each group is left out in turn, in closed form."""
    roots, wanted = np.sqrt(rows.weights, dtype=np.float32), one_hot(rows.targets, classes)
    values, vectors = linalg.eigh(_kernel(features, roots, threads), driver="evd", check_finite=False)
    projected = vectors.T @ (roots[:, None] * wanted)
    order, sizes = np.argsort(rows.groups, kind="stable"), np.unique(rows.groups, return_counts=True)[1]
    by_size = [order[np.repeat(sizes, sizes) == size].reshape(-1, size) for size in np.unique(sizes)]
    targets, weights, results = rows.targets[:scored], rows.weights[:scored], []
    for penalty in penalties:
        inverses = 1 / (np.maximum(values, 0) + np.float32(penalty))
        errors = vectors @ (inverses[:, None] * projected)
        for members in by_size:
            block = vectors[members]
            errors[members] = np.linalg.solve(block * inverses @ block.swapaxes(1, 2), errors[members])
        scores = (wanted - errors / roots[:, None])[:scored]
        scale = fit_logit_scale(scores, targets, weights)
        losses = ((scores - wanted[:scored]) ** 2).sum(axis=1)
        results.append(Validation(penalty, scale, losses * weights / weights.mean(), scores.argmax(axis=1) == targets))
    return min(results, key=lambda result: result.losses.mean())
