"""ARFF, `.ts` and MATLAB files, through SciPy and pyts."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lutsmith.data.sources import File, reading
from lutsmith.errors import LutsmithError
from lutsmith.model import Array


def series_arrays(file: File) -> tuple[dict[str, Array], str | None] | None:
    """The arrays `x` and `y`, or the like, of a file that is a whole data set, and the axes of a row if it says."""
    if file.suffix == ".ts":
        return _ts_arrays(file), "channel,time"
    if file.suffix == ".mat":
        arrays = {name.lower(): array for name, array in matlab_arrays(file).items()}
        return (arrays, None) if any(name in arrays and arrays[name].ndim > 1 for name in ("x", "x_train")) else None
    if file.suffix == ".arff" and re.search(rb"(?im)^@attribute.*\srelational\s*$", file.read()):
        series, *_, labels = (records := _arff_records(file)).dtype.names or ()
        rows = np.array([row.tolist() for row in records[series]], np.float64)
        return {"x": rows, "y": records[labels]}, "channel,time"
    return None


def _ts_arrays(file: File) -> dict[str, Array]:
    from pyts.datasets._ts_format import parse_ts_file

    text = file.read().decode("utf-8-sig", "replace")
    if re.search(r"(?im)^@timestamps\s+true", text):
        raise LutsmithError(
            f"{file.name} has time stamps, which are not read; save its series at one rate, without them"
        )
    if not (is_labelled := not re.search(r"(?im)^@classlabel\s+false", text)):
        text = re.sub(r"(?m)^([^@#\r\n].*?)\r?$", r"\1:", text)  # the parser takes the last field for a label
    with TemporaryDirectory() as folder, reading(file.name, ValueError, IndexError, OSError):
        Path(folder, "series.ts").write_text(text, "utf-8")
        rows, labels, _ = parse_ts_file(f"{folder}/series.ts")
    return {"x": rows, "y": labels} if is_labelled else {"x": rows}


def _arff_records(file: File) -> Array:
    from scipy.io import arff

    with reading(file.name, arff.ArffError, ValueError, IndexError, NotImplementedError, StopIteration):
        return arff.loadarff(io.StringIO(file.read().decode("utf-8-sig", "replace"), newline=None))[0]


def arff_frame(file: File) -> Any:
    import pandas as pd

    records = _arff_records(file)
    columns = {name: records[name] for name in records.dtype.names or ()}
    for name, values in columns.items():
        if values.dtype.kind == "S":  # nominal, even if its values are digits
            columns[name] = pd.Categorical(np.where(values == b"?", None, np.char.decode(values)))  # type: ignore[call-overload]
    return pd.DataFrame(columns)


def matlab_arrays(file: File) -> dict[str, Array]:
    """Its arrays of numbers or of text, by name, those in structs included."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    def flat(variables: dict[str, Any]) -> Iterator[tuple[str, Array]]:
        for name, value in variables.items():
            if isinstance(value, dict):
                yield from flat(value)
            elif not (name.startswith("__") or isinstance(value, list)):
                array = np.asarray(value)
                is_text = array.dtype == object and all(isinstance(cell, str) for cell in array.flat)
                if is_text or array.dtype.kind in "biufU":
                    yield name, np.char.strip(array.astype(str)) if is_text or array.dtype.kind == "U" else array

    try:
        with reading(file.name, ValueError, TypeError, OSError, IndexError, MatReadError):
            return dict(flat(loadmat(io.BytesIO(file.read()), simplify_cells=True)))
    except NotImplementedError:
        raise LutsmithError(f"{file.name} is of MATLAB's version 7.3, which is not read; save it with -v7") from None
