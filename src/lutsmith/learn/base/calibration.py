"""Turning integer scores into honest probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from lutsmith.model import Array

_MOST_CELLS = 1 << 18


def log_losses(scores: Array, targets: Array, scale: float) -> Array:
    return -log_softmax(scale * scores, axis=1)[np.arange(len(targets)), targets]


def fit_logit_scale(scores: Array, targets: Array, weights: Array) -> float:
    """The scale at which softmax(scale * scores) best predicts `targets`, which the model should not have learned.

    As in Platt's method, n rows cannot justify more certainty than about n to 1, even if all are right.
    """
    some = slice(None, None, -(-scores.size // _MOST_CELLS))
    scores, targets, weights = scores[some].astype(np.float64), targets[some], weights[some]
    rivals = np.where(np.arange(scores.shape[1]) == targets[:, None], -np.inf, scores).argmax(axis=1)
    smoothing = 1 / (len(targets) + 2)

    def loss(log_scale: float) -> float:
        logs = log_softmax(np.exp(log_scale) * scores, axis=1)
        rows = np.arange(len(targets))
        return float(
            -np.average((1 - smoothing) * logs[rows, targets] + smoothing * logs[rows, rivals], weights=weights)
        )

    return float(f"{np.exp(minimize_scalar(loss, bounds=(-12, 3), options={'xatol': 0.01}).x):.3g}")
