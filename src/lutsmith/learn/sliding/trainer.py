"""Training sliding tables: validate the teacher, fit it, and distil it into a budget."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.augment.signals import axis_triples, rotated, spliced, varied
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
_AUGMENTATIONS: tuple[dict[str, Any], ...] = ({"warp": 1.0}, {"jitter": 1.0}, {"warp": 1.0, "jitter": 1.0})
_COPIES, _VARIED_SHARE = 3, 0.7  # the second is for rows that are too many to copy
_LABEL_SHARE = 0.25
_FIRST_SHARE = 0.7  # of the budgets, within which the running sums are chosen
_LEAST_GAIN = {True: 1e-7, False: 5e-5}  # for a table to be kept, with a budget and without


@dataclass(frozen=True)
class Settings:
    """Whichever is `None` is chosen on validation rows."""

    penalty: float | None = None
    warp: float | None = None
    jitter: float | None = None
    rotate: float | None = None
    calibration: float | None = None
    spectrum: bool | None = None

    @property
    def augments(self) -> bool:
        return bool(self.warp or self.jitter or self.rotate)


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
        self._triples = axis_triples(self._survey)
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

    def _varied(self, samples: Array, rows: Array, how: Settings, rng: np.random.Generator) -> Array:
        result = varied(samples, rows, how.warp or 0.0, how.jitter or 0.0, rng)
        channels = self._examples.inputs.time_step
        return rotated(result, self._triples, channels, how.rotate, rng) if how.rotate else result

    def _augmented(self, rows: Rows, how: Settings, most: int, rng: np.random.Generator) -> Rows:
        """The rows and then varied copies of them, which share their weight."""
        if not how.augments:
            return rows
        count = len(rows.targets)
        copies = int(np.clip(self._most_rows(most) // count - 1, 1, _COPIES))
        again = np.tile(np.arange(count), copies + 1)
        samples = np.concatenate([rows.samples, self._varied(rows.samples, again[count:], how, rng)])
        return Rows(samples, rows.targets[again], rows.weights[again] / (copies + 1), rows.groups[again])

    def _validated(self, rows: Rows, how: Settings) -> Validation:
        more = self._augmented(rows, how, _VALIDATION_ROWS, self._tuning)
        features, penalties = self._features.of(more.samples), (how.penalty,) if how.penalty else PENALTIES
        result = validate(features, more, self._examples.classes, len(rows.targets), penalties, self._threads)
        self._progress.advance()
        return result

    def tune(self, given: Settings) -> Settings:
        if given.rotate and not len(self._triples):
            raise LutsmithError("rotate is for signals whose channels are x, y and z, in threes; leave it out")
        if None not in (given.penalty, given.warp, given.jitter, given.rotate, given.calibration):
            return given
        best = replace(given, warp=given.warp or 0.0, jitter=given.jitter or 0.0, rotate=given.rotate or 0.0)
        is_free = (given.warp, given.jitter, given.rotate) == (None, None, None)
        # Many rows already vary in time and in size, but may come from few sensors.
        warps, turns = is_free and 2 * len(self._examples) <= _TEACHER_ROWS, is_free and len(self._triples) > 0
        rows = self._rows(_VALIDATION_ROWS // (2 if warps or turns else 1), self._tuning)
        self._progress.stage("choosing settings", 1 + len(_AUGMENTATIONS) * warps + turns)
        result = self._validated(rows, best)
        for changes in [_AUGMENTATIONS] * warps + [({"rotate": 1.0},)] * turns:
            choices = [best, *(replace(best, **change) for change in changes)]
            results = [result, *(self._validated(rows, choice) for choice in choices[1:])]
            gains = [result.losses - each.losses for each in results]
            at = int(np.argmax([gain.mean() - gain.std() / np.sqrt(len(gain)) for gain in gains]))
            best, result = choices[at], results[at]
        return replace(best, penalty=result.penalty, calibration=given.calibration or result.calibration)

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
        scale = settings.calibration
        return budget.cut_to_fit(
            lambda count: _network(features, selection, count, means, lesson.centre, scale, budget),
            len(selection.tables),
        )

    def _teach(self, settings: Settings) -> tuple[_Lesson, Array]:
        """Also gives the candidates' features on the lesson's rows. Made-up rows fill out a small data set."""
        assert settings.penalty is not None
        rng, classes = self._rng, self._examples.classes
        real = self._rows(_STUDENT_ROWS[1], rng)
        count, most = len(real.targets), self._most_rows(_TEACHER_ROWS)
        has_room = 2 * count <= most
        if settings.augments and not has_room:
            some = np.flatnonzero(rng.random(count) < _VARIED_SHARE)
            real.samples[some] = self._varied(real.samples, some, settings, rng)
        seen = Rows(*(values[:most] for values in real))
        taught = self._augmented(seen, settings, _TEACHER_ROWS, rng) if has_room else seen
        sources = np.resize(np.arange(count), max(0, min(self._most_rows(_STUDENT_ROWS[0]), 100 * count) - count))
        samples = real.samples
        if len(sources):
            made_up = self._varied(real.samples, sources, replace(settings, warp=1.0, jitter=1.0), rng)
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
