"""What the parts of a model share: read-only arrays of a fixed type, checked when a part is made."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lutsmith.errors import InvalidModel

Array = NDArray[Any]


def require(condition: Any, rule: str) -> None:
    if not np.all(condition):
        raise InvalidModel(rule)


def freeze(part: object, name: str, dtype: DTypeLike, *shape: int | None) -> Array:
    """Replace a field of a frozen dataclass with a read-only copy. `None` in `shape` allows any length."""
    given = np.asarray(getattr(part, name))
    label = f"{type(part).__name__}.{name}"
    fits = given.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, given.shape, strict=True)
    )
    require(fits, f"{label} has shape {given.shape}, not {shape}")
    kinds = "f" if np.dtype(dtype).kind == "f" else "biu"
    require(given.size == 0 or given.dtype.kind in kinds, f"{label} holds the wrong kind of number")
    array = given.astype(dtype, order="C")
    require(given.dtype == array.dtype or array == given, f"{label} has values that do not fit {array.dtype}")
    array.flags.writeable = False
    object.__setattr__(part, name, array)
    return array


def integer_width(lowest: int, highest: int) -> int:
    """Bits needed for every integer in a range: two's complement if `lowest` is negative, else unsigned."""
    if lowest >= 0:
        return max(1, int(highest).bit_length())
    return 1 + max(int(~lowest).bit_length(), max(0, int(highest)).bit_length())
