"""`lutsmith train`."""

import ast
import re
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Data, Decimal, Header, Jobs, Json, Seed, check_output, decimal_mark
from lutsmith.cli.output import Row, command, say, score_rows, show, show_table, size_figures, size_rows
from lutsmith.errors import LutsmithError
from lutsmith.files import is_stream
from lutsmith.learn.registry import DEFAULT_METHOD, METHODS, make_estimator

if TYPE_CHECKING:
    from lutsmith.data import Dataset
    from lutsmith.model.core import Model

_MOST_COLUMNS_LISTED = 40


class Features(StrEnum):
    mfcc = "mfcc"
    logmel = "logmel"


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
        str | None, _option("SIZE", "Budget for all of the C: tables, wires, thresholds and code.")
    ] = None,
    mcu: Annotated[
        str | None,
        _option("CHIP", "With --flash: count only atmega328p's, cortex-m0's or cortex-m3's code.  [default: fit all]"),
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
    keep: Annotated[list[str] | None, _option("COLUMN", "Use a column that would be left out. Repeatable.")] = None,
    category: Annotated[list[str] | None, _option("COLUMN", "Treat these numbers as categories. Repeatable.")] = None,
    header: Header = None,
    decimal: Decimal = None,
    size: Annotated[str | None, _option("WxH", "Pictures: resize to this, such as 32x24.")] = None,
    colour: Annotated[
        bool | None, typer.Option("--colour/--grey", help="Pictures: keep or drop colour.", show_default=False)
    ] = None,
    features: Annotated[Features | None, typer.Option(help="Sound: mfcc for words, logmel for machines.")] = None,
    window: Annotated[int | None, _option("N", "Recordings: samples in a window.  [default: 64]", min=2)] = None,
    hop: Annotated[
        int | None, _option("N", "Recordings: samples between windows.  [default: window / 4]", min=1)
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    device: Annotated[Device, typer.Option(help="Where to train. cuda needs the gpu extra.")] = Device.cpu,
    as_json: Json = False,
) -> None:
    """Train a model, score it on rows that it has not seen, and save it.

    If a long run is interrupted, the same command goes on from its last checkpoint.
    """
    from lutsmith.cli.fitting import fit_and_score
    from lutsmith.data import Options, load_dataset

    check_output(output, data, test)
    named = {"class_weight": class_weight and class_weight.value, "mcu": mcu}
    parameters = dict(map(parse_setting, settings or [])) | {name: value for name, value in named.items() if value}
    estimator = make_estimator(
        model, seed=seed, n_jobs=jobs, table_size=table_size, flash=flash, luts=luts, settings=parameters
    )
    known = estimator.get_params()
    if device != Device.cpu:
        if "device" not in known:
            raise LutsmithError(f"the {model} model trains on the CPU only; leave out --device")
        estimator.set_params(device=device.value).check_parameters()
    if "checkpoint" in known and "checkpoint" not in parameters and not is_stream(output):
        estimator.set_params(checkpoint=f"{output}.checkpoint")
    options = Options(
        target=target,
        group=group,
        drop=drop or (),
        keep=keep or (),
        category=category or (),
        header=header,
        decimal=decimal_mark(decimal),
        size=_picture_size(size),
        colour=colour,
        features=features and features.value,  # type: ignore[arg-type]
        window=window,
        hop=hop,
    )
    dataset = load_dataset(data, options, test)
    if holdout is not None and dataset.test is not None:
        raise LutsmithError("there is test data to score on, so --holdout would do nothing; leave it out")
    summary = f"{len(dataset.train):,} rows of {dataset.description}, in {len(dataset.schema.labels):,} classes"
    if as_json:
        say(summary)
    else:
        show_table([(summary,)])
        show_table([*_column_rows(dataset), ()], indent="  ")
    trained = fit_and_score(estimator, dataset, holdout, seed)
    trained.save(output)

    figures, rows = summarise(trained)
    figures |= {"model": str(output), "columns": [decision._asdict() for decision in dataset.decisions]}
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
    from lutsmith.report.trials import trial_origin, trial_score

    sizes, score, trial = size_figures(model), trial_score(model), model.training.trial
    figures = {"method": model.training.method, "accuracy": None, **sizes}
    if score is None or trial is None:
        return figures, size_rows(sizes)
    origin = trial_origin(trial)
    return figures | score.figures() | {"scored_on": origin}, score_rows(score, origin) + size_rows(sizes)


def _column_rows(dataset: Dataset) -> list[Row]:
    """Every column's fate or, for a wide table, the unusual ones and a count of the rest."""
    decisions = dataset.decisions
    if len(decisions) <= _MOST_COLUMNS_LISTED:
        return list(decisions)
    ranked = sorted(decisions, key=lambda decision: ("label", "group", "left out", decision.role).index(decision.role))
    shown = [decision for decision in ranked if decision.role not in ("number", "channel")][:_MOST_COLUMNS_LISTED]
    rest = Counter(decision.role for decision in decisions) - Counter(decision.role for decision in shown)
    return [*shown, *((f"{count:,} more", role, "--json lists each") for role, count in rest.items())]


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise LutsmithError(f"cannot read --set {text!r}; write it like --set epochs=20")
    try:
        parsed = ast.literal_eval(value.capitalize() if value in ("true", "false", "none") else value)
    except ValueError, SyntaxError, TypeError:
        parsed = value
    return name.replace("-", "_"), parsed


def _picture_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?: ?[xX] ?([1-9][0-9]{0,5}))?", text.strip())):
        raise LutsmithError(f"cannot read --size {text!r}; write width and height like 32x24, or 32 for a square")
    return int(found[1]), int(found[2] or found[1])
