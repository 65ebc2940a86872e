"""The container: safetensors arrays, one JSON header and a checksum. Nothing in it is ever executed."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from lutsmith.errors import InvalidModel
from lutsmith.files import PathLike
from lutsmith.format import version1, version3
from lutsmith.limits import MAX_BANKS, MAX_MODEL_BYTES
from lutsmith.model import Array, Network
from lutsmith.model.arrays import require

_HEADER_KEY = "lutsmith"
_CHECKSUM = "sha256"
_ARRAY_TYPES = {"U8", "I8", "I16", "I32", "I64", "U64", "F32"}


class _Versioned(msgspec.Struct):
    version: int


def to_bytes(network: Network) -> bytes:
    """The file's content. Equal networks give equal bytes."""
    text, arrays = version3.encode(network)
    return safetensors.numpy.save(arrays | {_CHECKSUM: _checksum(text, arrays)}, {_HEADER_KEY: text})


def read_network(path: PathLike) -> Network:
    if not Path(path).is_file():
        raise InvalidModel(f"there is no model file at {path}; check the path, or make one with `lutsmith train`")
    try:
        text, arrays = _read(Path(path))
        version = msgspec.json.decode(text, type=_Versioned).version
        if version <= version3.VERSION:
            stored = arrays.pop(_CHECKSUM, np.empty(0))
            require(np.array_equal(stored, _checksum(text, arrays)), "its checksum does not match")
            require(version >= 1, f"there is no format version {version}")
            return version3.decode(*version1.migrate(text, arrays) if version == 1 else (text, arrays))
    except (safetensors.SafetensorError, msgspec.DecodeError, RecursionError, InvalidModel) as error:
        raise InvalidModel(f"{path} is damaged or is not a lutsmith model ({error}); copy or train it again") from None
    raise InvalidModel(
        f"{path} has format version {version}, but those up to {version3.VERSION} are known here; upgrade lutsmith"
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
