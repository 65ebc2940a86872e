"""The studies' plots, as SVG files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lutsmith.files import replacing

Curves = Mapping[str, Sequence[tuple[float, float]]]  # by name: points whose second value is an accuracy

PUBLISHED = ", published"  # ends the name of a curve of quoted figures, which is dotted

_PANELS_ACROSS = 3


def plot_curves(path: Path, panels: Mapping[str, Curves], across: str, *, logarithmic: bool) -> None:
    """One panel for each title, of accuracy against `across`. A name has one colour in every panel."""
    names = list(dict.fromkeys(name.removesuffix(PUBLISHED) for curves in panels.values() for name in curves))
    columns = min(len(panels), _PANELS_ACROSS)
    rows = -(-len(panels) // columns)
    figure = Figure((2.5 + 3.2 * columns, 0.6 + 2.8 * rows), layout="constrained")
    lines: dict[str, Any] = {}
    for index, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index, xlabel=across, ylabel="accuracy, %")
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
        for name, points in curves.items():
            places, accuracies = zip(*sorted(points), strict=True)
            style = "x:" if name.endswith(PUBLISHED) else "o-"
            colour = f"C{names.index(name.removesuffix(PUBLISHED)) % 10}"
            (lines[name],) = axes.plot(places, [100 * accuracy for accuracy in accuracies], style, color=colour)
        if logarithmic:
            axes.set_xscale("log")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
    with replacing(path) as stream, matplotlib.rc_context({"svg.hashsalt": "lutsmith", "svg.fonttype": "none"}):
        figure.savefig(stream, format="svg", metadata={"Date": None})
