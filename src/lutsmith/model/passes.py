"""Clean-ups. Each takes a model and returns one with exactly the same scores and no more tables."""

from dataclasses import replace

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED, Bank, FilterBank, LutBank, MintermBank
from lutsmith.model.core import Model
from lutsmith.model.sizes import table_bits


def tidy(model: Model) -> Model:
    """Every clean-up, in an order in which each exposes work for the next."""
    for clean_up in (
        merge_equal_bits,
        fold_constant_bits,
        drop_unused_pins,
        merge_equal_tables,
        fold_constant_tables,
        drop_unused_bits,
    ):
        model = clean_up(model)
    return model


def merge_equal_bits(model: Model) -> Model:
    """Wire every pin to the first of the bits that make the same test."""
    bits = model.bits
    tests = np.column_stack([bits.columns, bits.signs, bits.equals, bits.constants])
    _, first, group = np.unique(tests, axis=0, return_index=True, return_inverse=True)
    return replace(model, banks=_rewired(model, first[group.ravel()]))


def fold_constant_bits(model: Model) -> Model:
    """Unwire bits that are never set and, in directly addressed tables, those that always are."""
    bits = model.bits
    least, most = bits.sum_range(model.inputs)
    always = np.append(~bits.equals & (bits.constants <= least), False)
    banks = list(_rewired(model, np.where(bits.constants > most, UNWIRED, np.arange(len(bits)))))
    for index, bank in enumerate(banks):
        if isinstance(bank, LutBank):
            high = always[bank.wires]
            addresses = np.arange(bank.entries.shape[1]) | _pin_mask(high)[:, None]
            entries = np.take_along_axis(bank.entries, addresses, axis=1)
            banks[index] = replace(bank, wires=np.where(high, UNWIRED, bank.wires), entries=entries)
    return replace(model, banks=tuple(banks))


def drop_unused_pins(model: Model) -> Model:
    """Give each directly addressed table only the distinct bits that it depends on, in rising order."""
    banks = (_with_needed_pins(bank) if isinstance(bank, LutBank) else bank for bank in model.banks)
    return replace(model, banks=tuple(banks))


def merge_equal_tables(model: Model) -> Model:
    """Add up the votes of identical directly addressed tables, where that makes their bank smaller."""
    return replace(model, banks=tuple(_merged(bank) if isinstance(bank, LutBank) else bank for bank in model.banks))


def fold_constant_tables(model: Model) -> Model:
    """Move the votes of tables that always vote the same into the bias."""
    bias = model.bias.astype(np.int64)
    banks = []
    for bank in model.banks:
        if isinstance(bank, MintermBank) and not bank.signed:
            bank = bank.keep_minterms(np.asarray(bank.entries.any(axis=1)))
        constant, votes = _constant_votes(bank)
        bias += votes[constant].sum(axis=0)
        if not constant.all():
            banks.append(bank.take(np.flatnonzero(~constant)))
    return replace(model, banks=tuple(banks), bias=bias)


def drop_unused_bits(model: Model) -> Model:
    used = np.zeros(len(model.bits) + 1, bool)  # the last place absorbs UNWIRED
    for bank in model.banks:
        used[bank.wires] = True
    kept = used[:-1]
    return replace(model, bits=model.bits.take(np.flatnonzero(kept)), banks=_rewired(model, np.cumsum(kept) - 1))


def _rewired(model: Model, new_bit: Array) -> tuple[Bank, ...]:
    lookup = np.append(new_bit, UNWIRED)
    return tuple(replace(bank, wires=lookup[bank.wires]) for bank in model.banks)


def _pin_mask(pins: Array) -> Array:
    """Booleans over the last axis as one integer each."""
    return (pins << np.arange(pins.shape[-1])).sum(axis=-1)


def _moved_to(bank: LutBank, wires: Array) -> LutBank:
    """The same tables on other wires. An old pin reads the new pin that has its bit, or 0 if none has."""
    carries = (wires[:, :, None] == bank.wires[:, None, :]) & (wires != UNWIRED)[:, :, None]
    new_pins = np.arange(1 << wires.shape[1])[:, None] >> np.arange(wires.shape[1]) & 1
    old_addresses = _pin_mask(carries) @ new_pins.T
    return replace(bank, wires=wires, entries=np.take_along_axis(bank.entries, old_addresses, axis=1))


def _distinct_wires(wires: Array) -> Array:
    last = np.iinfo(np.int32).max
    ordered = np.sort(np.where(wires == UNWIRED, last, wires), axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = last
    ordered.sort(axis=1)
    pins = max(1, int((ordered != last).sum(axis=1).max()))
    return np.where(ordered == last, UNWIRED, ordered)[:, :pins]


def _with_needed_pins(bank: LutBank) -> LutBank:
    bank = _moved_to(bank, _distinct_wires(bank.wires))
    addresses = np.arange(bank.entries.shape[1])
    matters = [
        (bank.entries != bank.entries[:, addresses ^ 1 << pin]).any(axis=1) for pin in range(bank.wires.shape[1])
    ]
    return _moved_to(bank, _distinct_wires(np.where(np.stack(matters, axis=1), bank.wires, UNWIRED)))


def _merged(bank: LutBank) -> LutBank:
    tables = np.column_stack([bank.wires, bank.entries])
    _, first, group = np.unique(tables, axis=0, return_index=True, return_inverse=True)
    votes = np.zeros(bank.votes.shape, np.int64)
    np.add.at(votes, first[group.ravel()], bank.votes)
    if np.abs(votes).max() > np.iinfo(np.int8).max:
        return bank
    merged = replace(bank, votes=votes).take(np.sort(first))
    return merged if table_bits(merged) < table_bits(bank) else bank


def _constant_votes(bank: Bank) -> tuple[Array, Array]:
    """Which tables always vote the same, and every table's votes for the all-zero tuple."""
    match bank:
        case LutBank():
            uniform = (bank.entries == bank.entries[:, :1]).all(axis=1)
            return uniform | ~bank.votes.any(axis=1), bank.entries[:, :1] * bank.votes
        case FilterBank():
            uniform = (bank.entries == bank.entries[:, :1]).all(axis=(1, 2))
            reads = len(bank.hashes) if bank.combine == "sum" else 1
            return uniform | (bank.wires == UNWIRED).all(axis=1), bank.entries[:, 0] * reads
        case MintermBank():
            return np.diff(bank.starts) == 0, np.zeros((len(bank.wires), bank.classes), np.int64)
