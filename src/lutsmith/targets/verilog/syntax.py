"""Verilog spelling that the emitters share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lutsmith.model.arrays import integer_width
from lutsmith.targets.text import templates

_WIDTH = 110


@dataclass(frozen=True)
class Format:
    """Of an integer on a bus."""

    width: int
    signed: bool

    @classmethod
    def spanning(cls, *values: ArrayLike) -> Format:
        least, most = min(int(np.asarray(v).min()) for v in values), max(int(np.asarray(v).max()) for v in values)
        return cls(integer_width(least, most), least < 0)


def literal(value: int, width: int) -> str:
    """`value` modulo `2**width`."""
    return f"{width}'d{int(value) % (1 << width)}"


def listed(items: Iterable[object], indent: int = 8) -> str:
    """Items between commas. A long list is wrapped, with later lines indented."""
    lines = textwrap.wrap(", ".join(map(str, items)), _WIDTH - indent, break_long_words=False)
    return ("\n" + " " * indent).join(lines)


def joined(items: Iterable[object], indent: int = 8) -> str:
    """The concatenation of items that are given least significant first."""
    parts = list(items)
    return str(parts[0]) if len(parts) == 1 else "{" + listed(reversed(parts), indent) + "}"


def extended(name: str, number: Format, width: int) -> str:
    """A wire that holds a number in that format, widened."""
    filler = f"{name}[{number.width - 1}]" if number.signed else "1'b0"
    return name if width == number.width else f"{{{{{width - number.width}{{{filler}}}}}, {name}}}"


_TEMPLATES = templates("lutsmith.targets.verilog")
_TEMPLATES.filters.update(
    literal=literal,
    listed=listed,
    joined=joined,
    extended=extended,
    prefixed=lambda item, prefix: f"{prefix}{item}",
    suffixed=lambda item, suffix: f"{item}{suffix}",
    parity=lambda mask, name, width: f"^({name}&{width}'h{mask})",
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(**values)
