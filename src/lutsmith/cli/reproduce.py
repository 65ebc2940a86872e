"""`lutsmith reproduce`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lutsmith.cli.options import Json
from lutsmith.cli.output import say
from lutsmith.cli.search import Cluster, Workers
from lutsmith.cli.train import Device
from lutsmith.errors import LutsmithError


class Experiment(StrEnum):
    soon_table = "soon-table"
    soon_ablation = "soon-ablation"
    coin = "coin"


def reproduce(
    experiment: Annotated[Experiment, typer.Argument(show_default=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the table, its plot and each run's result.")
    ] = Path("reproduction"),
    only: Annotated[
        list[str] | None, typer.Option(metavar="ROW", help="Run only this row or data set. Repeatable.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only this model. Repeatable.")] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Seeds for each figure.  [default: as in the docs]")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Epochs of each fit.  [default: as in the docs]")] = None,
    synth: Annotated[bool, typer.Option(help="coin: synthesise the weightless models.")] = True,
    device: Annotated[Device, typer.Option(help="Where lut, soon and uleen train.")] = Device.cpu,
    jobs: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Run one of the papers' experiments, beside its published figures. Run it again to resume."""
    from lutsmith.study.experiments import load_rows
    from lutsmith.study.folders import study_folder
    from lutsmith.study.reproduce import Plan, Results
    from lutsmith.study.reproduce import reproduce as run_missing
    from lutsmith.study.tables import collect, write_up

    rows, plan = load_rows(experiment), Plan(only or (), model or (), runs, epochs, synth, device.value)
    with study_folder(output):
        results = Results(output)
        failures = run_missing(rows, plan, results, jobs=jobs, cluster=cluster, report=say)
        figures = collect(rows, plan, results)
        table = write_up(experiment, figures, output)
    print(json.dumps({"figures": [figure.plain() for figure in figures]}, indent=2) if as_json else table.rstrip())
    say(f"The table and its plot are in {output}.")
    if failures:
        raise LutsmithError(f"{len(failures)} of the data sets could not be read, so were not run. {failures[0]}")
