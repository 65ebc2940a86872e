"""What the WiSARD family shares: count in one pass, choose a bleaching threshold, and go on with more rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.jit.compile import read_only
from lutsmith.jit.threads import thread_count
from lutsmith.learn.base.calibration import fit_logit_scale
from lutsmith.learn.base.estimator import Count
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.one_pass.bleaching import choose_threshold, most_validation_rows, scores_at
from lutsmith.learn.wnn.one_pass.counters import Counter
from lutsmith.learn.wnn.random_wiring import RandomlyWired
from lutsmith.learn.wnn.tuples import TupleSize, random_tuples
from lutsmith.limits import MAX_TUPLE_SIZE
from lutsmith.model import Array, Bits, Network, Training
from lutsmith.splits.folds import places

ROW_BITS = 1600

_ENOUGH_TABLES = 64
_PINS_PER_DOUBLING, _PIXELS_PER_DOUBLING = 1.7, 2.0  # of a class's rows
_HELD_SHARE = 0.2


class _Memory(NamedTuple):
    """Every row so far is either counted or held. The held rows are a uniform sample: those of lowest rank."""

    counter: Counter
    held: Examples
    ranks: Array  # of the held rows
    class_counts: Array
    settings: dict[str, Any]
    rng: np.random.Generator


@dataclass(eq=False, repr=False, kw_only=True)
class OnePass(RandomlyWired):
    """See `WisardClassifier` for the parameters."""

    tuple_size: TupleSize | None = None
    bleach: Count | None = None

    def _empty_counter(self, examples: Examples, rng: np.random.Generator) -> tuple[Counter, dict[str, Any]]:
        """A counter that suits the data, and the settings chosen for it."""
        raise NotImplementedError

    def _wires(self, examples: Examples, bits: Bits, rng: np.random.Generator) -> Array:
        # A class must have seen a tuple to vote for it. Pixels repeat themselves, so their tuples can be wider.
        per_doubling = _PINS_PER_DOUBLING if examples.inputs.picture is None else _PIXELS_PER_DOUBLING
        usual = math.ceil(per_doubling * math.log2(len(examples) / examples.classes + 1))
        size = self.tuple_size or min(len(bits), MAX_TUPLE_SIZE, usual)
        return random_tuples(len(bits), size, self._table_count(len(bits), size, _ENOUGH_TABLES), rng)

    def _tolerance(self) -> float:
        return 0.0

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, and update `model_`.

        The first call, or `fit`, fixes the conversion of each column, the thresholds and every automatic
        setting except `bleach`, so its rows should be typical. It needs `classes`, the list of all labels,
        unless each one occurs in its `y`.
        """
        self.check_parameters()
        with self._all_or_nothing(), Progress(self.verbose) as progress:
            if hasattr(self, "model_"):
                if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                    raise LutsmithError("`classes` differs from the labels of the first call; use fit to start again")
                rows, inputs = self._rows_to_predict(X), self.model_.inputs
                network = self._continue(self._examples(rows, y, None, None, self.classes_, inputs), progress)
            else:
                network = self._learn(self._examples(X, y, None, None, classes), self._rng(), progress)
            self._adopt(network, self._memory.class_counts)
        return self

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
        counter, settings = self._empty_counter(examples, rng)
        settings["tables"] = self.tables or (_ENOUGH_TABLES if self.tuple_size is None else None)
        nothing, counts = examples.take(np.arange(0)), np.zeros(examples.classes, np.int64)
        return self._continue(examples, progress, _Memory(counter, nothing, np.empty(0), counts, settings, rng))

    def _continue(self, examples: Examples, progress: Progress, start: _Memory | None = None) -> Network:
        threads = thread_count(self.n_jobs)
        progress.stage("counting", len(examples))
        memory = _remembering(start or self._memory, examples, threads, progress)
        everything = memory.counter.plus(memory.held, threads, progress)
        threshold = max(self.bleach or 1, everything.least_threshold(self._budget()))
        held, accuracy, scale = memory.held, None, 1.0
        if len(held):
            if self.bleach is None:
                threshold, accuracy = choose_threshold(memory.counter, held, threshold, self._tolerance(), threads)
            scale = fit_logit_scale(scores_at(memory.counter, held, threshold, threads), held.targets, held.weights)
        settings = self._settings(memory.settings | {"tuple_size": everything.wires.shape[1], "bleach": threshold})
        network = examples.network(
            everything.bits, [everything.bank(threshold)], np.zeros(examples.classes, int), scale
        )
        self._memory: _Memory = memory
        return replace(network, training=Training(settings=settings, validation_accuracy=accuracy))


def _remembering(memory: _Memory, examples: Examples, threads: int, progress: Progress) -> _Memory:
    """Reservoir sampling, by groups. Rows that are not held, or held no longer, are counted."""
    new_ranks = places(examples.targets, examples.groups, memory.rng)
    ranks = np.concatenate([memory.ranks, new_ranks])
    room = most_validation_rows(len(memory.counter.wires), examples.classes)
    limit = min(_HELD_SHARE, np.partition(ranks, room)[room]) if len(ranks) > room else _HELD_SHARE
    counter = memory.counter.plus(examples.take(new_ranks >= limit), threads, progress)
    if (memory.ranks >= limit).any():
        counter = counter.plus(memory.held.take(memory.ranks >= limit), threads, progress)
    return memory._replace(
        counter=counter,
        held=_joined(memory.held.take(memory.ranks < limit), examples.take(new_ranks < limit)),
        ranks=ranks[ranks < limit],
        class_counts=memory.class_counts + np.bincount(examples.targets, minlength=examples.classes),
    )


def _joined(first: Examples, second: Examples) -> Examples:
    """Both, with codes of their own, so that the user's array can change or go."""
    codes = read_only(np.concatenate([first.codes[first.rows], second.codes[second.rows]]))
    rows, targets = np.arange(len(codes)), np.concatenate([first.targets, second.targets])
    return replace(first, codes=codes, rows=rows, targets=targets, weights=np.ones(len(rows)), groups=rows)
