"""A small program around the exported code. It answers requests, on the host or on an emulated chip."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lutsmith.lower.mcu.layout import input_type
from lutsmith.model import Array, Network
from lutsmith.targets.base import Answers, Mismatch
from lutsmith.targets.c.emit import render

# What one row of a request is, and the 32-bit numbers that answer it:
#   codes     the inputs' codes      -> class, timer ticks, stack bytes, scores
#   window    a window's samples     -> the same
#   floats    the inputs' readings   -> class, codes
#   doubles   the same
#   integers  the inputs' readings   -> codes
#   readings  the channels' readings -> samples, from each of the two functions
RequestKind = Literal["codes", "window", "floats", "doubles", "integers", "readings"]
Rows = Mapping[RequestKind, Array]

CLASS, TICKS, STACK, SCORES = 0, 1, 2, slice(3, None)


def source_folder(folder: Path, target: str) -> Path:
    return folder.resolve() / ("src" if target == "arduino" else "")


def source_files(sources: Path, prefix: str) -> list[Path]:
    return [sources / f"{prefix}.c", sources / f"{prefix}_encode.c"]


def write_harness(work: Path, prefix: str, requests: Rows, board: str, **settings: Any) -> None:
    context = {"p": prefix, "P": prefix.upper(), "kinds": list(requests), "board": board}
    (work / "harness.c").write_text(render("harness.c", context, **settings))


def request_bytes(network: Network, requests: Rows) -> list[Array]:
    """For each kind, `[rows, bytes]`: the kind's number and then the row."""
    types: dict[str, Any] = {
        "codes": input_type(network),
        "window": np.int16,
        "doubles": np.float64,
        "integers": np.int64,
    }
    messages = []
    for number, (kind, rows) in enumerate(requests.items(), 1):
        stored = np.ascontiguousarray(rows, types.get(kind, np.float32)).reshape(len(rows), -1).view(np.uint8)
        messages.append(np.insert(stored, 0, number, axis=1))
    return messages


def parse_replies(network: Network, requests: Rows, replies: bytes) -> Rows:
    scored = SCORES.start + len(network.head)
    inputs = len(network.inputs)
    known = {"codes": scored, "window": scored, "floats": 1 + inputs, "doubles": 1 + inputs, "integers": inputs}
    widths = [known.get(kind, 2 * rows.shape[1]) for kind, rows in requests.items()]
    sizes = [len(rows) * width for rows, width in zip(requests.values(), widths, strict=True)]
    if len(replies) != 4 * sum(sizes):
        raise Mismatch("the exported code stopped before it had answered every row; delete it and export again")
    parts = np.split(np.frombuffer(replies, np.int32), np.cumsum(sizes)[:-1])
    return {kind: part.reshape(-1, width) for kind, part, width in zip(requests, parts, widths, strict=True)}


def as_answers(replies: Array, tool: str, notes: tuple[str, ...] = ()) -> Answers:
    return Answers(replies[:, SCORES], replies[:, CLASS], tool, notes)
