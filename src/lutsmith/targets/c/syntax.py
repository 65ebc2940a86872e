"""How C spells types, literals and the reading of packed fields. The templates call these."""

import textwrap

import numpy as np

from lutsmith.lower.mcu.fields import Number, whole_bytes
from lutsmith.model import Array

__all__ = [
    "byte_lines",
    "counter",
    "field",
    "index_type",
    "literal",
    "new_byte",
    "number_lines",
    "read",
    "string",
    "type_name",
    "unsigned",
]

_BYTES_PER_LINE = 16
_HEX = [f"0x{byte:02x}," for byte in range(256)]


def type_name(dtype: np.dtype) -> str:
    return f"{dtype.name}_t"


def unsigned(size: int) -> str:
    """The unsigned type that holds `size` bytes."""
    return f"uint{next(bits for bits in (8, 16, 32, 64) if bits >= 8 * size)}_t"


def counter(most: int) -> str:
    """The fastest unsigned type that holds `most`."""
    return unsigned(whole_bytes(most.bit_length())).replace("uint", "uint_fast")


def index_type(count: int) -> str:
    """The type in which a caller names one of `count` columns. A byte would wrap a wrong index into range."""
    return counter(max(count, 256))


def literal(value: int) -> str:
    """An integer that has its value wherever `int` is 16, 32 or 64 bits wide."""
    return f"({value + 1} - 1)" if value in (-(2**15), -(2**31)) else str(value)


def string(text: object) -> str:
    """A string literal in UTF-8. Octal escapes have a fixed length, so they never swallow what follows."""
    plain = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in str(text).encode()
    )
    return f'"{"".join(plain)}"'


def byte_lines(data: bytes) -> str:
    starts = range(0, len(data), _BYTES_PER_LINE)
    return "\n".join("    " + " ".join(_HEX[b] for b in data[at : at + _BYTES_PER_LINE]) for at in starts)


def number_lines(numbers: Array, form: str = "{}") -> str:
    text = " ".join(form.format(number) + "," for number in numbers.ravel().tolist())
    return textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    ")


def read(prefix: str, number: Number, type_name: str, pointer: str = "at") -> str:
    """An expression that reads a number of a type that holds it, and moves the pointer past it."""
    if number.size == 0:
        return literal(number.base)
    raw = f"{prefix}_next{number.size if number.size > 1 else ''}(&{pointer})"
    if number.base == 0:
        return raw if type_name == unsigned(number.size) else f"({type_name}){raw}"
    # Unsigned sums wrap and never overflow, and the true result fits the type.
    wide = "" if "32" not in type_name and "64" not in type_name else f"(u{type_name.lstrip('u')})"
    return f"({type_name})({wide}{raw} {'-' if number.base < 0 else '+'} {abs(number.base)}u)"


def field(name: str, position: int, width: int) -> str:
    """Field number `position` of the bytes `name0`, `name1` and so on."""
    byte, shift = divmod(position * width, 8)
    value = f"{name}{byte} >> {shift}" if shift else f"{name}{byte}"
    if shift + width > 8:
        value = f"({value} | (uint8_t)({name}{byte + 1} << {8 - shift}))"
    return value if shift + width == 8 else f"{value} & {(1 << width) - 1}"


def new_byte(position: int, width: int) -> int | None:
    """The byte that must be read before field number `position`, if there is one."""
    before = whole_bytes(position * width)
    return before if whole_bytes((position + 1) * width) > before else None
