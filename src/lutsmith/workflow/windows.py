"""Choosing how recordings are cut, by quick fits that are scored on other recordings."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import clone

from lutsmith.data import Dataset, Options, Part
from lutsmith.data.parts import Take
from lutsmith.data.recordings.windows import USUAL_WINDOW, cut, lone_classes, usual_hop, usual_length
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, Firmware, Label, SignalFrontend
from lutsmith.notes import counted, note
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.windows import FAST_RATE, is_rough, lengthened, signal_inputs
from lutsmith.splits.folds import assign_folds, numbered

_WINDOWS = (USUAL_WINDOW, 128, 32, 256)  # in the order in which they are preferred
_FAST_WINDOW, _FAST_TAKE = 2048, 16_384  # for a spectrum; and a take so long may be fast, if its rate is unknown
_LONGEST_TAKE = 512  # that may be read as one window. A longer one nearly always scores better, but answers too late
_FOLDS, _STRETCHES = 3, 4
_QUICK = {"effort": 0.2, "augment": False, "calibration": 1.0, "verbose": False}
_QUICK_WINDOWS = 1500
_ENOUGH_GROUPS = 30
_NEGLIGIBLE = 0.005
_SURVEY_ROWS = 64


def affords_sliding(estimator: Any, dataset: Dataset) -> bool:
    """Whether a useful model fits the flash beside the streaming code. If not, window statistics do better."""
    trial = clone(estimator).set_params(frontend=dataset.schema.frontend, ram=None, floats=None, tables=None)
    try:
        firmware = _checked_budget(trial.set_params(spectrum=False), dataset.train.rows[:100], dataset.schema.labels)
    except LutsmithError as error:
        return not str(error).startswith("flash")
    return bool(firmware.floats)


def spectrum_refusal(estimator: Any, dataset: Dataset) -> LutsmithError | None:
    """Why the estimator cannot take these sounds through a spectrum, if it cannot."""
    sound: Any = dataset.schema.frontend
    try:
        trial = clone(estimator).set_params(frontend=sound)
        trial.check_signal_budget(sound.inputs(), dataset.schema.labels, dataset.train.rows[:_SURVEY_ROWS])
    except LutsmithError as error:
        return error
    return None


def _checked_budget(estimator: Any, rows: Array, labels: tuple[Label, ...]) -> Firmware:
    inputs = signal_inputs(rows, False)
    return estimator.check_signal_budget(
        inputs, labels, to_codes(inputs, rows[:_SURVEY_ROWS]).reshape(-1, *inputs.shape)
    )


def with_chosen_windows(
    estimator: Any, dataset: Dataset, options: Options, held_from: Array | None, seed: int, say: Callable[[str], None]
) -> Dataset:
    """Cut with the window and hop that validate best, where `options` give none. What is held takes no part."""
    usual = dataset.schema.frontend
    assert dataset.recordings is not None and isinstance(usual, SignalFrontend)
    length, hop, everything = usual.length, usual.hop, dataset.recordings[0]
    if not (usual.line or (options.window and options.hop)):
        takes = _seen(everything, held_from, options.window or 2)
        labels, groups = (numbered([str(getattr(take, name)) for take in takes]) for name in ("label", "group"))
        folds = assign_folds(labels, groups, 1 / _FOLDS, np.random.default_rng(seed))
        if count := min(folds.max() + 1, _FOLDS, math.ceil(_FOLDS * _ENOUGH_GROUPS / (groups.max() + 1))):
            say("Choosing the window and the hop on some of the training recordings.")
            judge = _Judge(estimator, takes, usual, [folds == fold for fold in range(count)], seed)
            if options.window is None:
                length, hop = judge.best(
                    (each, options.hop or usual_hop(each)) for each in _lengths(takes, usual, estimator.spectrum)
                )
            if options.hop is None:  # a longer hop leaves time and RAM for more tables
                length, hop = judge.best([(length, hop), (length, max(1, length // 2))])
    if short := sum(take.is_whole and len(take.readings) < length for take in everything):
        note(f"{counted(short, 'recording')} of under {length:,} samples will repeat the last one to fill a window")
    return dataset if (length, hop) == (usual.length, usual.hop) else cut(dataset, length, hop)


def _seen(takes: list[Take], held_from: Array | None, least: int) -> list[Take]:
    """What is not held. A class with one group is divided into its takes or, with too few, into stretches."""
    if held_from is not None:
        ends = np.minimum(held_from, [len(take.readings) for take in takes]).astype(int)
        takes = [take._replace(readings=take.readings[:end]) for take, end in zip(takes, ends, strict=True) if end]
    counts, seen = Counter(take.label for take in takes), []
    for number, (take, is_lone) in enumerate(zip(takes, lone_classes(takes), strict=True)):
        if is_lone and counts[take.label] < _STRETCHES and len(take.readings) >= _STRETCHES * max(least, 32):
            pieces = np.array_split(take.readings, _STRETCHES)
            seen += [
                take._replace(readings=piece, group=f"{number} {at}", is_whole=False) for at, piece in enumerate(pieces)
            ]
        else:
            seen.append(take._replace(group=str(number)) if is_lone else take)
    return seen


def _lengths(takes: list[Take], usual: SignalFrontend, spectrum: bool | None) -> list[int]:
    """Windows that nearly every take of each class fills, since a model could learn which were too short.

    Short takes, such as gestures, are also tried whole.
    """
    labels = dict.fromkeys(take.label for take in takes)
    filled = min(usual_length([take for take in takes if take.label == label]) for label in labels)
    longest = max(len(take.readings) for take in takes)
    whole = [longest] if longest <= _LONGEST_TAKE and all(take.is_whole for take in takes) else []
    lengths = [min(usual.length, max(filled, 2)), *(min(length, filled) for length in _WINDOWS), *whole]
    if usual.rate is None:
        starts = [take.readings[:_FAST_WINDOW] for take in takes if len(take.readings) >= _FAST_TAKE][:_SURVEY_ROWS]
        is_fast = filled >= _FAST_TAKE and is_rough(np.array(starts))
    else:
        is_fast = usual.rate >= FAST_RATE
    if spectrum or (is_fast and spectrum is None):
        # No more than about a second, or the answer would come late.
        lengths.insert(0, min(filled, _FAST_WINDOW, 1 << round(math.log2(max(usual.rate or _FAST_WINDOW, 256)))))
    return [length for length in dict.fromkeys(lengths) if length >= 2]


class _Judge:
    def __init__(
        self, estimator: Any, takes: list[Take], frontend: SignalFrontend, held: list[Array], seed: int
    ) -> None:
        self._estimator, self._takes, self._frontend = estimator, takes, frontend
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
            train, test = (self._sample(list(compress(self._takes, mask)), length) for mask in (~held, held))
            estimator = clone(self._estimator).set_params(axes="time,channel", frontend=frontend, **_QUICK)
            try:
                _checked_budget(estimator, train.rows, tuple(np.unique(np.asarray(train.labels)).tolist()))
            except LutsmithError:
                return -1
            right.append(estimator.fit(train.rows, train.labels, groups=train.groups).predict(test.rows) == test.labels)
        return float(np.concatenate(right).mean())

    def _sample(self, takes: list[Take], length: int) -> Part:
        """Windows from each take, in proportion to its length, which is the same for every size of window."""
        takes = [take for take in takes if take.is_whole or len(take.readings) >= length] or takes
        sizes, rng = np.array([len(take.readings) for take in takes]), np.random.default_rng(self._seed)
        counts = sizes * min(_QUICK_WINDOWS / sizes.sum(), 1 / usual_hop(self._frontend.length))
        owners = np.repeat(np.arange(len(sizes)), np.ceil(counts).astype(int))
        owners = np.sort(rng.permutation(owners)[: 4 * _QUICK_WINDOWS])
        starts = (rng.random(len(owners)) * np.maximum(1, sizes[owners] - length + 1)).astype(int)
        pairs = zip(owners, starts, strict=True)
        rows = np.array([lengthened(takes[at].readings[start : start + length], length) for at, start in pairs])
        labels, groups = (np.array([getattr(take, name) for take in takes])[owners] for name in ("label", "group"))
        return Part(rows, labels, groups)
