"""`lutsmith predict`."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Data, Decimal, Encoding, Header, Jobs, ModelPath, Rate
from lutsmith.errors import LutsmithError
from lutsmith.files import check_output, replacing

if TYPE_CHECKING:
    from lutsmith.runtime.model import Model
    from lutsmith.runtime.timelines import Run
    from lutsmith.workflow.predicting import Answers

# A spreadsheet would run this. A signed number or a lone sign it shows as it is.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![-+]*\Z|[0-9.]+(?:e[-+]?[0-9]+)?\Z))")


def predict(
    model: ModelPath,
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each class's integer score.")] = False,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Recordings: runs of one answer. Sound: each word, with its time.")
    ] = False,
    smooth: Annotated[
        int, typer.Option(metavar="N", min=1, max=255, help="Recordings: give the commonest of the last N answers.")
    ] = 1,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    rate: Rate = None,
    jobs: Jobs = None,
) -> None:
    """Write each row's predicted label and its probability, as CSV. The data may be larger than memory."""
    from lutsmith.data import Options, stream_rows
    from lutsmith.data.media.streams import sound_files, sounds_of
    from lutsmith.runtime.model import load
    from lutsmith.workflow.listening import heard, word_timelines, words_frontend
    from lutsmith.workflow.predicting import answers, timelines

    if output is not None:
        check_output(output, "predictions", data, model)
    loaded = load(model)
    options = Options(header=header, decimal=decimal, encoding=encoding, rate=rate)
    if timeline and scores:
        raise LutsmithError("a run of windows has no one set of scores; leave out --scores or --timeline")
    with ExitStack() as stack:
        if (sound := words_frontend(loaded)) and (files := stack.enter_context(sound_files(Path(data)))[0]):
            options.allow("sound files")
            if smooth > 1:
                raise LutsmithError("a word is reported only once, so there is nothing to smooth; leave out --smooth")
            sounds = sounds_of(files, sound.rate)
            batches, runs = heard(loaded, sounds, jobs), word_timelines(loaded, sounds, jobs)
        else:
            batches = answers(loaded, stream_rows(loaded, data, options), smooth, jobs, needs_recordings=timeline)
            runs = timelines(loaded, batches)
        stream = sys.stdout.buffer if output is None else stack.enter_context(replacing(output))
        for text in _runs(loaded, runs) if timeline else _lines(loaded, batches, scores):
            stream.write(text.encode(errors="surrogateescape"))
        stream.flush()


def _lines(model: Model, batches: Iterator[Answers], with_scores: bool) -> Iterator[str]:
    import numpy as np

    labels = np.array([_cell(label) for label in model.labels], object)
    shares = np.array([f"{thousandths / 1000:.3f}" for thousandths in range(1001)], object)
    for number, (batch, scores, winners, probabilities) in enumerate(batches):
        columns: dict[str, Any] = {
            "prediction": labels[winners],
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
        yield "\n".join([*map(",".join, zip(*columns.values(), strict=True)), ""])


def _runs(model: Model, timelines: Iterator[tuple[str, list[Run]]]) -> Iterator[str]:
    rate = getattr(model.frontend, "rate", None)
    heading = "prediction,probability,file,start,end" + ",start seconds,end seconds" * bool(rate) + "\n"
    for file, runs in timelines:
        for start, end, winner, probability in runs:
            seconds = f",{start / rate:.10g},{end / rate:.10g}" if rate else ""
            yield f"{heading}{_cell(model.labels[winner])},{probability:.3f},{_cell(file)},{start},{end}{seconds}\n"
            heading = ""
    yield heading


def _cell(value: object) -> str:
    text = f"'{value}" if _FORMULA.match(str(value)) else str(value)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
