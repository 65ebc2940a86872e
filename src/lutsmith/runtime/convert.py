"""Raw rows to codes, and back. `Inputs` states the rule."""

from typing import Any

import numpy as np

from lutsmith.columns.cells import find_columns, match, name_key, tidy
from lutsmith.columns.frames import arrow_column, as_rows, column_names, is_frame
from lutsmith.errors import LutsmithError
from lutsmith.jit.compile import read_only
from lutsmith.model import Array, Inputs, WindowFrontend
from lutsmith.model.inputs import compand
from lutsmith.notes import listed, note
from lutsmith.runtime.kernels.quantise import quantise
from lutsmith.runtime.scratch import empty_beside
from lutsmith.runtime.windows import as_numbers, lengthened, stacked, without_gaps

_CHUNK_CELLS = 1 << 20


def to_codes(inputs: Inputs, rows: Any) -> Array:
    """Codes, `[rows, inputs]` and C-contiguous, for rows in any container. May be `rows` itself."""
    return to_codes_of_readings(inputs, to_readings(inputs, rows))


def to_readings(inputs: Inputs, rows: Any) -> Array:
    """Numbers, `[rows, inputs]`, as firmware has them: a category is its code, and a missing value is NaN."""
    if inputs.is_signal:
        return without_gaps(_windows(inputs, rows)).reshape(-1, len(inputs))
    rows = as_rows(rows)
    if is_frame(rows):
        return _numbers(inputs, _matched_columns(inputs, rows))
    array = _flattened(inputs, rows)
    if array.dtype.kind in "biuf" and not inputs.categories:
        return array
    import pandas as pd

    return _numbers(inputs, pd.DataFrame(array))


def to_codes_of_readings(inputs: Inputs, readings: Array) -> Array:
    if readings.dtype == np.uint8 and inputs.are_bytes:
        return np.ascontiguousarray(readings)
    codes = empty_beside(readings, readings.shape, inputs.code_type)
    real = np.float32 if readings.dtype == np.float32 else np.float64
    step = max(1, _CHUNK_CELLS // len(inputs))
    for start in range(0, len(readings), step):
        chunk, quantisation = np.ascontiguousarray(readings[start : start + step], real), inputs.quantisation
        if inputs.is_scaled or inputs.is_companded:
            chunk, quantisation = _prepared(inputs, chunk)
        quantise(read_only(chunk), quantisation, codes[start : start + step])
    return codes


def from_codes(inputs: Inputs, codes: Array) -> Array:
    """Raw rows for these codes: floats, or objects if there are categories.

    They convert to exactly these codes, unless no reading does, since the codes are finer than a float there.
    """
    values = inputs.readings(codes)
    values[inputs.optional & (codes == inputs.blank)] = np.nan
    if inputs.channels_first:
        return values.reshape(-1, *inputs.shape).swapaxes(1, 2)
    if not inputs.categories:
        return values
    cells = values.astype(object)
    for column, names in inputs.categories.items():
        unseen = max(names, key=len, default="") + " (unseen)"
        cells[:, column] = [None if np.isnan(code) else (*names, unseen)[int(code)] for code in values[:, column]]
    return cells


def _prepared(inputs: Inputs, readings: Array) -> tuple[Array, Array]:
    """Scaled and companded readings, and the quantisation for what is left to do. Few models need this."""
    wide, quantisation = inputs.precisions > 0, inputs.quantisation.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.where(inputs.single, (readings.astype(np.float32) - inputs.centres) * inputs.gains, readings)
        values = values.astype(np.float64)
        values[:, wide] = compand(values[:, wide] * quantisation[0, wide], inputs.precisions[wide])
    quantisation[0, wide], quantisation[-1] = 1, False
    return values, quantisation


def to_samples(window: WindowFrontend, readings: Array) -> Array:
    """16-bit samples for a recording, `[time, channels]`."""
    return to_codes_of_readings(window.sample_inputs(), without_gaps(readings, looks_ahead=not window.blank))


def _windows(inputs: Inputs, rows: Any) -> Array:
    """Series of any length as `[rows, time, channels]`. The answer for a long one is that for its first window."""
    length, channels = inputs.shape
    series = as_numbers(stacked(rows, -inputs.channels_first))
    if series.ndim == 2 and series.shape[1] == len(inputs):
        series = series.reshape(-1, *inputs.row_shape)
    elif series.ndim == 2 and channels == 1:
        series = np.expand_dims(series, 2 - inputs.channels_first)
    if series.ndim == 3 and inputs.channels_first:
        series = series.swapaxes(1, 2)
    if series.ndim != 3 or series.shape[2] != channels or not series.shape[1]:
        wanted = f"{channels} channels, time" if inputs.channels_first else f"time, {channels} channels"
        given = series.swapaxes(1, 2).shape if series.ndim == 3 and inputs.channels_first else series.shape
        raise LutsmithError(f"expected [rows, {wanted}], not shape {given}; for one series, pass [series]")
    if longer := np.count_nonzero(~np.isnan(series[:, length:]).all(axis=(1, 2))):
        note(f"only the first {length:,} time steps are read, and {longer:,} of the series go on past them")
    return lengthened(series[:, :length], length)


def _wrong_width(inputs: Inputs, found: int) -> LutsmithError:
    expected = f" ({listed(inputs.names)})" if inputs.names else ""
    return LutsmithError(f"the data has {found} columns, but the model reads {len(inputs)}{expected}")


def _matched_columns(inputs: Inputs, frame: Any) -> Any:
    given = column_names(frame)
    if inputs.names is None or given is None:
        if frame.shape[1] != len(inputs):
            raise _wrong_width(inputs, frame.shape[1])
        return frame
    if given == inputs.names:
        return frame
    places = find_columns(inputs.names, given, "the data")
    spare = [given[at] for at in sorted(set(range(len(given))) - set(places))]
    # pandas has its own name for a column with no heading.
    spare = [name for name in spare if not (inputs.ignored and name.startswith("Unnamed: "))]
    known = match(map(tidy, spare), inputs.names + inputs.ignored, name_key)
    if extra := [name for name, at in zip(spare, known, strict=True) if at is None]:
        raise LutsmithError(f"the model was not trained with {listed(extra)}; remove it from the data")
    if twice := [inputs.names[at] for at in known if at is not None and at < len(inputs)]:
        raise LutsmithError(f"the data has column {twice[0]!r} twice; remove one")
    return frame.iloc[:, places]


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
    if not inputs.categories and all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(frame.dtypes)):
        return frame.to_numpy()
    from lutsmith.columns.arrow import known_numbers, known_words, naming_column

    numbers = np.empty(frame.shape, np.float64)
    for column, (_, cells) in enumerate(frame.items()):
        with naming_column(inputs.name(column), "the data"):
            if (names := inputs.categories.get(column)) is not None:
                numbers[:, column] = known_words([arrow_column(cells)], names).positions(names)
            else:
                unit = inputs.units.get(column, "")
                numbers[:, column] = known_numbers([arrow_column(cells)], inputs.decimal, unit, inputs.missing_words)
    return numbers
