"""Showing that an export folder, as it is on disk, equals a model.

No set of rows reaches every entry of every table, so there are two checks, and both must pass. Running the
code and comparing it with the public `predict` catches faults of the emitter and the tools. Comparing the
sources with a fresh export catches any change to the code, reached by a row or not.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from lutsmith.columns.frames import as_rows, is_frame
from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike
from lutsmith.model import Array
from lutsmith.runtime.convert import from_codes, to_codes, to_readings
from lutsmith.runtime.model import Model
from lutsmith.targets.base import Answers, Given, Mismatch, find_target
from lutsmith.targets.folder import Export, open_export
from lutsmith.targets.pipelines import as_model
from lutsmith.targets.probes import probe_codes

_MOST_PROBES = 4096
# A comment that synthesis tools obey, or that a backslash carries onto the next line, is code.
_COMMENT = r"(?!/[/*]\s*(?:synthesis|synopsys|pragma))(?:/\*.*?\*/|//[^\n]*(?<![\\/])$)"
_TOKEN = re.compile(rf"""(?P<comment>{_COMMENT})|"(?:\\.|[^"\\])*"|\w+|\S""", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Verification:
    """What was checked. All of it passed."""

    target: str
    tool: str
    data_rows: int
    generated_rows: int
    notes: tuple[str, ...]
    proof: str | None

    @property
    def rows(self) -> int:
        return self.data_rows + self.generated_rows


def verify(
    model: Any,
    folder: PathLike,
    rows: Any = None,
    *,
    recordings: Sequence[Array] = (),
    prove: bool = False,
    max_rows: int | None = None,
    **settings: Any,
) -> Verification:
    """Run the code in an export folder on `rows` and on generated rows, and raise `Mismatch` unless it
    equals the model. `max_rows` caps each kind of row; by default, only a slow simulation is capped.

    `model` is whatever `export` was given. `recordings` are for a model of sensor windows: readings, each
    `[time, channels]`, with NaN for gaps.
    """
    exported, trained, model = open_export(folder), model, as_model(model)
    target = find_target(exported.target)
    if prove and target.prove is None:
        raise LutsmithError(f"only Verilog can be proved, and {folder} holds {exported.target} code")
    if "mcu" in settings and exported.target == "verilog":
        raise LutsmithError(f"only C runs on a microcontroller, and {folder} holds Verilog; leave out --mcu")
    if not exported.is_of(model):
        raise Mismatch(f"{folder} was exported from another model; export this one")
    fresh = target.emit(model.network, exported.options)
    sources = {name: text for name, text in fresh.items() if name.endswith(target.sources)}
    if missing := [name for name in sources if not (exported.folder / name).is_file()]:
        raise Mismatch(f"{exported.folder / missing[0]} is missing; export again")

    budget = target.row_budget(model.network, exported.options) if max_rows is None else max_rows
    batches = rows_to_check(model, rows, budget)
    codes = np.concatenate([to_codes(model.inputs, batch) for batch in batches])
    given = given_data(model, None if rows is None else batches[0], recordings)
    answers = target.run(exported.folder.resolve(), model.network, exported.options, codes, given, **settings)
    check_answers(model, batches, answers)
    if rows is not None and model.inputs.is_scaled:
        _check_pipeline(trained, model, batches[0])
    proof = None
    if prove and target.prove is not None:
        proof = target.prove(exported.folder.resolve(), model.network, exported.options)
    for name, text in sources.items():
        _check_source(exported, name, text)
    generated = len(batches[-1])
    return Verification(exported.target, answers.tool, len(codes) - generated, generated, answers.notes, proof)


def given_data(model: Model, rows: Any, recordings: Sequence[Array]) -> Given:
    readings = np.empty((0, len(model.inputs))) if rows is None else to_readings(model.inputs, rows)
    return Given(readings, [np.asarray(each, np.float64).reshape(len(each), -1) for each in recordings if len(each)])


def rows_to_check(model: Model, rows: Any, most: int) -> list[Any]:
    """Batches of at most `most` raw rows: some of `rows`, if given, and then generated ones."""
    if most < 1:
        raise LutsmithError(f"at least one row must be checked, not {most}")
    generated = from_codes(model.inputs, probe_codes(model.network, min(most, _MOST_PROBES)))
    return [generated] if rows is None else [spread_rows(rows, most), generated]


def check_answers(model: Model, batches: list[Any], answers: Answers) -> None:
    """Compare answers with the public `scores` and `predict` on the same raw rows."""
    places = {label: at for at, label in enumerate(model.labels)}
    winners = np.array([places[label] for batch in batches for label in model.predict(batch).tolist()])
    check_scores(np.concatenate([model.scores(batch) for batch in batches]), answers, winners)


def check_scores(scores: Array, answers: Answers, winners: Array | None = None) -> None:
    winners = scores.argmax(axis=1) if winners is None else winners
    if answers.scores.shape != scores.shape or answers.classes.shape != winners.shape:
        raise Mismatch(f"{answers.tool} answered {len(answers.classes):,} of {len(scores):,} rows")
    wrong = np.flatnonzero((answers.classes != winners) | (answers.scores != scores).any(axis=1))
    if len(wrong):
        row = wrong[0]
        raise Mismatch(
            f"the exported code differs from the model on {len(wrong):,} of {len(scores):,} rows; "
            f"delete it and export again\nfirst it gave class {answers.classes[row]} with scores "
            f"{_brief(answers.scores[row])}, where the model gives class {scores[row].argmax()} "
            f"with {_brief(scores[row])}"
        )


def _check_pipeline(trained: Any, model: Model, rows: Any) -> None:
    """A pipeline scales in doubles and its export in floats, so the two can round a reading apart."""
    if wrong := np.count_nonzero(np.asarray(trained.predict(rows)).astype(str) != model.predict(rows).astype(str)):
        raise Mismatch(
            f"the exported code differs from the pipeline on {wrong:,} of {len(rows):,} rows, since it scales in "
            "floats; train without the scaler, which tables do not need"
        )


def _brief(scores: Array) -> str:
    return np.array2string(scores, threshold=16, max_line_width=1000)


def spread_rows(rows: Any, most: int) -> Any:
    """At most `most` rows from all over the data, which may be sorted by class."""
    if len(rows := as_rows(rows)) == 0:
        raise LutsmithError("the data has no rows; give some, or verify without data")
    step = -(-len(rows) // most)
    return rows.iloc[::step] if is_frame(rows) else rows[::step]


def _check_source(exported: Export, name: str, fresh: str) -> None:
    """Only comments and layout may differ from a fresh export."""
    path = exported.folder / name
    found = path.read_text(encoding="utf-8-sig", errors="replace")
    if found == fresh:
        return
    tokens = ((token for token in _TOKEN.finditer(text) if not token["comment"]) for text in (found, fresh))
    for theirs, ours in zip_longest(*tokens):
        if theirs is None or ours is None or theirs[0] != ours[0]:
            line = found.count("\n", 0, theirs.start() if theirs else len(found)) + 1
            raise Mismatch(
                f"{path} differs from the model's code at line {line}, although no checked row shows it; "
                "delete it and export again"
            )
