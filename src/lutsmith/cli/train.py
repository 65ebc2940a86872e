"""`lutsmith train`."""

import ast
from collections import Counter
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Jobs, Json, Seed
from lutsmith.cli.output import Row, command, say, score_rows, show, show_table, size_figures, size_rows, some
from lutsmith.errors import LutsmithError
from lutsmith.learn.registry import DEFAULT_METHOD, METHODS
from lutsmith.notes import counted

if TYPE_CHECKING:
    from lutsmith.data import Dataset
    from lutsmith.runtime.model import Model

_MOST_COLUMNS_LISTED = 40


class Features(StrEnum):
    words = "words"
    spectrum = "spectrum"
    mfcc = "mfcc"
    logmel = "logmel"
    statistics = "statistics"


class ClassWeight(StrEnum):
    balanced = "balanced"


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


def _option(metavar: str, text: str, *names: str, **rules: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **rules)


def train(
    data: Data,
    output: Annotated[Path, _option("FILE", "The .lut file to write.", "--output", "-o")],
    target: Annotated[
        str | None,
        _option(
            "COLUMN",
            "The column of labels, by name or by number from 1.  [default: label, class, target, y or the last]",
        ),
    ] = None,
    test: Annotated[str | None, _option("DATA", "Data to score the model on.")] = None,
    model: Annotated[str, _option("NAME", f"One of {', '.join(METHODS)}.")] = DEFAULT_METHOD,
    table_size: Annotated[str | None, _option("SIZE", "Budget for the tables alone, such as 16KiB.")] = None,
    flash: Annotated[
        str | None, _option("SIZE", "Budget for all the C that the sketch calls, conversion from floats included.")
    ] = None,
    ram: Annotated[str | None, _option("SIZE", "Budget for the inputs or a stream's state, and the stack.")] = None,
    mcu: Annotated[
        str | None,
        _option("CHIP", "Fit the atmega328p or cortex-m0, -m3 or -m4, and count only its code.  [default: any]"),
    ] = None,
    luts: Annotated[int | None, _option("N", "Budget in Xilinx LUTs for the whole circuit.", min=1)] = None,
    settings: Annotated[
        list[str] | None, _option("NAME=VALUE", "A parameter of the estimator. Repeatable.", "--set")
    ] = None,
    class_weight: Annotated[ClassWeight | None, typer.Option(help="Make rare classes count as much as others.")] = None,
    group: Annotated[
        str | None,
        _option(
            "COLUMN",
            "Keep rows that share this column's value, such as a speaker, on one side of every split. "
            "For files, the number of a part of their names, or the word folder.",
        ),
    ] = None,
    holdout: Annotated[
        float | None,
        _option(
            "SHARE",
            "Share of rows to score on if there is no test data; 0 for no score.  [default: up to 0.2]",
            min=0,
            max=0.9,
        ),
    ] = None,
    drop: Annotated[list[str] | None, _option("COLUMN", "Leave this column out. Repeatable.")] = None,
    keep: Annotated[
        list[str] | None,
        _option(
            "COLUMN",
            "Use a column that would be left out, and its words as they are spelt. "
            "Beside an array of signals, another array. Repeatable.",
        ),
    ] = None,
    category: Annotated[list[str] | None, _option("COLUMN", "Treat these numbers as categories. Repeatable.")] = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    size: Annotated[str | None, _option("WxH", "Pictures: resize to this, such as 32x24.")] = None,
    colour: Annotated[
        bool | None, typer.Option("--colour/--grey", help="Pictures: keep or drop colour.", show_default=False)
    ] = None,
    features: Annotated[
        Features | None,
        typer.Option(
            help="A spectrum on the chip: words, or spectrum for anything steady. "
            "With Verilog: mfcc or logmel for sound, and statistics for recordings."
        ),
    ] = None,
    axes: Annotated[
        str | None, _option("NAMES", "Arrays: a row is time, time,channel, channel,time, y,x or y,x,channel.")
    ] = None,
    rate: Annotated[float | None, _option("HZ", "Signals: time steps a second, for the sketch and timelines.")] = None,
    window: Annotated[
        int | None,
        _option("N", "Recordings: samples in a window; 1 if each line is an example.  [default: chosen]", min=1),
    ] = None,
    hop: Annotated[int | None, _option("N", "Recordings: samples between windows.  [default: chosen]", min=1)] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    device: Annotated[Device, typer.Option(help="Where to train. cuda needs the gpu extra.")] = Device.cpu,
    as_json: Json = False,
) -> None:
    """Train a model, score it on rows that it has not seen, and save it.

    If a long run is interrupted, the same command goes on from its last checkpoint.
    """
    from lutsmith.workflow.training import prepare

    job = prepare(
        data,
        output=output,
        test=test,
        model=model,
        table_size=table_size,
        flash=flash,
        ram=ram,
        mcu=mcu,
        luts=luts,
        set=dict(map(parse_setting, settings or [])),
        class_weight=class_weight and class_weight.value,
        holdout=holdout,
        seed=seed,
        jobs=jobs,
        device=device.value,
        verbose=True,
        target=target,
        group=group,
        drop=drop,
        keep=keep,
        category=category,
        header=header,
        decimal=decimal,
        encoding=encoding,
        size=size,
        colour=colour,
        features=features and features.value,
        window=window,
        hop=hop,
        axes=axes,
        rate=rate,
        say=say,
        on_read=(lambda dataset: None) if as_json else partial(_show_recordings, is_fixed=bool(window and hop)),
    )
    dataset = job.dataset
    summary = f"{len(dataset.train):,} rows of {dataset.description}, in {len(dataset.schema.labels):,} classes"
    if as_json:
        say(summary)
    else:
        show_table([(summary,)])
        show_table([*_column_rows(dataset) * (dataset.recordings is None), ()], indent="  ")
    trained = job.run(say)

    figures, rows = summarise(trained)
    figures |= {
        "model": str(output),
        "labels": trained.labels,
        "columns": [decision._asdict() for decision in dataset.decisions],
    }
    if dataset.recordings is not None:
        figures["recordings"] = _recording_figures(dataset)
    to, folder = ("verilog", "rtl") if luts else ("c", "firmware")
    rows += [
        ("saved", output),
        (),
        ("next", command("export", output, "--to", to, "-o", folder)),
        ("or", command("report", output, test or data, *(["--train", data] if test else []), "-o", "report.html")),
    ]
    show(figures, as_json, rows)


def summarise(model: Model) -> tuple[dict[str, Any], list[Row]]:
    """A model's recorded score and its sizes, as figures and as rows of text."""
    from lutsmith.workflow.evaluation import recorded_score, score_origin

    sizes, score, evaluation = size_figures(model), recorded_score(model), model.training.evaluation
    figures = {"method": model.training.method, "accuracy": None, **sizes}
    if score is None or evaluation is None:
        return figures, size_rows(sizes, model)
    origin = score_origin(evaluation)
    return figures | score.figures() | {"scored_on": origin}, score_rows(score, origin) + size_rows(sizes, model)


def _recording_figures(dataset: Dataset) -> dict[str, Any]:
    assert dataset.recordings is not None
    takes = dataset.recordings[0]
    frontend: Any = dataset.schema.frontend
    return {
        "takes": len(takes),
        "files": len({take.file for take in takes}),
        "steps": sum(len(take.readings) for take in takes),
        "classes": dict(Counter(str(take.label) for take in takes)),
        "channels": frontend.channels,
        "rate": frontend.rate,
        "window": frontend.length,
        "hop": frontend.hop,
        "windows": len(dataset.train),
        "groups": len({take.group for take in takes}),
    }


def _show_recordings(dataset: Dataset, is_fixed: bool) -> None:
    """What was understood of them, before any time is spent."""
    found, frontend = _recording_figures(dataset), dataset.schema.frontend
    rate, tested = found["rate"], len((dataset.recordings or ([], []))[1])
    extent = counted(found["steps"], "time step") + (f" ({found['steps'] / rate:,.0f} s)" if rate else "")
    classes = [f"{label} ({count:,})" for label, count in sorted(found["classes"].items())]
    windows = f"{found['windows']:,} of {found['window']:,} samples, one every {found['hop']:,}"
    may_change = bool(dataset.schema.axes) and not (is_fixed or bool(getattr(frontend, "line", None)))
    rows: list[Row] = [
        (
            "recordings",
            f"{counted(found['takes'], 'take')} in {counted(found['files'], 'file')}, {extent}"
            + f"; {tested:,} more to test" * bool(tested),
        ),
        ("classes", f"{len(classes):,}: {some(classes)}"),
        ("channels", f"{len(found['channels']):,}: {some(found['channels'])}"),
        ("rate", f"{rate:g} Hz" if rate else "not known; --rate gives it"),
        ("windows", windows + ", unless others validate better" * may_change),
        ("groups", f"{found['groups']:,}, by {'the group below' if getattr(frontend, 'group', None) else 'file'}"),
    ]
    show_table(rows)
    show_table([*_column_rows(dataset), ()], indent="  ")


def _column_rows(dataset: Dataset) -> list[Row]:
    """Every column's fate or, for wide data, the unusual ones and a count of the rest."""
    decisions = dataset.decisions
    if len(decisions) <= _MOST_COLUMNS_LISTED:
        return list(decisions)
    ranked = sorted(
        decisions, key=lambda decision: ("label", "group", "clock", "left out", decision.role).index(decision.role)
    )
    shown = [decision for decision in ranked if decision.role not in ("number", "channel")][:_MOST_COLUMNS_LISTED]
    rest = Counter(decision.role for decision in decisions) - Counter(decision.role for decision in shown)
    return [*shown, *((f"{count:,} more", role, "--json lists each") for role, count in rest.items())]


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise LutsmithError(f"cannot read --set {text!r}; write it like --set epochs=20")
    try:
        parsed = ast.literal_eval(value.capitalize() if value.lower() in ("true", "false", "none") else value)
    except ValueError, SyntaxError, TypeError:
        parsed = value
    return name.replace("-", "_"), parsed
