"""Telling the user what was done with their data."""

import logging
from collections.abc import Sequence
from typing import SupportsInt


def note(message: str) -> None:
    """Unless logging is set up, it goes to standard error."""
    logging.getLogger("lutsmith").warning("note: %s", message)


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def listed(values: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(repr(value if not isinstance(value, str) else value[:60]) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
