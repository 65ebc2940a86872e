"""Training sliding tables: validate the teacher, fit it, and distil it into a budget."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.augment.signals import spliced, varied
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.sliding.budget import Account, SlidingBudget
from lutsmith.learn.sliding.candidates import (
    CandidateBits,
    bits_read,
    draw_bits,
    draw_tables,
    joined,
    rewired,
    with_more_levels,
)
from lutsmith.learn.sliding.features import Features, product
from lutsmith.learn.sliding.selection import Selection, select
from lutsmith.learn.sliding.teacher import PENALTIES, Rows, Validation, fit_teacher, one_hot, validate
from lutsmith.learn.sliding.votes import rounded_votes
from lutsmith.model import Array, Network, SlidingTables

_CANDIDATES = 10_000
_VALIDATION_ROWS, _TEACHER_ROWS = 1200, 5000
_STUDENT_ROWS = (4000, 8000)
_MOST_SAMPLES = 1 << 26  # in all the rows of one matrix
_SURVEY_ROWS = 1024
_AUGMENTATIONS = ((1.0, 0.0), (0.0, 1.0), (1.0, 1.0))  # warp and jitter
_COPIES = 3
_LABEL_SHARE = 0.25
_FIRST_SHARE = 0.7  # of the budgets, within which the running sums are chosen
_LEAST_GAIN = {True: 1e-7, False: 5e-5}  # for a table to be kept, with a budget and without


@dataclass(frozen=True)
class Settings:
    """Whichever is `None` is chosen on validation rows."""

    penalty: float | None = None
    warp: float | None = None
    jitter: float | None = None
    calibration: float | None = None


class _Lesson(NamedTuple):
    """Rows, and the teacher's scores for them."""

    samples: Array
    scores: Array
    weights: Array

    @property
    def centre(self) -> Array:
        return np.average(self.scores, axis=0, weights=self.weights)


class SlidingTrainer:
    def __init__(
        self, examples: Examples, reach: int, effort: float, rng: np.random.Generator, threads: int, progress: Progress
    ) -> None:
        self._examples, self._threads, self._progress = examples, threads, progress
        self._samples = examples.codes.reshape(-1, *examples.inputs.shape)
        self._count = int(np.clip(effort * _CANDIDATES, 100, 4 * _CANDIDATES))
        # Apart, so that the model is the same whether its settings were searched for or given.
        self._rng, self._tuning = rng.spawn(2)
        self._survey = self._rows(_SURVEY_ROWS, self._rng).samples
        self._bits = draw_bits(self._survey, reach, self._rng)
        self._features = self._fitted(self._bits, draw_tables(self._bits, self._count, self._rng))

    def _fitted(self, candidates: CandidateBits, tables: SlidingTables) -> Features:
        return Features.fit(candidates.bits, tables, self._survey, self._threads)

    def _most_rows(self, wanted: int) -> int:
        return max(2 * self._examples.classes, min(wanted, max(256, _MOST_SAMPLES // len(self._examples.inputs))))

    def _rows(self, most: int, rng: np.random.Generator) -> Rows:
        """At most so many examples, in random order. Rare classes are favoured, and weigh less for it."""
        examples, most = self._examples, self._most_rows(most)
        appeal = examples.weights / np.bincount(examples.targets, examples.weights)[examples.targets] ** 0.5
        # Priority sampling: the rows with the highest priorities, each weighted by its chance of being among them.
        priorities = appeal / (1 - rng.random(len(examples)))
        order = np.argsort(-priorities, kind="stable")
        chosen = rng.permutation(order[:most])
        chances = np.minimum(1, appeal[chosen] / priorities[order[most]]) if most < len(order) else 1
        weights = examples.weights[chosen] / chances
        samples = self._samples[examples.rows[chosen]].astype(np.int16, copy=False)
        return Rows(samples, examples.targets[chosen], weights / weights.mean(), examples.groups[chosen])

    def _augmented(self, rows: Rows, warp: float, jitter: float, most: int, rng: np.random.Generator) -> Rows:
        """The rows and then varied copies of them, which share their weight."""
        count = len(rows.targets)
        copies = int(np.clip(self._most_rows(most) // count - 1, 1, _COPIES)) * bool(warp or jitter)
        if not copies:
            return rows
        again = np.tile(np.arange(count), copies + 1)
        samples = np.concatenate([rows.samples, varied(rows.samples, again[count:], warp, jitter, rng)])
        return Rows(samples, rows.targets[again], rows.weights[again] / (copies + 1), rows.groups[again])

    def _validated(self, rows: Rows, penalty: float | None, warp: float, jitter: float) -> Validation:
        more = self._augmented(rows, warp, jitter, _VALIDATION_ROWS, self._tuning)
        features, penalties = self._features.of(more.samples), (penalty,) if penalty else PENALTIES
        return validate(features, more, self._examples.classes, len(rows.targets), penalties, self._threads)

    def tune(self, given: Settings) -> Settings:
        if None not in vars(given).values():
            return given
        # With many rows, there is no room for copies, and little need.
        tries = (given.warp, given.jitter) == (None, None) and 2 * len(self._examples) <= _TEACHER_ROWS
        rows = self._rows(_VALIDATION_ROWS // (2 if tries else 1), self._tuning)
        choices = [(given.warp or 0.0, given.jitter or 0.0), *(_AUGMENTATIONS if tries else ())]
        self._progress.stage("choosing settings", len(choices))
        results = []
        for warp, jitter in choices:
            results.append(self._validated(rows, given.penalty, warp, jitter))
            self._progress.advance()
        gains = [results[0].losses - result.losses for result in results]
        best = int(np.argmax([gain.mean() - gain.std() / np.sqrt(len(gain)) for gain in gains]))
        warp, jitter = choices[best]
        return Settings(results[best].penalty, warp, jitter, given.calibration or results[best].calibration)

    def train(self, settings: Settings, budget: SlidingBudget, is_sized: bool) -> Network:
        assert settings.calibration is not None
        self._progress.stage("training", 3)
        lesson, values = self._teach(settings)
        self._progress.advance()
        # Tables drawn from all the bits seldom share any. So the first choice is of running sums, which cost most.
        features, least_gain = self._features, _LEAST_GAIN[is_sized]
        account = budget.account(features.bits, features.tables, _FIRST_SHARE)
        tables = features.tables.take(self._select(values, lesson, account, least_gain)[0].tables)
        del values
        self._progress.advance()
        kept = np.flatnonzero(np.isin(features.bits.sums, features.bits.sums[bits_read(tables)]))
        bits, places = with_more_levels(self._bits.take(kept), self._survey, self._rng)
        features = self._fitted(bits, joined(rewired(tables, kept, places), draw_tables(bits, self._count, self._rng)))
        account = budget.account(features.bits, features.tables)
        selection, means = self._select(features.of(lesson.samples), lesson, account, least_gain)
        self._progress.advance()
        count = len(selection.tables)
        while True:
            network = _network(features, selection, count, means, lesson.centre, settings.calibration, budget)
            if not (overruns := budget.overruns(network)):
                return network
            name, limit, need = overruns[0]
            if count == 1:
                raise LutsmithError(f"{name} of {limit:,} bytes is too small for this data; one table takes {need:,}")
            count = max(1, min(count - 1, round(count * limit / need)))

    def _teach(self, settings: Settings) -> tuple[_Lesson, Array]:
        """Also gives the candidates' features on the lesson's rows. Made-up rows fill out a small data set."""
        assert settings.penalty is not None and settings.warp is not None and settings.jitter is not None
        rng, classes = self._rng, self._examples.classes
        real = self._rows(_STUDENT_ROWS[1], rng)
        seen = Rows(*(values[: self._most_rows(_TEACHER_ROWS)] for values in real))
        taught = self._augmented(seen, settings.warp, settings.jitter, _TEACHER_ROWS, rng)
        count = len(real.targets)
        sources = np.resize(np.arange(count), max(0, min(self._most_rows(_STUDENT_ROWS[0]), 100 * count) - count))
        samples = real.samples
        if len(sources):
            made_up = varied(real.samples, sources, 1.0, 1.0, rng)
            half = len(sources) // 2
            made_up[:half] = spliced(made_up[:half], made_up[rng.integers(len(made_up), size=half)], rng)
            samples = np.concatenate([samples, made_up])
        values = self._features.of(samples)
        own = values[:, : len(seen.targets)] if taught is seen else self._features.of(taught.samples)
        weights, intercepts = fit_teacher(own, taught, classes, settings.penalty, self._threads)
        scores = product(values.T, weights, self._threads) + intercepts
        # Rows that the teacher had no room for bring their labels.
        unseen = slice(len(seen.targets), count)
        scores[unseen] += _LABEL_SHARE * (one_hot(real.targets[unseen], classes) - scores[unseen])
        return _Lesson(samples, scores, np.append(real.weights, real.weights[sources]).astype(np.float32)), values

    def _select(self, values: Array, lesson: _Lesson, account: Account, least_gain: float) -> tuple[Selection, Array]:
        """Also gives the mean of each feature. It overwrites their `values`."""
        means, roots = values @ (lesson.weights / lesson.weights.sum()), np.sqrt(lesson.weights)
        values -= means[:, None]
        values *= roots
        centred = (lesson.scores - lesson.centre) * roots[:, None]
        return select(values, centred, account, least_gain, self._threads), means


def _network(
    features: Features,
    selection: Selection,
    count: int,
    means: Array,
    centre: Array,
    scale: float,
    budget: SlidingBudget,
) -> Network:
    chosen = selection.tables[:count]
    votes, shifts, unit = rounded_votes(selection, count, features.scales[chosen])
    tables = replace(features.tables.take(chosen), votes=votes, shifts=shifts)
    mean_logs = features.means[chosen] + means[chosen].astype(np.float64) / features.scales[chosen]
    bias = np.rint(centre / unit - mean_logs @ tables.weights).astype(np.int64)
    kept = bits_read(tables)
    return budget.network(
        features.bits.take(kept), rewired(tables, kept, np.arange(len(kept))), bias, float(f"{scale * unit:.3g}")
    )
