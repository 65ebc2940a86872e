"""`lutsmith evaluate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Jobs, Json, ModelPath, Rate, Target
from lutsmith.cli.output import Row, score_rows, show, size_figures, size_rows

if TYPE_CHECKING:
    from lutsmith.runtime.model import Model
    from lutsmith.workflow.listening import Detection

_MOST_CLASSES_LISTED = 30


def evaluate(
    model: ModelPath,
    data: Data,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    rate: Rate = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled data. For words in long recordings, count misses and false alarms."""
    from lutsmith.data import Options, Part, stream_rows
    from lutsmith.data.labels import UnknownLabels
    from lutsmith.notes import note
    from lutsmith.runtime.model import load
    from lutsmith.workflow.evaluation import Digest
    from lutsmith.workflow.listening import detected_in
    from lutsmith.workflow.scoring import scored

    loaded = load(model)
    options = Options(target=target, header=header, decimal=decimal, encoding=encoding, rate=rate)
    if detection := detected_in(loaded, data, jobs):
        options.allow("long recordings of sound")
        _show_detection(detection, loaded, as_json)
        return
    digest, unknown = Digest(loaded), UnknownLabels(loaded.labels)

    def parts() -> Iterator[Part]:
        for part in stream_rows(loaded, data, options, labelled=True):
            digest.add(part.rows, unknown.indices(part.labels))
            yield part

    score = scored(loaded, parts(), jobs)
    unknown.check(data)
    if digest.is_training_data:
        note("the model was trained on these rows, so it will do worse on new ones; `lutsmith info` has a fair score")

    sizes, classes = size_figures(loaded), score.by_class(loaded.labels)
    figures = score.figures() | sizes | {"training_data": digest.is_training_data, "classes": classes}
    rows: list[Row] = [
        *score_rows(score, "training rows" if digest.is_training_data else "rows"),
        *size_rows(sizes, loaded),
    ]
    if len(classes) <= _MOST_CLASSES_LISTED:
        rows += [(), ("class", "rows", "recall", "precision")]
        rows += [(c["label"], f"{c['rows']:,}", _percent(c["recall"]), _percent(c["precision"])) for c in classes]
    show(figures, as_json, rows)


def _show_detection(detection: Detection, model: Model, as_json: bool) -> None:
    figures, sizes = detection.figures(), size_figures(model)
    missed = f"{detection.misses:,} of {detection.words:,} ({detection.misses / max(1, detection.words):.1%})"
    rows: list[Row] = [
        ("sound", f"{detection.seconds:,.0f} s"),
        ("words missed", missed if detection.words else "none are labelled"),
        ("false alarms", f"{detection.false_alarms:,}, which is {figures['false_alarms_an_hour']:,.1f} an hour"),
    ]
    show(figures | sizes, as_json, rows + size_rows(sizes, model))


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
