"""Which inputs a model reads."""

import numpy as np

from lutsmith.model import UNWIRED, Array, Network


def pins_by_input(network: Network) -> Array:
    """For each input, the number of table pins that depend on it."""
    wires = np.concatenate([np.empty(0, np.int32), *(bank.wires.ravel() for bank in network.banks)])
    pins = np.bincount(wires[wires != UNWIRED], minlength=len(network.bits))
    weights = pins[:, None] * (network.bits.signs != 0)
    return np.bincount(network.bits.columns.ravel(), weights.ravel(), len(network.inputs)).astype(np.int64)
