"""Raw rows to codes, and back. `Inputs` states the rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.kernels.compile import read_only
from lutsmith.kernels.quantise import quantise
from lutsmith.model.arrays import Array
from lutsmith.model.inputs import Inputs
from lutsmith.model.scratch import empty_beside

MISSING_TEXTS = ("", "?", "NA", "N/A", "n/a", "null", "NULL")  # in a column of numbers

_CHUNK_CELLS = 1 << 20


def to_codes(inputs: Inputs, rows: Any) -> Array:
    """Codes, `[rows, inputs]` and C-contiguous, for an array or a data frame. May be `rows` itself."""
    if is_frame(rows):
        return _quantised(inputs, _numbers(inputs, _matched_columns(inputs, rows)))
    array = _flattened(inputs, rows)
    if array.dtype.kind not in "biuf" or inputs.categories:
        import pandas as pd

        array = _numbers(inputs, pd.DataFrame(array))
    return _quantised(inputs, array)


def from_codes(inputs: Inputs, codes: Array) -> Array:
    """Raw rows that convert to exactly these codes: floats, or objects if there are categories."""
    values = np.ldexp((codes + inputs.offsets).astype(np.float64), -inputs.exponents.astype(np.int32))
    values[inputs.optional & (codes == inputs.blank)] = np.nan
    if not inputs.categories:
        return values
    cells = values.astype(object)
    for column, names in inputs.categories.items():
        unseen = max(names, key=len, default="") + " (unseen)"
        cells[:, column] = [None if np.isnan(code) else (*names, unseen)[int(code)] for code in values[:, column]]
    return cells


def is_frame(rows: Any) -> bool:
    return hasattr(rows, "iloc") and hasattr(rows, "columns")


def column_names(frame: Any) -> tuple[str, ...] | None:
    """A frame's column names, unless they are only positions."""
    return tuple(map(str, frame.columns)) if any(isinstance(name, str) for name in frame.columns) else None


def category_text(value: Any) -> str | None:
    """The text that stands for a category's value, or `None` for an empty one. 3 and 3.0 are both '3'."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip() or None


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: spelt exactly, or failing that in other letter case and spacing."""
    exact = {name: index for index, name in enumerate(among)}
    loose = {_folded(name): index for index, name in reversed(list(enumerate(among)))}
    return [exact.get(name, loose.get(_folded(name))) for name in wanted]


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _wrong_width(inputs: Inputs, found: int) -> LutsmithError:
    expected = f" ({_listed(inputs.names)})" if inputs.names else ""
    return LutsmithError(f"the data has {found} columns, but the model reads {len(inputs)}{expected}")


def _matched_columns(inputs: Inputs, frame: Any) -> Any:
    given = column_names(frame)
    if inputs.names is None or given is None:
        if frame.shape[1] != len(inputs):
            raise _wrong_width(inputs, frame.shape[1])
        return frame
    if given == inputs.names:
        return frame
    known = positions(given, inputs.names + inputs.ignored)
    found: dict[int, int] = {}
    for at, column in enumerate(known):
        if column is not None and column < len(inputs) and found.setdefault(column, at) != at:
            raise LutsmithError(f"the data has column {inputs.names[column]!r} twice; remove one")
    if missing := [name for column, name in enumerate(inputs.names) if column not in found]:
        raise LutsmithError(f"the data lacks {_listed(missing)}, which the model reads; it has {_listed(given)}")
    if extra := [name for name, column in zip(given, known, strict=True) if column is None]:
        raise LutsmithError(f"the model was not trained with {_listed(extra)}; remove it from the data")
    return frame.iloc[:, [found[column] for column in range(len(inputs))]]


def _flattened(inputs: Inputs, rows: Any) -> Array:
    if hasattr(rows, "toarray"):
        raise LutsmithError("sparse data is not supported; convert it with .toarray()")
    # Left to itself, NumPy would turn the numbers of a mixed list into text.
    array = np.asarray(rows, dtype=object if inputs.categories and isinstance(rows, list) else None)
    if array.ndim < 2:
        raise LutsmithError(f"expected rows of {len(inputs)} columns, not shape {array.shape}; for one row, pass [row]")
    if array.ndim == 2:
        if array.shape[1] != len(inputs):
            raise _wrong_width(inputs, array.shape[1])
        return array
    sides = [side for side in array.shape[1:] if side != 1]
    flat_model = len(inputs.shape) == 1 and np.prod(sides) == len(inputs)
    if not flat_model and sides != [side for side in inputs.shape if side != 1]:
        raise LutsmithError(f"each row has shape {array.shape[1:]}, but the model reads {inputs.shape}")
    return array.reshape(len(array), len(inputs))


def _numbers(inputs: Inputs, frame: Any) -> Array:
    """The frame as numbers, with each category replaced by its code and each missing value by NaN."""
    if not inputs.categories and all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(frame.dtypes)):
        return frame.to_numpy()
    numbers = np.empty(frame.shape, np.float64)
    for column, (_, cells) in enumerate(frame.items()):
        if column in inputs.categories:
            numbers[:, column] = _category_codes(inputs.categories[column], cells)
        else:
            numbers[:, column] = as_floats(inputs.name(column), cells)
    return numbers


def as_floats(name: str, cells: Any) -> Array:
    """A numeric column as float64, with NaN for missing values."""
    if cells.dtype.kind in "cmM":
        raise LutsmithError(f"column {name!r} holds {cells.dtype} values; convert them to real numbers")
    if cells.dtype.kind not in "biuf":
        cells = cells.astype(object).mask(cells.astype(str).str.strip().isin(MISSING_TEXTS))
    try:
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    except ValueError as error:
        raise LutsmithError(f"column {name!r} must hold numbers ({error}); correct that cell or empty it") from None


def _category_codes(names: tuple[str, ...], cells: Any) -> Array:
    indices, distinct = cells.factorize()
    texts = [category_text(value) for value in distinct]
    found = positions([text or "" for text in texts], names)
    codes = [
        np.nan if text is None else len(names) if at is None else at for text, at in zip(texts, found, strict=True)
    ]
    return np.array([*codes, np.nan], np.float64)[indices]  # factorize marks a missing value with -1


def _quantised(inputs: Inputs, numbers: Array) -> Array:
    if numbers.dtype == np.uint8 and inputs.are_bytes:
        return np.ascontiguousarray(numbers)
    codes = empty_beside(numbers, numbers.shape, inputs.code_type)
    real = np.float32 if numbers.dtype == np.float32 else np.float64
    step = max(1, _CHUNK_CELLS // len(inputs))
    for start in range(0, len(numbers), step):
        chunk = read_only(np.ascontiguousarray(numbers[start : start + step], real))
        quantise(chunk, inputs.recipe, codes[start : start + step])
    return codes
