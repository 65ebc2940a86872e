"""Each experiment's results as a Markdown table and a plot."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lutsmith.files import replacing
from lutsmith.sizes import format_size, parse_size
from lutsmith.study.experiments import Cell, Row
from lutsmith.study.plots import PUBLISHED, plot_curves
from lutsmith.study.reproduce import Plan, Result, Results

_HEADINGS = {"soon": "SULEEN", "uleen": "ULEEN", "bnn": "BNN", "deepshift": "DeepShift", "lut": "Learned wiring"}
_UCI = ("ecoli", "iris", "letter", "satimage", "vehicle", "vowel", "wine")
_NOT_RUN = "not run"

_Panels = dict[str, dict[str, list[tuple[float, float]]]]


class Figure(NamedTuple):
    """A cell, with the results that it has so far."""

    row: Row
    cell: Cell
    results: list[Result]

    @property
    def name(self) -> str:
        return self.cell.name or _HEADINGS[self.cell.method]

    @property
    def accuracy(self) -> float:
        return statistics.fmean(result.accuracy for result in self.results)

    def measured(self) -> str:
        """Like `96.0 ± 0.2 (10 x 240)`: the mean and standard deviation, of so many runs of so many epochs."""
        if not self.results:
            return _NOT_RUN
        percents, epochs = [100 * result.accuracy for result in self.results], self.results[0].epochs
        spread = f" ± {statistics.stdev(percents):.2f}" if len(percents) > 1 else ""
        return f"{100 * self.accuracy:.2f}{spread} ({len(percents)}{f' x {epochs}' if epochs else ''})"

    def plain(self) -> dict[str, Any]:
        facts = {"row": self.row.name, "name": self.name, "method": self.cell.method, "runs": len(self.results)}
        facts |= {"published": self.cell.published and round(self.cell.published / 100, 4), "accuracy": None}
        if self.results:
            first = self.results[0]
            facts |= {key: getattr(first, key) for key in first.__struct_fields__ if key != "run"}
            facts |= {"settings": first.run.settings, "accuracy": self.accuracy}
        return facts


def collect(rows: list[Row], plan: Plan, results: Results) -> list[Figure]:
    return [
        Figure(row, cell, [result for run in plan.runs_of(row, cell) if (result := results.get(run))])
        for row in rows
        for cell in row.cells
    ]


def write_up(experiment: str, figures: list[Figure], folder: Path) -> str:
    """Write `EXPERIMENT.md` and, if there is anything to draw, `EXPERIMENT.svg`. Returns the Markdown."""
    layout, across, logarithmic = _LAYOUTS[experiment]
    table, panels = layout(figures)
    text = f"{table}\nTest accuracy in percent: mean ± standard deviation (runs x epochs).\n"
    with replacing(folder / f"{experiment}.md") as stream:
        stream.write(text.encode())
    if panels:
        plot_curves(folder / f"{experiment}.svg", panels, across, logarithmic=logarithmic)
    return text


def _markdown(headings: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [headings, ["---"] * len(headings), *lines])


def _grouped(figures: Iterable[Figure], key: Callable[[Figure], Any]) -> dict[Any, list[Figure]]:
    groups: dict[Any, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(key(figure), []).append(figure)
    return groups


def _add_point(panels: _Panels, title: str, name: str, place: float, accuracy: float) -> None:
    panels.setdefault(title, {}).setdefault(name, []).append((place, accuracy))


def _beside(measured: str, published: float | None) -> str:
    return measured if published is None else f"{measured} [{published:g}]"


def _unused(figure: Figure) -> str:
    """The size of a model that left much of its budget unused."""
    size = max((result.table_bytes for result in figure.results), default=0)
    return f" in {format_size(size)}" if 0 < size < 0.8 * parse_size(figure.cell.settings["table_size"]) else ""


def _soon_table(figures: list[Figure]) -> tuple[str, _Panels]:
    names = list(_grouped(figures, lambda figure: figure.name))
    lines, panels = [], _Panels()
    for title, some in _grouped(figures, lambda figure: figure.row.name).items():
        cells = {figure.name: _beside(figure.measured() + _unused(figure), figure.cell.published) for figure in some}
        sizes = dict.fromkeys(figure.cell.settings["table_size"] for figure in some)
        lines.append([title, " / ".join(sizes), *(cells.get(name, "") for name in names)])
    uci = _grouped((figure for figure in figures if figure.row.data in _UCI), lambda figure: figure.name)
    lines.append(["mean of the UCI sets", "", *(_mean(uci.get(name, [])) for name in names)])
    for figure in (figure for figure in figures if figure.results):
        size = parse_size(figure.cell.settings["table_size"]) / 1024
        _add_point(panels, figure.row.data, figure.name, size, figure.accuracy)
        if figure.cell.published is not None:
            _add_point(panels, figure.row.data, figure.name + PUBLISHED, size, figure.cell.published / 100)
    return _markdown(["Data", "Table size", *names], lines) + "\nThe paper's figures are in square brackets.", panels


def _mean(figures: list[Figure]) -> str:
    published = [figure.cell.published for figure in figures if figure.cell.published is not None]
    complete = len(figures) == len(_UCI) and all(figure.results for figure in figures)
    measured = f"{100 * statistics.fmean(figure.accuracy for figure in figures):.2f}" if complete else _NOT_RUN
    return _beside(measured, round(statistics.fmean(published), 1) if published else None)


def _ablation(figures: list[Figure]) -> tuple[str, _Panels]:
    groups = _grouped(figures, lambda figure: (figure.row.data, figure.name))
    lines = [[data, name, *(figure.measured() for figure in some)] for (data, name), some in groups.items()]
    panels = _Panels()
    for figure in (figure for figure in figures if figure.results):
        _add_point(panels, figure.row.data, figure.name, figure.cell.settings["hashes"], figure.accuracy)
    hashes = dict.fromkeys(f"K={figure.cell.settings['hashes']}" for figure in figures)
    return _markdown(["Data", "Filter", *hashes], lines), panels


def _coin(figures: list[Figure]) -> tuple[str, _Panels]:
    lines, panels = [], _Panels()
    for figure in figures:
        cell, first = figure.cell, figure.results[0] if figure.results else None
        if first and first.luts is not None:
            area = [f"{count:,}" for count in (first.luts, first.flip_flops, first.block_rams, first.cycles)]
        else:
            area = ["" if cell.circuit is None else _NOT_RUN] * 4
        quoted = [f"{count:,}" if count else "" for count in (cell.published_luts, cell.published_flip_flops)]
        size = format_size(first.table_bytes) if first else ""
        lines.append([figure.name, figure.measured(), cell.published or "", size, *area, *quoted])
        if first:
            _add_point(panels, figure.row.data, figure.name, first.table_bytes / 1024, figure.accuracy)
    headings = ["Model", "Accuracy", "Published", "Table size", "LUTs", "Flip-flops", "Block RAMs", "Cycles"]
    remark = "\nArea is Yosys's for Xilinx 7-series, with the encoder. Published area is Vivado's, without it."
    return _markdown([*headings, "Published LUTs", "Published flip-flops"], lines) + remark, panels


_LAYOUTS = {
    "soon-table": (_soon_table, "table size, KiB", True),
    "soon-ablation": (_ablation, "hashes, K", False),
    "coin": (_coin, "table size, KiB", True),
}
