"""What a network means, in plain NumPy. Fast prediction, C and Verilog must equal this on every input."""

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.network import Network


def interpret(network: Network, codes: Array) -> Array:
    """Scores, `[rows, classes]`, for codes `[rows, inputs]`."""
    latest, scores = {"integers": codes}, np.tile(network.head.bias, (len(codes), 1))
    for stage in network.stages:
        latest[stage.gives] = stage.evaluate(latest[stage.takes])
        scores += latest.pop("votes", 0)
    return scores
