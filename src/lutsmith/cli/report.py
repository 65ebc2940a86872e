"""`lutsmith report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Json, ModelPath, Target
from lutsmith.cli.output import say, score_rows, show, size_figures
from lutsmith.files import check_output, replacing

if TYPE_CHECKING:
    from lutsmith.data import Part
    from lutsmith.report.baselines import Entry
    from lutsmith.report.scores import Score
    from lutsmith.report.signals import Pattern, Timeline
    from lutsmith.runtime.model import Model

_MOST_TIMELINES = 24


class _Scored(NamedTuple):
    score: Score
    origin: str
    test: Part
    train: Part | None = None
    warning: str = ""


def report(
    model: ModelPath,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path(
        "report.html"
    ),
    train: Annotated[
        str | None, typer.Option(metavar="DATA", help="Training data for the baseline, if DATA has none.")
    ] = None,
    baseline: Annotated[bool, typer.Option(help="Train boosted trees to compare with.")] = True,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page on a model's accuracy, mistakes, size and inputs."""
    from lutsmith.data import Options, read_rows, read_training_rows
    from lutsmith.report.baselines import Entry, majority
    from lutsmith.report.page import render
    from lutsmith.runtime.model import load

    check_output(output, "report", model, data, train)
    loaded = load(model)
    options = Options(target=target, header=header, decimal=decimal, encoding=encoding)
    scored = _scored(loaded, read_rows(loaded, data, options, labelled=True), data)
    entries = [Entry("This model", scored.score), majority(loaded, scored.score)]
    if baseline:
        training = scored.train or read_training_rows(loaded, train or data, options)
        if training is None and train:
            training = read_rows(loaded, train, options, labelled=True)
        entries[1:1] = filter(None, [_boosted(loaded, training, scored.test)])

    source = f"{scored.score.counted(scored.origin)}, from {Path(data).name or data}"
    page = render(loaded, model.name, source, entries, scored.warning, *_drawings(loaded, scored.test))
    with replacing(output) as stream:
        stream.write(page.encode(errors="replace"))
    figures = scored.score.figures() | size_figures(loaded) | {"scored_on": scored.origin, "report": str(output)}
    figures["baselines"] = {entry.name.lower().replace(" ", "_"): entry.score.accuracy for entry in entries[1:]}
    baselines = [(entry.name.lower(), f"{entry.score.accuracy:.2%}, {entry.remark}") for entry in entries[1:]]
    show(figures, as_json, [*score_rows(scored.score, scored.origin), *baselines, ("saved", output)])


def _scored(model: Model, part: Part, data: str) -> _Scored:
    """The fairest score that these rows allow."""

    from lutsmith.data.labels import UnknownLabels
    from lutsmith.workflow.evaluation import Digest, held_mask, recorded_score, score_origin
    from lutsmith.workflow.scoring import scored

    unknown = UnknownLabels(model.labels)
    digest = Digest(model).add(part.rows, unknown.indices(part.labels))
    unknown.check(data)
    if not digest.is_training_data:
        return _Scored(scored(model, [part]), "rows", part)
    evaluation, recorded = model.training.evaluation, recorded_score(model)
    if evaluation and recorded and evaluation.folds > 1:
        return _Scored(recorded, score_origin(evaluation), part)
    if (
        evaluation
        and evaluation.held
        and recorded
        and (held := held_mask(evaluation, len(part))).any()
        and not held.all()
    ):
        train, test = part.split(held)
        return _Scored(recorded, score_origin(evaluation), test, train)
    warning = "The model was trained on these rows, so it will do worse on new ones. Give test data for a fair score."
    return _Scored(scored(model, [part]), "training rows", part, warning=warning)


def _drawings(model: Model, part: Part) -> tuple[list[Timeline], list[Pattern]]:
    import numpy as np

    from lutsmith.data.sources import spread
    from lutsmith.report.signals import Timeline, strongest_patterns
    from lutsmith.runtime.convert import to_codes
    from lutsmith.workflow.predicting import answers, timelines

    patterns = (
        strongest_patterns(model.network, to_codes(model.inputs, spread(part.rows, 2000)))
        if model.network.slides and not model.network.spectrum
        else []
    )
    if part.takes is None or part.labels is None:
        return [], patterns
    takes, firsts = (spread(found, _MOST_TIMELINES) for found in np.unique(part.takes, return_index=True))
    shown = part.take(np.flatnonzero(np.isin(part.takes, takes)))
    drawn = zip(timelines(model, answers(model, shown.in_batches())), part.labels[firsts].tolist(), strict=True)
    return [Timeline(file, label, runs) for (file, runs), label in drawn], patterns


def _boosted(model: Model, train: Part | None, test: Part) -> Entry | None:
    from lutsmith.report.baselines import Examples, boosted, cross_validated
    from lutsmith.runtime.convert import to_codes
    from lutsmith.workflow.scoring import classes_in

    def examples(part: Part) -> Examples:
        return Examples(to_codes(model.inputs, part.rows), classes_in(part, model))

    say("Training boosted trees to compare with; --no-baseline skips this.")
    if train is None:
        return cross_validated(model, examples(test), test.groups)
    return boosted(model, examples(train), examples(test))
