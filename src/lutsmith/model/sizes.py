"""Table size, the measure that the papers use, and sizes as people write them."""

import re

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.model.banks import Bank, FilterBank, LutBank, MintermBank
from lutsmith.model.core import Model

_UNITS = {"": 1, "b": 1, "k": 1024, "kib": 1024, "kb": 1000, "m": 1024**2, "mib": 1024**2, "mb": 1000**2}


def table_bytes(model: Model) -> int:
    """Bytes of learned table content. Wires, thresholds, hashes, biases and code count only towards flash."""
    return -(-sum(map(table_bits, model.banks)) // 8)


def table_bits(bank: Bank) -> int:
    match bank:
        case LutBank():
            return bank.entries.size + len(bank.votes) * vote_bits(bank)
        case FilterBank():
            return bank.entries.size
        case MintermBank():
            return bank.entries.size + len(bank.minterms) * bank.wires.shape[1]


def vote_bits(bank: LutBank) -> int:
    """Bits that say how one table votes: a field per class, or none where tables are listed by class."""
    if bank.owners is not None:
        return 0
    voted = bank.votes[:, bank.votes.any(axis=0)].astype(np.int64)
    return voted.shape[1] * int(np.ptp(voted)).bit_length() if voted.size else 0


def parse_size(size: str | int) -> int:
    """Bytes in `2048`, `'2KiB'` or `'1.5 MiB'`. K and KiB are 1,024 bytes, and kB is 1,000."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*([a-z]*)", str(size).strip().lower())
    if not match or match[2] not in _UNITS:
        raise LutsmithError(f"cannot read the size {size!r}; write it like 512B, 4KiB or 1MiB")
    return int(float(match[1]) * _UNITS[match[2]])


def format_size(count: int) -> str:
    return f"{count} bytes" if count < 1024 else f"{count / 1024:,.2f} KiB"
