"""Sizes as people write them."""

import re

from lutsmith.errors import LutsmithError

_UNITS = {"": 1, "b": 1, "k": 1024, "kib": 1024, "kb": 1000, "m": 1024**2, "mib": 1024**2, "mb": 1000**2}


def parse_size(size: str | int) -> int:
    """Bytes in `2048`, `'2KiB'` or `'1.5 MiB'`. K and KiB are 1,024 bytes, and kB is 1,000."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*([a-z]*)", str(size).strip().lower())
    if not match or match[2] not in _UNITS:
        raise LutsmithError(f"cannot read the size {size!r}; write it like 512B, 4KiB or 1MiB")
    return int(float(match[1]) * _UNITS[match[2]])


def format_size(count: int) -> str:
    return f"{count} bytes" if count < 1024 else f"{count / 1024:,.2f} KiB"
