"""The report: one HTML page with no scripts, and nothing to fetch."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from lutsmith.lower.fpga.circuit import Circuit
from lutsmith.lower.mcu.flash import flash_breakdown
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.model import Array, AudioFrontend
from lutsmith.model.training import UNKNOWN
from lutsmith.report.baselines import Entry
from lutsmith.report.scores import Score
from lutsmith.report.signals import Pattern, Timeline
from lutsmith.report.usage import named_inputs, pins_by_input
from lutsmith.runtime.model import Model
from lutsmith.sizes import format_size

_LARGEST_MATRIX = 30
_MOST_ROWS_LISTED = 40
_CURVE_POINTS = 200
_MAP_SIDE = 336  # CSS pixels
_MAP_COLOURS = np.array([(241, 245, 249), (191, 219, 254), (23, 37, 110)])  # unread, least read, most read


def render(
    model: Model,
    title: str,
    source: str,
    entries: Sequence[Entry],
    warning: str = "",
    timelines: Sequence[Timeline] = (),
    patterns: Sequence[Pattern] = (),
) -> str:
    """`entries` are the model's score and then its baselines'. `source` says which rows they are on."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "size": format_size,
        "grouped": "{:,}".format,
        "percent": lambda share: "\N{EN DASH}" if share is None else f"{share:.1%}",
    }
    score, pins = entries[0].score, pins_by_input(model.network)
    inputs = named_inputs(model.network)
    classes = score.by_class(model.labels)
    if len(classes) > _MOST_ROWS_LISTED:
        classes = sorted((row for row in classes if row["rows"]), key=lambda row: row["recall"])[:_MOST_ROWS_LISTED]
    most_read = np.argsort(-pins, kind="stable")[:_MOST_ROWS_LISTED].tolist()
    return environment.get_template("report.html").render(
        title=title,
        source=source,
        warning=warning,
        model=model,
        entries=entries,
        score=score,
        classes=classes,
        matrix=_matrix(score) if score.classes <= _LARGEST_MATRIX else None,
        mistakes=sorted((c for c in score.cells if c[0] != c[1]), key=lambda cell: -cell[2])[:_MOST_ROWS_LISTED],
        labels=[*model.labels, "(not in training)"],
        curve=_curve(model.training.losses),
        table_bytes=model.network.table_bytes,
        flash=flash_breakdown(model.network),
        ram=ram_bytes(model.network),
        luts=None if model.network.slides else Circuit(model.network).luts(),
        timelines=timelines,
        patterns=patterns,
        rate=getattr(model.frontend, "rate", None),
        input_count=len(pins),
        inputs_read=np.count_nonzero(pins),
        inputs={inputs.name(column): int(pins[column]) for column in most_read},
        pixel_map=_pixel_map(model, pins) if model.inputs.picture else None,
        recipe=model.frontend.recipe() if model.frontend else [],
    )


def _matrix(score: Score) -> list[list[int]]:
    """A row for each class, and a last one for unknown labels if there are any."""
    matrix = np.zeros((score.classes + any(cell[0] == UNKNOWN for cell in score.cells), score.classes), np.int64)
    for truth, predicted, rows in score.cells:
        matrix[truth, predicted] += rows
    return matrix.tolist()


def _curve(losses: Sequence[float]) -> dict[str, Any] | None:
    """Points in the unit square, with `y` measured from the top."""
    if len(losses) < 2 or not 0 < (top := max(losses)) < math.inf:
        return None
    steps = np.unique(np.linspace(0, len(losses) - 1, _CURVE_POINTS).round().astype(int)).tolist()
    points = [(step / (len(losses) - 1), 1 - losses[step] / top) for step in steps]
    return {"points": points, "top": top, "last": losses[-1], "passes": len(losses)}


def _pixel_map(model: Model, pins: Array) -> dict[str, Any]:
    counts = pins.reshape(model.inputs.picture or ()).sum(axis=2)
    if is_sound := isinstance(model.frontend, AudioFrontend):
        counts = counts.T[::-1]  # time runs to the right, as in a spectrogram
    stops = [0, 1, max(2, counts.max())]
    colours = np.stack([np.interp(counts, stops, channel) for channel in _MAP_COLOURS.T], axis=2)
    png = io.BytesIO()
    Image.fromarray(colours.astype(np.uint8)).save(png, "PNG")
    height, width = (max(24, round(side * _MAP_SIDE / max(counts.shape))) for side in counts.shape)
    return {
        "png": base64.b64encode(png.getvalue()).decode(),
        "width": width,
        "height": height,
        "most": int(counts.max()),
        "is_sound": is_sound,
    }
