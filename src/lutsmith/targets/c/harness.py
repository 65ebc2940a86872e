"""A small program around the exported code. It answers requests, on the host or on an emulated chip."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lutsmith.lower.mcu.layout import input_type
from lutsmith.model import Array, Network
from lutsmith.targets.base import Answers, Mismatch
from lutsmith.targets.c.emit import render, window_of

# What one row of a request is, and the 32-bit numbers that answer it:
#   codes     the inputs' codes      -> class, timer ticks, stack bytes, scores
#   window    a window's samples     -> the same
#   floats    the inputs' readings   -> class, codes
#   doubles   the same
#   integers  the inputs' readings   -> codes
#   readings  the channels' readings -> samples, from each of the two functions
#   pushes    whether to reset first, and a time step's samples
#                                    -> class, timer ticks, stack bytes, state bytes, smoothed class, and any scores
RequestKind = Literal["codes", "window", "pushes", "floats", "doubles", "integers", "readings"]
Rows = Mapping[RequestKind, Array]

CLASS, TICKS, STACK, SCORES = 0, 1, 2, slice(3, None)
STATE, SMOOTHED, PUSH_SCORES, PENDING = 3, 4, slice(5, None), -1


def source_folder(folder: Path, target: str) -> Path:
    return folder.resolve() / ("src" if target == "arduino" else "")


def source_files(sources: Path, prefix: str) -> list[Path]:
    return [sources / f"{prefix}.c", sources / f"{prefix}_encode.c"]


def write_harness(work: Path, network: Network, prefix: str, requests: Rows, board: str, **settings: Any) -> None:
    context = {"p": prefix, "P": prefix.upper(), "kinds": list(requests), "board": board, "slides": network.slides}
    context |= {"spectrum": network.spectrum, "lead_in": network.lead_in}
    (work / "harness.c").write_text(render("harness.c", context, **settings))


def request_bytes(network: Network, requests: Rows) -> list[Array]:
    """For each kind, `[rows, bytes]`: the kind's number and then the row."""
    types: dict[str, Any] = {
        "codes": input_type(network),
        "window": np.int16,
        "pushes": np.int16,
        "doubles": np.float64,
        "integers": np.int64,
    }
    messages = []
    for number, (kind, rows) in enumerate(requests.items(), 1):
        stored = np.ascontiguousarray(rows, types.get(kind, np.float32)).reshape(len(rows), -1).view(np.uint8)
        messages.append(np.insert(stored, 0, number, axis=1))
    return messages


def parse_replies(network: Network, requests: Rows, replies: bytes) -> Rows:
    scored, codes = SCORES.start + len(network.head), len(network.inputs) * (not network.slides)
    known = {"codes": scored, "window": scored, "floats": 1 + codes, "doubles": 1 + codes, "integers": codes}
    numbers, parsed = np.frombuffer(replies, np.int32, len(replies) // 4), {}
    for kind, rows in requests.items():
        width = PUSH_SCORES.start + len(network.head) if kind == "pushes" else known.get(kind, 2 * rows.shape[1])
        is_sent = np.ones((len(rows), width), bool)
        if kind == "pushes":
            is_sent[~ends_window(network, rows), PUSH_SCORES] = False
        own, numbers = np.split(numbers, [is_sent.sum()])
        if len(own) < is_sent.sum():
            raise Mismatch("the exported code stopped before it had answered every row; delete it and export again")
        parsed[kind] = np.zeros(is_sent.shape, np.int32)
        parsed[kind][is_sent] = own
    if len(numbers):
        raise Mismatch("the exported code gave more answers than there are rows; delete it and export again")
    return parsed


def ends_window(network: Network, pushes: Array) -> Array:
    """Which pushes must give an answer."""
    window, steps = window_of(network), np.arange(len(pushes))
    assert window is not None
    past_first = steps - np.maximum.accumulate(steps * pushes[:, 0]) + 1 - window.length + network.lead_in
    return (past_first >= 0) & (past_first % window.hop == 0)


def as_answers(replies: Array, tool: str, notes: tuple[str, ...] = ()) -> Answers:
    return Answers(replies[:, SCORES], replies[:, CLASS], tool, notes)
