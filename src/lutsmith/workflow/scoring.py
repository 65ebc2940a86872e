"""A model's score on labelled rows."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from lutsmith.data import Part
from lutsmith.data.labels import class_indices
from lutsmith.jit.threads import thread_count
from lutsmith.model import Array
from lutsmith.report.scores import Score
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.model import Model
from lutsmith.splits.groups import find_groups


def scored(model: Model, parts: Iterable[Part], n_jobs: int | None = None) -> Score:
    """`parts` are batches of one data set. A group that they name may lie in several."""
    score, named, found = Score(len(model.labels)), Counter[int](), Counter[int]()
    for part in (each for whole in parts for each in ([whole] if whole.groups is None else whole.in_batches())):
        codes, truth = to_codes(model.inputs, part.rows), classes_in(part, model)
        score += Score.of(truth, model.compiled.winners(codes, thread_count(n_jobs)), score.classes)
        if part.groups is not None:
            named.update(_counts(part.groups))
        elif (groups := find_groups(codes.reshape(-1, *model.inputs.shape), truth).groups) is not None:
            found.update(_counts(np.bincount(groups)))
        else:
            found[1] += len(part)
    return score.in_groups(found + Counter(named.values()))


def classes_in(part: Part, model: Model) -> Array:
    assert part.labels is not None
    return class_indices(part.labels, model.labels)


def _counts(values: Array) -> dict[int, int]:
    distinct, counts = np.unique(values, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))
