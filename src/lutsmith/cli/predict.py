"""`lutsmith predict`."""

import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Jobs, ModelPath
from lutsmith.files import check_output, replacing

if TYPE_CHECKING:
    from lutsmith.data import Part
    from lutsmith.runtime.model import Model

_SCORES_AT_ONCE = 1 << 21
# A spreadsheet would run this. A signed number or a lone sign it shows as it is.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![-+]*\Z|[0-9.]+(?:e[-+]?[0-9]+)?\Z))")


def predict(
    model: ModelPath,
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each class's integer score.")] = False,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    jobs: Jobs = None,
) -> None:
    """Write each row's predicted label and its probability, as CSV. The data may be larger than memory."""
    from lutsmith.data import Options, stream_rows
    from lutsmith.runtime.model import load

    if output is not None:
        check_output(output, "predictions", data, model)
    loaded = load(model)
    parts = stream_rows(loaded, data, Options(header=header, decimal=decimal, encoding=encoding))
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as stream:
        for text in _lines(loaded, parts, scores, jobs):
            stream.write(text.encode(errors="surrogateescape"))
        stream.flush()


def _lines(model: Model, parts: Iterator[Part], with_scores: bool, jobs: int | None) -> Iterator[str]:
    import numpy as np

    labels = np.array([_cell(label) for label in model.labels], object)
    shares = np.array([f"{thousandths / 1000:.3f}" for thousandths in range(1001)], object)
    step = max(1, _SCORES_AT_ONCE // len(labels))
    batches = (part.take(slice(start, start + step)) for part in parts for start in range(0, len(part), step))
    for number, batch in enumerate(batches):
        scores = model.scores(batch.rows, jobs)
        probabilities = model.network.head.probabilities(scores).max(axis=1)
        columns: dict[str, Any] = {
            "prediction": labels[scores.argmax(axis=1)],
            "probability": shares[np.rint(1000 * probabilities).astype(np.intp)],
        }
        if batch.files is not None:
            columns["file"] = map(_cell, batch.files)
        if batch.starts is not None:
            columns["start"] = map(str, batch.starts.tolist())
        if with_scores:
            names = (_cell(f"score {label}") for label in model.labels)
            columns |= {name: map(str, column) for name, column in zip(names, scores.T.tolist(), strict=True)}
        if number == 0:
            yield ",".join(columns) + "\n"
        yield "\n".join(map(",".join, zip(*columns.values(), strict=True))) + "\n"


def _cell(value: object) -> str:
    text = f"'{value}" if _FORMULA.match(str(value)) else str(value)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
