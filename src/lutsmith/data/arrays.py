"""NumPy files. Those that are not compressed are memory-mapped, and none is ever unpickled."""

import math
import struct
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.recfunctions import structured_to_unstructured

from lutsmith.columns.cells import find_columns
from lutsmith.data.labels import as_known, classes_of
from lutsmith.data.parts import BATCH_BYTES, Dataset, Options, Part, Schema, group_keys
from lutsmith.data.sources import reading
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_FEATURES, MAX_ROWS, check_limit
from lutsmith.model import Array, ImageFrontend, Label, SignalFrontend, TabularFrontend
from lutsmith.model.axes import axes_of, check_axes
from lutsmith.notes import counted, listed, note
from lutsmith.runtime.windows import signal_inputs

_SIGNAL_ASPECT = 8  # few pictures are this much longer than wide
_ZIP_HEADER = struct.Struct("<26xHH")  # a member's local header, up to the lengths of its name and extras


class Arrays(Mapping[str, Array]):
    """The arrays of an .npz file, of one .npy file, or of a folder of them. Names are in lower case."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fields: dict[str, tuple[str, ...]] = {}
        if path.is_dir():
            self.members = {file.stem.lower(): file.name for file in sorted(path.glob("*.npy"))}
        elif path.suffix.lower() == ".npy":
            self.members = {"x": ""}
        else:
            with reading(str(path)), zipfile.ZipFile(path) as archive:
                self.members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __contains__(self, key: object) -> bool:
        return key in self.members

    def __getitem__(self, key: str) -> Array:
        member = self.members[key]
        with reading(str(self.path), ValueError, MemoryError, struct.error):
            if self.path.is_dir() or not member:
                return self._mapped(self.path / member, 0, key)
            with zipfile.ZipFile(self.path) as archive:
                entry = archive.getinfo(member)
                with archive.open(entry) as stream:
                    shape, _, dtype = self._header(stream, key)
                    if math.prod(shape) * dtype.itemsize > entry.file_size:
                        raise ValueError(f"array {key!r} is cut short")
                    # Reading, unlike mapping, checks the checksum.
                    if entry.compress_type != zipfile.ZIP_STORED or entry.file_size < BATCH_BYTES:
                        stream.seek(0)
                        return npy.read_array(stream, allow_pickle=False)
            with self.path.open("rb") as file:
                file.seek(entry.header_offset)
                skipped = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
                return self._mapped(self.path, file.tell() + skipped, key)

    def fields(self, key: str) -> tuple[str, ...]:
        """The names in a structured array that has been read."""
        return self._fields.get(key, ())

    def _header(self, stream: IO[bytes], key: str) -> tuple[tuple[int, ...], bool, np.dtype]:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read(stream)
        self._fields[key] = dtype.names or ()
        if dtype.hasobject:
            raise LutsmithError(
                f"array {key!r} of {self.path} holds pickled objects, which are unsafe to load; "
                "save it with .astype(float) or .astype(str)"
            )
        return shape, fortran, dtype

    def _mapped(self, path: Path, offset: int, key: str) -> Array:
        with path.open("rb") as file:
            file.seek(offset)
            shape, fortran, dtype = self._header(file, key)
            if not math.prod(shape):
                return np.empty(shape, dtype)
            return np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")


def holds_arrays(path: Path) -> bool:
    return any(path.glob("*.npy")) if path.is_dir() else path.suffix.lower() in (".npz", ".npy")


def array_dataset(arrays: Mapping[str, Array], source: str, options: Options, slides: bool = False) -> Dataset:
    """A signal's rows are flattened, unless the learner `slides`."""
    is_signal = "time" in (axes := axes_of(options.axes))
    if not is_signal:
        options.allow("arrays without --axes time", "target", "group", "axes")
    elif slides:
        options.allow("arrays", "target", "group", "axes", "keep", "rate", "hop")
    else:
        options.allow("arrays for tables that do not slide", "target", "group", "axes")
    target = (options.target or "y").lower()
    suffix = "_train" if "x_train" in arrays else ""
    part = _part(arrays, source, suffix, target)
    assert part.labels is not None
    classes = classes_of(part.labels, f"array {target + suffix!r} of {source}", "name the labels with --target")
    if options.group is not None and (key := options.group.lower()) + suffix not in arrays:
        _one_a_row(arrays, source, key, len(part))
    groups = _groups(arrays, source, options.group, suffix, len(part))
    check_axes(axes, part.rows.shape)
    settings: dict[str, Any] = {"target": target, "group": options.group}
    if is_signal and slides:
        rows, schema = _signal(arrays, source, suffix, part.rows, classes, options, settings)
        description = _describe_signal(schema)
    else:
        rows = (
            part.rows.reshape(len(part), -1) if is_signal else part.rows if axes else _channels_last(part.rows, source)
        )
        shape = rows.shape[1:]
        frontend: ImageFrontend | TabularFrontend = TabularFrontend(**settings)
        if part.rows.dtype == np.uint8 and len(shape) >= 2 and shape[2:] in ((), (1,), (3,)):
            frontend = ImageFrontend(height=shape[0], width=shape[1], colour=shape[2:] == (3,), **settings)
        schema = Schema(shape, classes, frontend, _feature_names(arrays, shape, suffix))
        description = " x ".join(map(str, shape)) + " values"
        if not axes and len(shape) == 2 and max(shape) >= _SIGNAL_ASPECT * min(shape):
            order = "time,channel" if shape[0] > shape[1] else "channel,time"
            note(f"each row of {source} is read as a picture; if it is a signal, give --axes {order}")
    has_test = "x_test" in arrays and f"{target}_test" in arrays
    test = array_part(arrays, source, schema, options, labelled=True) if has_test else None
    return Dataset(Part(rows, part.labels, groups), test, schema, description)


def _signal(
    arrays: Mapping[str, Array],
    source: str,
    suffix: str,
    rows: Array,
    classes: tuple[Label, ...],
    options: Options,
    settings: dict[str, Any],
) -> tuple[Array, Schema]:
    """The arrays that `--keep` names are still columns."""
    axes, stills = "time,channel" if options.axes == "time" else options.axes, tuple(map(str.lower, options.keep))
    if {"x", settings["target"]} & set(stills):
        raise LutsmithError("--keep names further inputs, not the rows or their labels; leave those out")
    channels, length = np.atleast_3d(rows).shape[1:][:: 1 if axes == "channel,time" else -1]
    names = np.asarray(arrays.get("channel_names", ())).astype(str).ravel().tolist()
    names = names if len(set(names)) == len(names) == channels else [f"x{at}" for at in range(channels)]
    for name in stills:
        width = _array(arrays, source, name + suffix)[:1].size
        names += [name] if width == 1 else [f"{name} {at}" for at in range(width)]
    rows = _with_stills(np.atleast_3d(rows), arrays, source, suffix, stills, axes)
    signal_inputs(rows[:1], axes == "channel,time")  # which refuses a shape past the limits
    hop, rate = options.hop or length, options.rate and float(options.rate)
    frontend = SignalFrontend(channels=tuple(names), length=length, hop=hop, rate=rate, stills=stills, **settings)
    return rows, Schema(rows.shape[1:], classes, frontend, axes=axes)


def _describe_signal(schema: Schema) -> str:
    length, channels = schema.shape[:: -1 if schema.axes == "channel,time" else 1]
    return f"{length:,} time steps of {counted(channels, 'channel')}"


def _with_stills(
    rows: Array, arrays: Mapping[str, Array], source: str, suffix: str, stills: tuple[str, ...], axes: str | None
) -> Array:
    """A still column is a channel that stays the same all through a row."""
    if not stills:
        return rows
    if axes == "channel,time":
        return _with_stills(rows.swapaxes(1, 2), arrays, source, suffix, stills, None).swapaxes(1, 2)
    channels = [np.atleast_3d(rows)]
    for name in stills:
        values = _array(arrays, source, name + suffix)
        if values.dtype.kind not in "biuf" or values.shape[:1] != rows.shape[:1] or values.ndim > 2:
            raise LutsmithError(f"array {name + suffix!r} of {source} must have numbers for each of {len(rows):,} rows")
        channels.append(values.reshape(len(rows), 1, -1).repeat(rows.shape[1], axis=1))
    return np.concatenate(channels, axis=2)


def array_part(
    arrays: Mapping[str, Array], source: str, schema: Schema, options: Options, labelled: bool, training: bool = False
) -> Part:
    """The test part if there is one and `training` is not asked for, and otherwise what there is."""
    suffix = next((end for end in ("_train", "") if "x" + end in arrays), "")
    suffix = "_test" if "x_test" in arrays and not training else suffix
    stored = ((schema.frontend and schema.frontend.target) or "y").lower()
    target = (options.target or (stored if stored + suffix in arrays else "y")).lower()
    part = _part(arrays, source, suffix, target if labelled else None)
    if isinstance(schema.frontend, SignalFrontend):
        rows = _with_stills(part.rows, arrays, source, suffix, schema.frontend.stills, schema.axes)
    else:
        rows = _by_name(part.rows, _feature_names(arrays, part.rows.shape[1:], suffix), schema, source)
        _check_rows(rows, source, schema)
    if part.labels is None:
        return Part(rows)
    groups = _groups(arrays, source, getattr(schema.frontend, "group", None), suffix, len(part))
    return Part(rows, as_known(part.labels, schema.labels), groups)


def _check_rows(rows: Array, source: str, schema: Schema) -> None:
    shape = rows.shape[1:]
    sides = [[side for side in sizes if side != 1] for sizes in (shape, schema.shape)]
    if math.prod(shape) != math.prod(schema.shape) or (min(map(len, sides)) > 1 and sides[0] != sides[1]):
        raise LutsmithError(f"each row of {source} has shape {shape}, but the model reads {schema.shape}")
    if isinstance(schema.frontend, ImageFrontend) and rows.dtype.kind == "f":
        sample = rows[:1000]
        if sample.max() <= 1 and (sample != np.rint(sample)).any():
            raise LutsmithError(f"the pixels of {source} end at 1, but the model reads 0 to 255; scale them")


def _part(arrays: Mapping[str, Array], source: str, suffix: str, target: str | None) -> Part:
    key = "x" + suffix
    rows = _array(arrays, source, key)
    if rows.dtype.names and rows.ndim == 1 and all(rows.dtype[name].kind in "biuf" for name in rows.dtype.names):
        rows = structured_to_unstructured(rows)
    if rows.dtype.kind not in "biuf":
        raise LutsmithError(f"array {key!r} of {source} holds {rows.dtype}, not numbers; use a CSV for text")
    if not 2 <= rows.ndim <= 4 or not rows.size:
        raise LutsmithError(
            f"array {key!r} of {source} has shape {rows.shape}; it needs at least one row, "
            "as [rows, columns] or [rows, height, width] with or without channels"
        )
    check_limit(len(rows), MAX_ROWS, f"rows in {source}", "use a sample")
    check_limit(rows[0].size, MAX_FEATURES, f"values in a row of {source}", "reduce them")
    return Part(rows, None if target is None else _labels(arrays, source, target + suffix, len(rows)))


def _groups(arrays: Mapping[str, Array], source: str, name: str | None, suffix: str, count: int) -> Array | None:
    """An array with no suffix belongs to the training rows."""
    keys = () if name is None else (name.lower() + suffix, *[name.lower()] * (suffix != "_test"))
    return next((group_keys(_one_a_row(arrays, source, key, count)) for key in keys if key in arrays), None)


def _by_name(rows: Array, names: tuple[str, ...] | None, schema: Schema, source: str) -> Array:
    if names is None or schema.names is None or names == schema.names:
        return rows
    return rows[:, find_columns(schema.names, names, source)]


def _channels_last(rows: Array, source: str) -> Array:
    """PyTorch puts channels first. One channel can be dropped without changing the order of the values."""
    if rows.ndim == 4 and rows.shape[3] > 4:
        if rows.shape[1] == 1:
            return rows[:, 0]
        if rows.shape[1] == 3:
            note(f"{source} seems to have its channels first; pictures train better after np.moveaxis(x, 1, 3)")
    return rows


def _labels(arrays: Mapping[str, Array], source: str, key: str, count: int) -> Array:
    labels = _one_a_row(arrays, source, key, count)
    if labels.dtype.kind == "S":
        return np.char.decode(labels, "utf-8", "replace")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise LutsmithError(f"array {key!r} of {source} has labels that are NaN or infinite; remove those rows")
    if labels.dtype.kind not in "biufU":
        raise LutsmithError(f"array {key!r} of {source} holds {labels.dtype}; labels are numbers or text")
    return labels


def _one_a_row(arrays: Mapping[str, Array], source: str, key: str, count: int) -> Array:
    values = np.asarray(_array(arrays, source, key))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        values = values.argmax(axis=1)  # one-hot
    if values.shape != (count,):
        raise LutsmithError(f"array {key!r} of {source} has shape {values.shape}, but there are {count:,} rows")
    return values


def _array(arrays: Mapping[str, Array], source: str, key: str) -> Array:
    if key not in arrays:
        raise LutsmithError(
            f"{source} has no array {key!r}, only {listed(list(arrays), 8) or 'nothing'}; "
            "save x and y, or x_train, y_train, x_test and y_test"
        )
    return arrays[key]


def _feature_names(arrays: Mapping[str, Array], shape: tuple[int, ...], suffix: str) -> tuple[str, ...] | None:
    if "feature_names" in arrays:
        names = tuple(np.asarray(arrays["feature_names"]).astype(str).ravel().tolist())
    else:
        names = arrays.fields("x" + suffix) if isinstance(arrays, Arrays) else ()
    return names if shape == (len(names),) == (len(set(names)),) else None
