"""Choosing the few tables whose votes best give the teacher's scores, for their cost.

It is forward selection by orthogonal least squares. A pass over all candidates is slow, so each pass makes a short
list, and several tables are chosen from that.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from lutsmith.learn.sliding.budget import Account
from lutsmith.learn.sliding.features import product
from lutsmith.model import Array

_SHORT_LIST, _MOST_A_PASS = 384, 48
_PENALTY = 0.01  # of a typical candidate's sum of squares, which keeps votes small enough to round


class Selection(NamedTuple):
    """The best weights for the first `n` tables solve `factor[:n, :n].T @ weights = projections[:n]`."""

    tables: Array  # in the order of their choice
    factor: Array  # lower triangular
    projections: Array  # [tables, classes]


def select(features: Array, scores: Array, account: Account, least_gain: float, threads: int) -> Selection:
    """`features[candidates, rows]` and `scores[rows, classes]` are centred.

    It stops when the account is spent, or no table explains `least_gain` of the scores' variance.
    """
    norms = np.einsum("ij,ij->i", features, features).astype(np.float64)
    penalty = _PENALTY * norms.mean() + 1e-12
    norms += penalty
    correlations, least = product(features, scores, threads).astype(np.float64), least_gain * (scores**2).sum()
    factor = np.zeros((len(features), min(account.most_tables, len(features))), np.float32)
    chosen: list[int] = []
    projections = []
    while len(chosen) < factor.shape[1]:
        everything = np.arange(len(features))
        merits = _merits(correlations, norms, account.prices(everything), least * bool(chosen))
        short = np.argsort(-merits, kind="stable")[:_SHORT_LIST]
        own, known = features[short], factor[short, : len(chosen)]
        products = (own @ own.T - known @ known.T).astype(np.float64) + penalty * np.eye(len(short))
        most = min(_MOST_A_PASS, 8 + len(chosen) // 2, factor.shape[1] - len(chosen))
        picks, lower = _pick(products, correlations[short], short, account, least, most, bool(chosen))
        if not picks:
            break
        new = short[picks]
        columns = product(features, own[picks].T, threads) - product(factor[:, : len(chosen)], known[picks].T, threads)
        columns[new, np.arange(len(new))] += penalty
        columns = solve_triangular(lower, columns.T, lower=True).T
        projections.append(solve_triangular(lower, correlations[new], lower=True))
        factor[:, len(chosen) : len(chosen) + len(new)] = columns
        correlations -= columns @ projections[-1]
        norms = np.maximum(norms - (columns**2).sum(axis=1), penalty)
        chosen += new.tolist()
    lower = np.tril(factor[chosen, : len(chosen)]).astype(np.float64)
    return Selection(np.array(chosen), lower, np.concatenate(projections))


def _merits(correlations: Array, norms: Array, prices: Array, least: float) -> Array:
    """Gain for its price, or -1 for a table that is not to be had."""
    gains = np.einsum("ij,ij->i", correlations, correlations) / norms
    return np.where(np.isfinite(prices) & (gains >= least) & (gains > 0 if least else True), gains / prices, -1)


def _pick(
    products: Array, correlations: Array, short: Array, account: Account, least: float, most: int, started: bool
) -> tuple[list[int], Array]:
    """Places in the short list, and the Cholesky factor of their products."""
    norms, columns, picks = products.diagonal().copy(), np.zeros((len(short), most)), list[int]()
    floor = 1e-6 * np.abs(norms).max()
    for step in range(most):
        merits = _merits(correlations, np.maximum(norms, floor), account.prices(short), least * (started or step > 0))
        if merits[best := int(merits.argmax())] < 0 or norms[best] < floor:
            break
        column = columns[:, step] = (products[best] - columns @ columns[best]) / np.sqrt(norms[best])
        correlations = correlations - np.outer(column, correlations[best] / column[best])
        norms -= column**2
        account.buy(short[best])
        picks.append(best)
    return picks, columns[picks, : len(picks)]
