"""Which inputs a model reads."""

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED
from lutsmith.model.core import Model


def pins_by_input(model: Model) -> Array:
    """For each input, the number of table pins that depend on it."""
    wires = np.concatenate([np.empty(0, np.int32), *(bank.wires.ravel() for bank in model.banks)])
    pins = np.bincount(wires[wires != UNWIRED], minlength=len(model.bits))
    weights = pins[:, None] * (model.bits.signs != 0)
    return np.bincount(model.bits.columns.ravel(), weights.ravel(), len(model.inputs)).astype(np.int64)
