"""`lutsmith search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Json, Seed, Target
from lutsmith.cli.output import Row, say, show
from lutsmith.cli.train import parse_setting, summarise
from lutsmith.errors import LutsmithError
from lutsmith.learn.registry import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from lutsmith.data import Dataset, Part
    from lutsmith.study.search import Found

Workers = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Fits to run at once.  [default: one for each core]")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask scheduler's workers instead.")
]
_Columns = list[str] | None

_USUAL_TRIALS = 30


def search(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the trials, the results and the best model.")
    ] = Path("search"),
    model: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}, or the baseline bnn or deepshift.")
    ] = DEFAULT_METHOD,
    table_size: Annotated[
        str | None, typer.Option(metavar="SIZES", help="A budget such as 4KiB, or several to sweep: 1KiB,4KiB,16KiB.")
    ] = None,
    flash: Annotated[str | None, typer.Option(metavar="SIZES", help="The same, for all of the C.")] = None,
    luts: Annotated[str | None, typer.Option(metavar="COUNTS", help="The same, in Xilinx LUTs.")] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100_000,
            help=f"Settings to try for each budget, the defaults first.  [default: {_USUAL_TRIALS}, or 1 in a sweep]",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Fix this parameter. Repeatable.")
    ] = None,
    target: Target = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="Data to score the best model on.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="As in train.")] = None,
    drop: Annotated[_Columns, typer.Option(metavar="COLUMN", help="As in train.")] = None,
    keep: Annotated[_Columns, typer.Option(metavar="COLUMN", help="As in train.")] = None,
    category: Annotated[_Columns, typer.Option(metavar="COLUMN", help="As in train.")] = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    jobs: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Find a model's best settings on validation rows, then train and score it. Run it again to resume."""
    from lutsmith.data import Options, load_dataset
    from lutsmith.study.fits import build
    from lutsmith.study.folders import study_folder
    from lutsmith.study.search import search as find_best
    from lutsmith.study.sweeps import budgets_of, write_results
    from lutsmith.study.workers import open_pool
    from lutsmith.workflow.splitting import without_copied_tests

    given = dict(map(parse_setting, settings or []))
    budgets = budgets_of({"table_size": table_size, "flash": flash, "luts": luts})
    for budget in budgets:
        build(model, given | budget, seed)
    trials = trials or (_USUAL_TRIALS if len(budgets) == 1 else 1)
    options = Options(target, group, drop or (), keep or (), category or (), header, decimal, encoding=encoding)
    dataset = without_copied_tests(load_dataset(data, options, test))
    searched, tested = _parts(dataset, seed)
    results, rows = [], list[Row]()
    with study_folder(output), open_pool(searched, jobs, cluster) as pool:
        for budget in budgets:
            database, suffix = output / "trials.db", "".join(f"-{limit}" for limit in budget.values() if budgets[1:])
            found = find_best(
                pool, searched, model, given | budget, trials=trials, seed=seed, database=database, report=say
            )
            say("Training with the best settings.")
            estimator = build(model, found.settings, seed, jobs).set_params(verbose=True)
            figures, lines = _scored(estimator, dataset, (searched, tested), seed, output / f"model{suffix}.lut")
            results.append({"method": model, "budget": budget} | found._asdict() | figures)
            rows += [*_found_rows(found), *lines, ()]
        rows.append(("results", ", ".join(map(str, write_results(results, output)))))
    show(results[0] if len(results) == 1 else {"sweep": results}, as_json, rows)


def _parts(dataset: Dataset, seed: int) -> tuple[Part, Part]:
    """Rows to search on, and rows that the search never sees: those that `train` would score on."""

    from lutsmith.workflow.splitting import folds_to_score

    if dataset.test is not None:
        return dataset.train, dataset.test
    if not (folds := folds_to_score(dataset.train, None, seed, most=1)):
        raise LutsmithError("there are too few rows to compare settings on; add data")
    [held] = folds
    return dataset.train.split(held)


def _scored(
    estimator: Any, dataset: Dataset, parts: tuple[Part, Part], seed: int, file: Path
) -> tuple[dict[str, Any], list[Row]]:
    from lutsmith.learn.base.estimator import TableClassifier
    from lutsmith.sizes import format_size
    from lutsmith.study.fits import fit
    from lutsmith.workflow.fitting import fit_and_score

    if isinstance(estimator, TableClassifier):
        trained = fit_and_score(estimator, dataset, None, seed, say, most_folds=1)
        trained.save(file)
        figures, rows = summarise(trained)
        return figures | {"model": str(file)}, [*rows, ("saved", file)]
    _, accuracy, size, _ = fit(estimator, *parts)
    rows = [("accuracy", f"{accuracy:.2%}"), ("table size", format_size(size))]
    return {"accuracy": accuracy, "table_bytes": size}, rows


def _found_rows(found: Found) -> list[Row]:
    settings = " ".join(f"--set {name}={value}".replace(", ", ",") for name, value in found.settings.items())
    return [
        ("trials", f"{found.completed} completed, {found.stopped_early} stopped early"),
        ("best settings", settings or "the defaults"),
        ("validation accuracy", f"{found.validation_accuracy:.2%}"),
    ]
