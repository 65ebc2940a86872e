"""Clean-ups. Each takes a network and returns one with exactly the same scores and no more tables."""

from dataclasses import replace

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.network import Network
from lutsmith.model.stages.bank import UNWIRED, Bank


def tidy(network: Network) -> Network:
    """Every clean-up, in an order in which each exposes work for the next."""
    if network.slides:  # its learner makes nothing to clean up
        return network
    for clean_up in (merge_equal_bits, fold_constant_bits, simplify_banks, fold_constant_tables, drop_unused_bits):
        network = clean_up(network)
    return network


def merge_equal_bits(network: Network) -> Network:
    """Wire every pin to the first of the bits that make the same test."""
    bits = network.bits
    tests = np.column_stack([bits.columns, bits.signs, bits.equals, bits.constants])
    _, first, group = np.unique(tests, axis=0, return_index=True, return_inverse=True)
    return network.with_tables(bits, _rewired(network, first[group.ravel()]))


def fold_constant_bits(network: Network) -> Network:
    """Unwire bits that are never set and, where a bank can, those that always are."""
    ranges = network.output_of(network.bits)
    always = np.append(ranges.lowest, False)
    banks = _rewired(network, np.where(ranges.highest, np.arange(len(ranges)), UNWIRED))
    return network.with_tables(network.bits, [bank.with_pins_set(always[bank.wires]) for bank in banks])


def simplify_banks(network: Network) -> Network:
    return network.with_tables(network.bits, [bank.simplified() for bank in network.banks])


def fold_constant_tables(network: Network) -> Network:
    """Move the votes of tables that always vote the same into the bias."""
    bias, banks = network.head.bias.astype(np.int64), []
    for bank in network.banks:
        constant, votes = bank.constant_votes()
        bias += votes[constant].sum(axis=0)
        if not constant.all():
            banks.append(bank.take(np.flatnonzero(~constant)))
    return network.with_tables(network.bits, banks, replace(network.head, bias=bias))


def drop_unused_bits(network: Network) -> Network:
    kept = network.wired_bits()
    places = np.searchsorted(kept, np.arange(len(network.bits)))
    return network.with_tables(network.bits.take(kept), _rewired(network, places))


def _rewired(network: Network, new_bit: Array) -> list[Bank]:
    lookup = np.append(new_bit, UNWIRED)
    return [replace(bank, wires=lookup[bank.wires]) for bank in network.banks]
