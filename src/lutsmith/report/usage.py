"""Which inputs a model reads."""

import numpy as np

from lutsmith.lower.mcu.flash import sample_inputs
from lutsmith.model import UNWIRED, Array, Inputs, Network


def named_inputs(network: Network) -> Inputs:
    """What `pins_by_input` counts for."""
    return (network.slides and sample_inputs(network)) or network.inputs


def pins_by_input(network: Network) -> Array:
    """For each input, the number of table pins that depend on it. For sliding tables the inputs are the channels."""
    if network.spectrum:
        spectrum, projections, tables = network.spectral
        reads = projections.weights.reshape(len(projections), -1, spectrum.channels, spectrum.bands).any(axis=(1, 3))
        return reads[tables.wires[tables.is_wired]].sum(axis=0)
    if network.slides:
        bits, tables = network.sliding
        sums = bits.sums[tables.wires[tables.is_wired]]
        others = bits.subtrahends[sums][bits.subtrahends[sums] != bits.sources[sums]]
        return np.bincount(np.append(bits.sources[sums], others), minlength=bits.channels)
    wires = np.concatenate([np.empty(0, np.int32), *(bank.wires.ravel() for bank in network.banks)])
    pins = np.bincount(wires[wires != UNWIRED], minlength=len(network.bits))
    weights = pins[:, None] * (network.bits.signs != 0)
    return np.bincount(network.bits.columns.ravel(), weights.ravel(), len(network.inputs)).astype(np.int64)
