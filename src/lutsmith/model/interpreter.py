"""What a model means, in plain NumPy. Fast prediction, C and Verilog must equal this on every input."""

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED, Bank, FilterBank, LutBank, MintermBank
from lutsmith.model.bits import Bits
from lutsmith.model.core import Model


def interpret(model: Model, codes: Array) -> Array:
    """Class scores, `[rows, classes]`, for codes `[rows, inputs]`."""
    bits = evaluate_bits(model.bits, codes)
    scores = np.tile(model.bias, (len(codes), 1))
    for bank in model.banks:
        for table, wires in enumerate(bank.wires):
            pins = [bits[:, wire] if wire != UNWIRED else np.zeros(len(codes), bool) for wire in wires]
            scores += _votes(bank, table, np.stack(pins, axis=1))
    return scores


def evaluate_bits(bits: Bits, codes: Array) -> Array:
    """Booleans, `[rows, bits]`."""
    sums = (codes[:, bits.columns].astype(np.int64) * bits.signs).sum(axis=2)
    return np.where(bits.equals, sums == bits.constants, sums >= bits.constants)


def _votes(bank: Bank, table: int, pins: Array) -> Array:
    tuples = (pins.astype(np.uint64) << np.arange(pins.shape[1], dtype=np.uint64)).sum(axis=1)
    match bank:
        case LutBank():
            return bank.entries[table, tuples, None] * bank.votes[table]
        case FilterBank():
            addresses = np.bitwise_xor.reduce(pins[:, None, :] * bank.hashes, axis=2)
            reads = bank.entries[table, addresses]
            return reads.sum(axis=1) if bank.combine == "sum" else reads.all(axis=1)
        case MintermBank():
            listed = slice(bank.starts[table], bank.starts[table + 1])
            rows, matches = np.nonzero(tuples[:, None] == bank.minterms[listed])
            votes = np.zeros((len(tuples), bank.classes), np.int32)
            votes[rows] = np.where(bank.entries[listed][matches], 1, -1 if bank.signed else 0)
            return votes
