"""The search for settings, on validation losses that are known, and the validation fits that it rests on."""

import math
from dataclasses import replace

import numpy as np
import pytest

from lutsmith.learn.augment.augmenter import Augmentation
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.losses.cross_entropy import CrossEntropy
from lutsmith.learn.lut.budget import Budget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer
from lutsmith.learn.lut.tuning import Tuner
from lutsmith.learn.lut.validation import CrossValidation, ValidationFit

from support.wiring import examples_of

ROWS = 2000
ERROR = 0.01  # the standard error of the difference between any two fits' mean losses
SETTINGS = {"sharpness", "augmentation", "differences", "categories_first"}


class KnownFits:
    """Stands in for validation fits. Each has the mean loss that `loss` gives, and noise of its own."""

    def __init__(self, loss, wrong=lambda settings: 0.1):
        self.loss, self.wrong, self.seen = loss, wrong, {}

    def run(self, many, share=1.0):
        return [self.seen.setdefault(settings, self.fit(settings)) for settings in many]

    def fit(self, settings):
        noise = np.random.default_rng(len(self.seen)).normal(size=ROWS)
        noise = (noise - noise.mean()) / noise.std() * ERROR * math.sqrt(ROWS / 2)
        mistakes = (np.arange(ROWS) < ROWS * self.wrong(settings)).astype(float)
        return ValidationFit(settings, self.loss(settings) + noise, mistakes, np.ones(ROWS), 1.0)


def tuned(loss, free, shape=(3,), rows=2000, tables=64, **wrong):
    X = np.random.default_rng(0).integers(256, size=(rows, *shape), dtype=np.uint8)
    tuner = Tuner(
        KnownFits(loss, **wrong), examples_of(X, np.arange(rows) % 2), Hyperparameters(tables), SETTINGS - {free}
    )
    tuner.tune()
    return tuner


@pytest.mark.parametrize("best", [0.25, 0.71, 4, 5.66, 16, 32])
def test_sharpness_climbs_to_the_lowest_loss_from_either_side(best):
    tuner = tuned(lambda settings: 1 + math.log2(settings.sharpness / best) ** 2, "sharpness")
    assert tuner.final_hyperparameters(1).sharpness == pytest.approx(best, rel=0.02)


def test_settings_that_the_user_fixed_stay_although_others_are_better():
    def loss(settings):
        return 9 - settings.sharpness - bool(settings.augmentation) + settings.differences - settings.categories_first

    assert replace(
        tuned(loss, None).final_hyperparameters(1), sweeps=40, rows=Hyperparameters(1).rows
    ) == Hyperparameters(64)


@pytest.mark.parametrize(("gain", "kept"), [(2, True), (0.2, False), (-2, False)])
def test_differences_stay_only_if_they_pay(gain, kept):
    tuner = tuned(lambda settings: 1 - gain * ERROR * settings.differences, "differences")
    assert tuner.final_hyperparameters(1).differences is kept


@pytest.mark.parametrize(("gain", "taken"), [(2, True), (0.5, False)])
def test_mirroring_must_win_beyond_noise(gain, taken):
    def loss(settings):
        how = settings.augmentation
        return 1 + abs(how.shift - 1) + how.slide + how.warp - gain * ERROR * how.flip

    assert tuned(loss, "augmentation", (6, 6)).final_hyperparameters(1).augmentation == Augmentation(
        shift=1, flip=taken
    )


@pytest.mark.parametrize(
    ("rows", "harm", "jitters"), [(300, 0.5, True), (300, 2, False), (2000, 0.5, False), (2000, -0.5, True)]
)
def test_jitter_has_the_benefit_of_the_doubt_only_on_few_rows(rows, harm, jitters):
    tuner = tuned(lambda settings: 1 + harm * ERROR * bool(settings.augmentation), "augmentation", rows=rows)
    assert bool(tuner.final_hyperparameters(1).augmentation) is jitters


@pytest.mark.parametrize("enough", [4, 16, 64, 512])
def test_the_size_is_the_least_that_is_as_good_as_any(enough):
    tuner = tuned(lambda settings: 1 + max(0, math.log2(enough / settings.tables)) / 10, None)
    tuner.choose_size(2, 1024)
    assert tuner.final_hyperparameters(1).tables == enough


def test_a_smaller_size_with_the_same_loss_and_more_mistakes_is_not_taken():
    tuner = tuned(lambda settings: 1, None, wrong=lambda settings: 0.1 if settings.tables >= 16 else 0.12)
    tuner.choose_size(2, 1024)
    assert tuner.final_hyperparameters(1).tables == 16


@pytest.mark.parametrize(("gain", "saved", "grows"), [(4, 0.03, True), (1, 0.03, False), (4, 0.01, False)])
def test_more_tables_must_be_better_beyond_noise_and_by_enough_to_matter(gain, saved, grows):
    tuner = tuned(lambda s: 1 - gain * ERROR * (s.tables > 64), None, wrong=lambda s: 0.1 - saved * (s.tables > 64))
    assert tuner.grow_if_clearly_better(100) is grows
    assert tuner.final_hyperparameters(1).tables == (100 if grows else 64)


@pytest.mark.parametrize(("harm", "stops_early"), [(2, True), (0, False)])
def test_training_stops_early_only_where_longer_is_worse(harm, stops_early):
    tuner = tuned(lambda settings: 1 + harm * ERROR * (settings.sweeps > 10), None)
    assert (tuner.final_hyperparameters(1).sweeps == 10) is stops_early


def validation_fits(X, y, groups=None, threads=1):
    examples, rng = examples_of(X, y, groups=groups), np.random.default_rng(0)
    candidates = CandidateBits(candidate_bits(examples, False, rng), Budget(10_000, examples))
    return CrossValidation(candidates, CrossEntropy(), rng, threads, Progress(False))


def test_a_validation_fit_is_scored_on_groups_that_it_did_not_see():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    X = rng.normal(size=(100, 8))[groups] + rng.normal(0, 0.01, (600, 8))
    y, settings = rng.integers(2, size=100)[groups], Hyperparameters(64, sweeps=6, rows=(512, 512))
    (by_group,), (by_row,) = (validation_fits(X, y, given).run([settings]) for given in (groups, np.arange(600)))
    assert len(by_group.losses) == 600
    assert by_group.mistakes.mean() > 0.35 and by_group.loss > 0.6 and by_row.mistakes.mean() < 0.1


def test_validation_fits_are_run_once_and_are_the_same_on_any_number_of_threads(monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 6))
    many = [Hyperparameters(tables, sweeps=4, rows=(512, 512)) for tables in (1, 32)]
    one, two = (validation_fits(X, X.sum(axis=1) > 0, threads=threads) for threads in (1, 2))
    small, large = one.run(many)
    assert large.lead(small) > 2 and small.extra_mistakes(large) > 1
    assert np.array_equal(two.run(many)[1].losses, large.losses)
    monkeypatch.setattr(Trainer, "sweep", None)
    assert one.run(many[::-1])[0] is large
