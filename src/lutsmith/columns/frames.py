"""The containers that Python programs keep rows in, as just two: a NumPy array or a pandas data frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError


def is_frame(rows: Any) -> bool:
    return hasattr(rows, "iloc") and hasattr(rows, "columns")


def as_rows(rows: Any) -> Any:
    """A data frame if the container names its columns. A masked value becomes a missing one."""
    if isinstance(rows, np.ndarray) and not (np.ma.isMaskedArray(rows) or rows.dtype.names):
        return rows
    if np.ma.isMaskedArray(rows) and not rows.dtype.names:
        gap = np.nan if rows.dtype.kind in "biuf" else None
        return np.where(np.ma.getmaskarray(rows), gap, rows.data) if np.ma.is_masked(rows) else rows.data  # type: ignore[arg-type]
    if is_frame(rows) or hasattr(rows, "toarray"):  # one kind of sparse matrix is also a mapping
        return rows
    if hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "schema"):
        import pyarrow as pa

        return pa.table(rows).to_pandas()
    first = rows[0] if isinstance(rows, list | tuple) and rows else None
    if isinstance(rows, np.ndarray | Mapping) or isinstance(first, Mapping) or hasattr(first, "iloc"):
        import pandas as pd

        try:
            return pd.DataFrame(list(rows) if isinstance(rows, tuple) else rows)
        except ValueError as error:
            raise LutsmithError(f"cannot read the data as rows ({error}); for one row, pass [row]") from None
    return rows


def column_names(frame: Any) -> tuple[str, ...] | None:
    """A frame's column names, unless they are only positions."""
    return tuple(map(str, frame.columns)) if any(isinstance(name, str) for name in frame.columns) else None


def arrow_column(cells: Any) -> Any:
    """A frame's column in Arrow. Values of mixed or unusual types become the text that they would be saved as."""
    import pyarrow as pa

    if cells.dtype.kind == "c":
        raise LutsmithError("it holds complex values; convert them to real numbers")
    if cells.dtype == "category":
        return pa.chunked_array([pa.array(cells.cat.rename_categories(str))])
    try:
        column = pa.chunked_array(pa.array(cells, from_pandas=True))
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
    except pa.ArrowException, OverflowError, TypeError:
        pass
    return pa.chunked_array(pa.array(cells.map(str, na_action="ignore"), pa.large_string(), from_pandas=True))
