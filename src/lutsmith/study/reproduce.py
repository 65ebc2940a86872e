"""Running an experiment's fits. Each result is saved as it arrives, so an interrupted run loses little."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lutsmith.data import Part
from lutsmith.errors import LutsmithError
from lutsmith.files import replacing
from lutsmith.runtime.model import Model
from lutsmith.study.experiments import Cell, Row, check_names, load_parts
from lutsmith.study.fits import Settings, build, fit
from lutsmith.study.workers import open_pool

_ON_CARD = ("lut", "soon", "uleen")


class Run(msgspec.Struct, frozen=True):
    """Everything that decides a result."""

    data: str
    method: str
    settings: Settings
    seed: int
    circuit: dict[str, Any] | None


class Result(msgspec.Struct, omit_defaults=True):
    run: Run
    accuracy: float
    table_bytes: int
    epochs: int | None = None
    luts: int | None = None
    flip_flops: int | None = None
    block_rams: int | None = None
    cycles: int | None = None  # from one inference to the next


class Plan(NamedTuple):
    """Which part of an experiment to run, and how hard. What is left out follows the settings file."""

    rows: Sequence[str] = ()
    methods: Sequence[str] = ()
    runs: int | None = None
    epochs: int | None = None
    synthesis: bool = True
    device: str = "cpu"  # for the methods that have GPU kernels

    def runs_of(self, row: Row, cell: Cell) -> list[Run]:
        settings = cell.settings | ({"epochs": self.epochs} if self.epochs and "epochs" in cell.settings else {})
        return [
            Run(row.data, cell.method, settings, seed, cell.circuit if self.synthesis and not seed else None)
            for seed in range(self.runs or cell.runs)
        ]


class Results:
    """One JSON file for each run, named after it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "runs"
        self._folder.mkdir(exist_ok=True)

    def _path(self, run: Run) -> Path:
        digest = hashlib.sha256(msgspec.json.encode(run, order="sorted")).hexdigest()[:12]
        return self._folder / f"{run.data}-{run.method}-{run.seed}-{digest}.json"

    def get(self, run: Run) -> Result | None:
        try:
            return msgspec.json.decode(self._path(run).read_bytes(), type=Result)
        except FileNotFoundError, msgspec.DecodeError:
            return None

    def put(self, result: Result) -> None:
        with replacing(self._path(result.run)) as stream:
            stream.write(msgspec.json.encode(result))


def reproduce(
    rows: list[Row],
    plan: Plan,
    results: Results,
    *,
    jobs: int | None,
    cluster: str | None,
    report: Callable[[str], None],
) -> list[str]:
    """Do the planned runs that have no result yet. Returns the reasons for which data sets could not be read."""
    failures = []
    for data, runs in _missing(rows, plan, results, report).items():
        try:
            parts = load_parts(data)
        except LutsmithError as error:
            failures.append(f"{data}: {error}")
            continue
        with open_pool(parts, jobs, cluster) as pool:
            while runs or len(pool):
                while runs and pool.has_room:
                    pool.submit(runs[0], _measure, runs.pop(0), plan.device)
                run, result = pool.next_result()
                results.put(result)
                report(f"{data}, {run.method}, seed {run.seed}: {result.accuracy:.2%}; {len(runs) + len(pool)} to go")
    return failures


def _missing(rows: list[Row], plan: Plan, results: Results, report: Callable[[str], None]) -> dict[str, list[Run]]:
    check_names(plan.rows, [name for row in rows for name in (row.data, row.name)], "row")
    check_names(plan.methods, [cell.method for row in rows for cell in row.cells], "model")
    missing: dict[str, list[Run]] = {}
    for row in rows:
        if plan.rows and not {row.name, row.data} & set(plan.rows):
            continue
        if not (plan.rows or row.is_at_hand):
            report(f"{row.name}: its data is not in the cache; ask for it with --only {row.name} to download it")
            continue
        cells = [cell for cell in row.cells if not plan.methods or cell.method in plan.methods]
        for run in (run for cell in cells for run in plan.runs_of(row, cell) if results.get(run) is None):
            build(run.method, run.settings, run.seed)  # a missing extra should not wait for the other fits
            missing.setdefault(row.data, []).append(run)
    return missing


def _measure(parts: tuple[Part, Part], run: Run, device: str) -> Result:
    settings = run.settings | ({"device": device} if device != "cpu" and run.method in _ON_CARD else {})
    estimator, accuracy, size, epochs = fit(build(run.method, settings, run.seed), *parts)
    area = {} if run.circuit is None else _area(estimator.model_, run.circuit)
    return Result(run, accuracy, size, epochs, **area)


def _area(model: Model, options: dict[str, Any]) -> dict[str, int]:
    from lutsmith.targets.folder import export
    from lutsmith.targets.verilog.synth import synthesise

    with tempfile.TemporaryDirectory(prefix="lutsmith-") as folder:
        export(model, folder, to="verilog", **options)
        used = synthesise(folder, "xc7")
    return {"luts": used.luts, "flip_flops": used.flip_flops, "block_rams": used.block_rams, "cycles": used.interval}
