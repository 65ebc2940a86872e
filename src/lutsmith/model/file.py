"""The `.lut` file: safetensors arrays and one JSON header. docs/model-format.md specifies it."""

import hashlib
import math
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from lutsmith.errors import InvalidModel
from lutsmith.files import PathLike, replacing
from lutsmith.limits import MAX_BANKS, MAX_MODEL_BYTES
from lutsmith.model.arrays import Array, require
from lutsmith.model.banks import Bank, Combine, FilterBank, LutBank, MintermBank
from lutsmith.model.bits import Bits
from lutsmith.model.core import Firmware, Label, Model, Training
from lutsmith.model.format1 import upgrade
from lutsmith.model.frontend import Frontend
from lutsmith.model.inputs import Inputs

FORMAT_VERSION = 2

_HEADER_KEY = "lutsmith"
_CHECKSUM = "sha256"
_ARRAY_TYPES = {"U8", "I8", "I16", "I32", "I64", "U64", "F32"}
_BANKS: dict[str, type[Bank]] = {"lut": LutBank, "filter": FilterBank, "minterm": MintermBank}

_Shape = Annotated[tuple[Annotated[int, msgspec.Meta(ge=0, le=MAX_MODEL_BYTES)], ...], msgspec.Meta(max_length=8)]


class _Versioned(msgspec.Struct):
    version: int


class _BankHeader(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    kind: Literal["lut", "filter", "minterm"]
    combine: Combine | None = None
    signed: bool | None = None


class _Header(_Versioned, forbid_unknown_fields=True):
    shape: _Shape
    names: tuple[str, ...] | None
    categories: dict[int, tuple[str, ...]]
    ignored: tuple[str, ...]
    units: dict[int, str]
    missing_words: tuple[str, ...]
    decimal: str
    banks: Annotated[list[_BankHeader], msgspec.Meta(max_length=MAX_BANKS)]
    labels: tuple[Label, ...]
    logit_scale: float
    frontend: Frontend | None
    training: Training
    firmware: Firmware
    packed: dict[str, _Shape]  # the shapes of the boolean arrays, which are stored eight to a byte


def to_bytes(model: Model) -> bytes:
    """The file's content. Equal models give equal bytes."""
    parts = {"inputs": model.inputs, "bits": model.bits, "output": model}
    parts |= {f"bank{index}": bank for index, bank in enumerate(model.banks)}
    arrays = {
        f"{prefix}.{field.name}": value
        for prefix, part in parts.items()
        for field in fields(part)  # type: ignore[arg-type]
        if isinstance(value := getattr(part, field.name), np.ndarray)
    }
    packed = {name: array.shape for name, array in arrays.items() if array.dtype == np.bool_}
    arrays |= {name: np.packbits(arrays[name], bitorder="little") for name in packed}
    kinds = {bank_type: kind for kind, bank_type in _BANKS.items()}
    header = _Header(
        version=FORMAT_VERSION,
        shape=model.inputs.shape,
        names=model.inputs.names,
        categories=dict(model.inputs.categories),
        ignored=model.inputs.ignored,
        units=dict(model.inputs.units),
        missing_words=model.inputs.missing_words,
        decimal=model.inputs.decimal,
        banks=[
            _BankHeader(kinds[type(bank)], getattr(bank, "combine", None), getattr(bank, "signed", None))  # type: ignore[arg-type]
            for bank in model.banks
        ],
        labels=model.labels,
        logit_scale=float(model.logit_scale),
        frontend=model.frontend,
        training=msgspec.structs.replace(model.training, losses=tuple(filter(math.isfinite, model.training.losses))),
        firmware=model.firmware,
        packed=packed,
    )
    text = msgspec.json.encode(header, enc_hook=lambda number: number.tolist()).decode()  # settings may be NumPy's
    return safetensors.numpy.save(arrays | {_CHECKSUM: _checksum(text, arrays)}, {_HEADER_KEY: text})


def save(model: Model, path: PathLike) -> None:
    content = to_bytes(model)
    with replacing(path) as stream:
        stream.write(content)


def load(path: PathLike) -> Model:
    """Read a `.lut` file. Nothing in it is executed, and all of it is checked."""
    if not Path(path).is_file():
        raise InvalidModel(f"there is no model file at {path}; check the path, or make one with `lutsmith train`")
    try:
        text, arrays = _read(Path(path))
        version = msgspec.json.decode(text, type=_Versioned).version
        if version <= FORMAT_VERSION:
            stored = arrays.pop(_CHECKSUM, np.empty(0))
            require(np.array_equal(stored, _checksum(text, arrays)), "its checksum does not match")
            require(version >= 1, f"there is no format version {version}")
            if version == 1:
                text, arrays = upgrade(text, arrays)
            return _assembled(msgspec.json.decode(text, type=_Header), arrays)
    except (safetensors.SafetensorError, msgspec.DecodeError, RecursionError, InvalidModel) as error:
        raise InvalidModel(f"{path} is damaged or is not a lutsmith model ({error}); copy or train it again") from None
    raise InvalidModel(
        f"{path} has format version {version}, but those up to {FORMAT_VERSION} are known here; upgrade lutsmith"
    )


def _checksum(header: str, arrays: dict[str, Array]) -> Array:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _read(path: Path) -> tuple[str, dict[str, Array]]:
    require(path.stat().st_size <= MAX_MODEL_BYTES, f"it is larger than {MAX_MODEL_BYTES:,} bytes")
    with safetensors.safe_open(path, "np") as file:
        text = (file.metadata() or {}).get(_HEADER_KEY, "")
        require(text != "", "it has no lutsmith header")
        names = file.keys()
        require(len(names) <= 5 * MAX_BANKS, "it has too many arrays")
        require(
            {file.get_slice(name).get_dtype() for name in names} <= _ARRAY_TYPES,
            "an array is of a type that no part has",
        )
        require(all(len(file.get_slice(name).get_shape()) <= 2 for name in names), "an array has too many axes")
        return text, {name: file.get_tensor(name) for name in names}


def _assembled(header: _Header, arrays: dict[str, Array]) -> Model:
    total = sum(math.prod(max(1, side) for side in shape) for shape in header.packed.values())
    require(total <= MAX_MODEL_BYTES, f"its tables have more than {MAX_MODEL_BYTES:,} entries")
    for name, shape in header.packed.items():
        count, stored = math.prod(shape), arrays.get(name, np.empty(0))
        require(stored.dtype == np.uint8 and stored.shape == (-(-count // 8),), f"{name} has the wrong length")
        arrays[name] = np.unpackbits(stored, count=count, bitorder="little").view(np.bool_).reshape(shape)

    def part(kind: Any, prefix: str, **plain: Any) -> Any:
        stored = {field.name: f"{prefix}.{field.name}" for field in fields(kind) if field.name not in plain}
        require(set(plain) <= set(kind.__dataclass_fields__), f"{prefix} has a setting of another kind of bank")
        require(all(name in arrays for name in stored.values()), f"part of {prefix} is missing")
        return kind(**{field: arrays.pop(name) for field, name in stored.items()}, **plain)

    banks = []
    for index, bank in enumerate(header.banks):
        settings = msgspec.to_builtins(bank)
        banks.append(part(_BANKS[settings.pop("kind")], f"bank{index}", **settings))
    inputs = part(
        Inputs,
        "inputs",
        shape=header.shape,
        names=header.names,
        categories=header.categories,
        ignored=header.ignored,
        units=header.units,
        missing_words=header.missing_words,
        decimal=header.decimal,
    )
    model = part(
        Model,
        "output",
        inputs=inputs,
        bits=part(Bits, "bits"),
        banks=tuple(banks),
        labels=header.labels,
        logit_scale=header.logit_scale,
        frontend=header.frontend,
        training=header.training,
        firmware=header.firmware,
    )
    require(not arrays, "it holds arrays that belong to no part of the model")
    _check_training(model.training, len(model.labels))
    return model


def _check_training(training: Training, classes: int) -> None:
    counts = training.class_counts
    require(len(counts) <= classes and all(0 <= count < 2**63 for count in counts), "its class counts are impossible")
    cells = training.trial.confusion if training.trial else ()
    require(all(truth < classes > guess >= 0 for truth, guess, _ in cells), "its score names a class that it lacks")
