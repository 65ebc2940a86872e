"""Files of format version 1, as the same models in the present format."""

from typing import Any

import msgspec
import numpy as np

from lutsmith.model.arrays import Array


class _Text(msgspec.Struct):
    blanks: tuple[str, ...] = ()
    units: dict[str, str] = {}


class _Header(msgspec.Struct):
    """The keys that an upgrade reads."""

    names: tuple[str, ...] | None
    frontend: _Text | None
    packed: dict[str, Any]


def upgrade(text: str, arrays: dict[str, Array]) -> tuple[str, dict[str, Array]]:
    """How text becomes numbers moves from the front end to the inputs, and new steps are switched off."""
    header, old = msgspec.json.decode(text), msgspec.json.decode(text, type=_Header)
    cells, count = old.frontend or _Text(), arrays.get("inputs.kinds", np.empty(0)).size
    if old.frontend is not None:
        header["frontend"] = {key: value for key, value in header["frontend"].items() if key not in ("blanks", "units")}
    header |= {
        "units": {at: cells.units[name] for at, name in enumerate(old.names or ()) if name in cells.units},
        "missing_words": cells.blanks,
        "decimal": ".",
        "firmware": {},
        "packed": old.packed | {"inputs.single": [count]},
    }
    return msgspec.json.encode(header).decode(), arrays | {
        "inputs.single": np.zeros(-(-count // 8), np.uint8),
        "inputs.precisions": np.zeros(count, np.uint8),
        "inputs.centres": np.zeros(count, np.float32),
        "inputs.gains": np.ones(count, np.float32),
    }
