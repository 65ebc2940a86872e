"""A model's answers for rows that come in batches, and for recordings as runs of one answer."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from lutsmith.data import Part
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, RecordingFrontend
from lutsmith.runtime.model import Model
from lutsmith.runtime.timelines import Run, runs_of, smoothed

_SCORES_AT_ONCE = 1 << 21


class Answers(NamedTuple):
    part: Part
    scores: Array
    winners: Array
    probabilities: Array  # of the winners


def answers(
    model: Model, parts: Iterable[Part], smooth: int = 1, n_jobs: int | None = None, needs_recordings: bool = False
) -> Iterator[Answers]:
    """With `smooth`, each winner is the commonest of the last so many in its recording."""
    step, recent = max(1, _SCORES_AT_ONCE // len(model.labels)), np.empty(0, np.intp)
    take = None
    for part in (each.take(slice(start, start + step)) for each in parts for start in range(0, len(each), step)):
        is_cut = part.takes is not None
        if (smooth > 1 or needs_recordings) and not is_cut:
            raise LutsmithError("--timeline and --smooth are for sensor recordings, and a model that reads those")
        scores = model.scores(part.rows, n_jobs)
        winners = scores.argmax(axis=1)
        for own in _recordings(part) if smooth > 1 else ():
            before, take = take, np.asarray(part.takes)[own.start]
            earlier = recent[1 - smooth :] if take == before else recent[:0]
            recent = np.append(earlier, winners[own])
            winners[own] = smoothed(recent, smooth)[len(earlier) :]
        yield Answers(part, scores, winners, model.network.head.probabilities(scores)[np.arange(len(part)), winners])


def timelines(model: Model, batches: Iterable[Answers]) -> Iterator[tuple[str, list[Run]]]:
    """Each take's file and its runs."""
    pieces = (
        (
            (np.asarray(part.takes)[own.start], np.asarray(part.files)[own.start]),
            winners[own],
            probabilities[own],
            np.asarray(part.starts)[own],
        )
        for part, _, winners, probabilities in batches
        for own in _recordings(part)
    )
    for (_, file), own in groupby(pieces, itemgetter(0)):
        winners, probabilities, starts = map(np.concatenate, list(zip(*own, strict=True))[1:])
        yield file, runs_of(winners, probabilities, starts, cast(RecordingFrontend, model.frontend).length)


def _recordings(part: Part) -> list[slice]:
    firsts = np.flatnonzero(np.diff(np.asarray(part.takes))) + 1
    return [slice(*ends) for ends in pairwise([0, *firsts.tolist(), len(part)])]
