"""Searches over a list of budgets, and the files that hold their results."""

import json
from pathlib import Path
from typing import Any

from lutsmith.errors import LutsmithError
from lutsmith.files import replacing
from lutsmith.sizes import parse_size
from lutsmith.study.fits import Settings
from lutsmith.study.plots import plot_curves

# For each kind of budget: the figure that it limits, that figure's unit on the plot, and the axis.
_AXES = {
    "table_size": ("table_bytes", 1024, "table size, KiB"),
    "flash": ("flash_bytes", 1024, "flash, KiB"),
    "luts": ("luts", 1, "LUTs"),
}


def budgets_of(lists: dict[str, str | None]) -> list[Settings]:
    """The setting for each item of the one comma-separated list that is given, or else one empty setting."""
    given = {kind: text for kind, text in lists.items() if text is not None}
    if len(given) > 1:
        raise LutsmithError(f"give one kind of budget, not {' and '.join(given).replace('_', ' ')}")
    for kind, text in given.items():
        items = list(dict.fromkeys(item.replace(" ", "") for item in text.split(",")))
        if not all(map(parse_size, items)):
            raise LutsmithError(f"{text!r} lists a budget of nothing; write 1000, not 1,000, since commas make a list")
        return [{kind: parse_size(item) if kind == "luts" else item} for item in items]
    return [{}]


def write_results(results: list[dict[str, Any]], folder: Path) -> list[Path]:
    """Write `results.json` and, for a sweep, `sweep.svg`. Returns their paths."""
    record, plot = folder / "results.json", folder / "sweep.svg"
    with replacing(record) as stream:
        stream.write(json.dumps(results, indent=2).encode())
    if len(results) == 1:
        return [record]
    ((figure, unit, axis),) = (_AXES[kind] for kind in results[0]["budget"])
    curves = {
        name: [(result[figure] / unit, result[key]) for result in results]
        for name, key in (("validation", "validation_accuracy"), ("test", "accuracy"))
    }
    plot_curves(plot, {results[0]["method"]: curves}, axis, logarithmic=True)
    return [record, plot]
