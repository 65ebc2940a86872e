"""The frozen reader of format version 1, and its migration to version 2. It uses nothing that a release may change."""

import re
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

_RENAMED = {"bits": "stage0", "output": "head"}
_ADDED_TO_FRONTENDS: dict[str, dict[str, Any]] = {
    "image": {"background": "white", "levels": [0, 65_535]},
    "window": {"rate": None, "clock": None, "tick": None, "line_is_by_channel": False}
    | {name: [] for name in ("single", "blank", "sensors", "line", "lows", "highs", "faintest")},
}


class _Text(msgspec.Struct):
    """The keys of a front end that the migration reads."""

    kind: Literal["table", "image", "audio", "window"]
    blanks: tuple[str, ...] = ()
    units: dict[str, str] = {}


class _Training(msgspec.Struct, forbid_unknown_fields=True):
    method: str
    settings: dict[str, Any]
    class_counts: list[int]
    losses: list[float]
    validation_accuracy: float | None
    trial: dict[str, Any] | None


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    shape: Annotated[list[int], msgspec.Meta(max_length=8)]
    names: list[str] | None
    categories: dict[int, list[str]]
    ignored: list[str]
    banks: Annotated[list[dict[str, Any]], msgspec.Meta(max_length=1000)]
    labels: list[str | int | float | bool]
    logit_scale: float
    frontend: dict[str, Any] | None
    training: _Training
    packed: dict[str, Any]


def migrate(text: str, arrays: dict[str, NDArray[Any]]) -> tuple[str, dict[str, NDArray[Any]]]:
    """The bits and banks become stages, the bias joins a head, and the new steps of conversion are switched off."""
    old, count = msgspec.json.decode(text, type=_Header), arrays.get("inputs.kinds", np.empty(0)).size
    cells = _Text("table") if old.frontend is None else msgspec.convert(old.frontend, _Text)
    frontend = None
    if old.frontend is not None:
        frontend = {key: value for key, value in old.frontend.items() if key not in ("blanks", "units")}
        frontend |= {"kind": cells.kind.replace("table", "tabular"), "separator": "", "decimal": None}
        frontend |= _ADDED_TO_FRONTENDS.get(cells.kind, {})
    training = msgspec.structs.asdict(old.training)
    trial = training.pop("trial")
    header = {
        "version": 2,
        "inputs": {
            "shape": old.shape,
            "axes": _axes(old.shape),
            "channels_first": False,
            "names": old.names,
            "categories": old.categories,
            "ignored": old.ignored,
            "units": {at: cells.units[name] for at, name in enumerate(old.names or ()) if name in cells.units},
            "missing_words": cells.blanks,
            "decimal": ".",
        },
        "stages": [{"kind": "compare"}, *old.banks],
        "head": {"kind": "class", "labels": old.labels, "logit_scale": old.logit_scale},
        "frontend": frontend,
        "training": training | {"evaluation": trial and trial | {"groups": 0, "effective_groups": 0, "folds": 1}},
        "firmware": {"mcu": None, "floats": True, "labels": True, "flash": None, "ram": None},
        "packed": {_renamed(name): shape for name, shape in old.packed.items()} | {"inputs.single": [count]},
    }
    return msgspec.json.encode(header).decode(), {_renamed(name): array for name, array in arrays.items()} | {
        "inputs.single": np.zeros(-(-count // 8), np.uint8),
        "inputs.precisions": np.zeros(count, np.uint8),
        "inputs.centres": np.zeros(count, np.float32),
        "inputs.gains": np.ones(count, np.float32),
    }


def _renamed(name: str) -> str:
    part, _, array = name.partition(".")
    bank = re.fullmatch(r"bank([0-9]{1,3})", part)
    return f"{f'stage{int(bank[1]) + 1}' if bank else _RENAMED.get(part, part)}.{array}"


def _axes(shape: list[int]) -> list[str]:
    """Version 1 took every row of two or three axes for a picture."""
    named = {1: ["column"], 2: ["y", "x"], 3: ["channel", "y", "x"] if shape[:1] == [1] else ["y", "x", "channel"]}
    return named.get(len(shape), [f"axis {at}" for at in range(len(shape))])
