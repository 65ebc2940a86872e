"""Choosing how recordings are cut, by quick fits that are scored on other recordings."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from lutsmith.data import Dataset, Options, Part
from lutsmith.data.media.recordings import USUAL_WINDOW, cut, usual_hop
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, SignalFrontend
from lutsmith.notes import counted, note
from lutsmith.runtime.windows import lengthened, signal_inputs
from lutsmith.splits.folds import assign_folds

_WINDOWS = (USUAL_WINDOW, 128, 32, 256)  # in the order in which they are preferred
_LONGEST_TAKE = 1024  # that may be read as one window
_FOLDS = 3
_QUICK = {"effort": 0.2, "augment": False, "calibration": 1.0, "verbose": False}
_QUICK_WINDOWS = 1500
_ENOUGH_GROUPS = 30
_NEGLIGIBLE = 0.005


def affords_sliding(estimator: Any, dataset: Dataset) -> bool:
    """Whether a useful model fits the flash beside the streaming code. If not, window statistics do better."""
    trial = clone(estimator).set_params(frontend=dataset.schema.frontend, ram=None, floats=None, tables=None)
    try:
        budget = trial.sliding_budget(signal_inputs(dataset.train.rows[:100], False), dataset.schema.labels)
    except LutsmithError as error:
        return not str(error).startswith("flash")
    return bool(budget.firmware.floats)


def with_chosen_windows(
    estimator: Any, dataset: Dataset, options: Options, unseen: frozenset[str], seed: int, say: Callable[[str], None]
) -> Dataset:
    """Cut with the window and hop that validate best, where `options` give none. The `unseen` files take no part."""
    usual = dataset.schema.frontend
    assert dataset.recordings is not None and isinstance(usual, SignalFrontend)
    everything = dataset.recordings[0]
    assert everything.files is not None and everything.labels is not None
    recordings = everything.take(np.flatnonzero([file not in unseen for file in everything.files]))
    assert recordings.labels is not None and recordings.groups is not None
    folds = assign_folds(recordings.labels, recordings.groups, 1 / _FOLDS, np.random.default_rng(seed))
    count = min(folds.max() + 1, _FOLDS, math.ceil(_FOLDS * _ENOUGH_GROUPS / len(np.unique(recordings.groups))))
    length, hop = usual.length, usual.hop
    if count and not (options.window and options.hop):
        say("Choosing the window and the hop on some of the training recordings.")
        judge = _Judge(estimator, recordings, usual, [folds == fold for fold in range(count)], seed)
        if options.window is None:
            length, hop = judge.best((each, options.hop or usual_hop(each)) for each in _lengths(recordings, length))
        if options.hop is None:  # a longer hop leaves time and RAM for more tables
            length, hop = judge.best([(length, hop), (length, max(1, length // 2))])
    if short := sum(len(series) < length for series in everything.rows):
        note(f"{counted(short, 'recording')} of under {length:,} samples will repeat the last one to fill a window")
    return dataset if (length, hop) == (usual.length, usual.hop) else cut(dataset, length, hop)


def _lengths(recordings: Part, usual: int) -> list[int]:
    """Windows that nearly every recording of each class fills, since a model could learn which were too short.

    Short takes, such as gestures, are also tried whole.
    """
    sizes, labels = np.array(list(map(len, recordings.rows))), np.asarray(recordings.labels)
    filled = min(int(np.quantile(sizes[labels == label], 0.1)) for label in np.unique(labels))
    lengths = [
        usual,
        *(min(length, filled) for length in _WINDOWS),
        *[int(sizes.max())] * bool(sizes.max() <= _LONGEST_TAKE),
    ]
    return [length for length in dict.fromkeys(lengths) if length >= 2]


class _Judge:
    def __init__(
        self, estimator: Any, recordings: Part, frontend: SignalFrontend, held: list[Array], seed: int
    ) -> None:
        self._estimator, self._recordings, self._frontend = estimator, recordings, frontend
        self._held, self._seed = held, seed
        self._known: dict[tuple[int, int], float] = {}

    def best(self, choices: Iterable[tuple[int, int]]) -> tuple[int, int]:
        """The first that is about as accurate as any."""
        choices = list(dict.fromkeys(choices))
        for choice in choices:
            if choice not in self._known:
                self._known[choice] = self._accuracy(*choice)
            if self._known[choice] >= 1 - _NEGLIGIBLE:
                break
        scores = {choice: self._known[choice] for choice in choices if choice in self._known}
        return next(choice for choice, score in scores.items() if score >= max(scores.values()) - _NEGLIGIBLE)

    def _accuracy(self, length: int, hop: int) -> float:
        """The share of the held recordings' time that gets the right answer, or -1 if such windows do not fit."""
        frontend, right = replace(self._frontend, length=length, hop=hop), []
        for held in self._held:
            train, test = (self._sample(part, length) for part in self._recordings.split(held))
            estimator = clone(self._estimator).set_params(axes="time,channel", frontend=frontend, **_QUICK)
            try:
                estimator.sliding_budget(
                    signal_inputs(train.rows, False), tuple(np.unique(np.asarray(train.labels)).tolist())
                )
            except LutsmithError:
                return -1
            right.append(estimator.fit(train.rows, train.labels, groups=train.groups).predict(test.rows) == test.labels)
        return float(np.concatenate(right).mean())

    def _sample(self, recordings: Part, length: int) -> Part:
        """Windows from each recording, in proportion to its length, which is the same for every size of window."""
        sizes, rng = np.array(list(map(len, recordings.rows))), np.random.default_rng(self._seed)
        counts = sizes * min(_QUICK_WINDOWS / sizes.sum(), 1 / usual_hop(self._frontend.length))
        owners = np.repeat(np.arange(len(sizes)), np.ceil(counts).astype(int))
        owners = np.sort(rng.permutation(owners)[: 4 * _QUICK_WINDOWS])
        starts = (rng.random(len(owners)) * np.maximum(1, sizes[owners] - length + 1)).astype(int)
        rows = [
            lengthened(recordings.rows[at][start : start + length], length)
            for at, start in zip(owners, starts, strict=True)
        ]
        return replace(recordings.take(owners), rows=np.array(rows))
