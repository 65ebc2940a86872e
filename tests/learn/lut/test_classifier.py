import re

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine, make_classification
from sklearn.metrics import recall_score

from lutsmith import LUTClassifier, LutsmithError
from lutsmith.learn.base import checkpoint
from lutsmith.learn.lut.trainer import Trainer
from lutsmith.lower.fpga.circuit import lut_count
from lutsmith.lower.mcu.flash import flash_bytes

UNTUNED = {"sharpness": 3, "augment": False, "differences": False, "effort": 0.25}
MEASURES = {"table_size": lambda network: network.table_bytes, "flash": flash_bytes, "luts": lut_count}


def noisy(rows, seed=0, rare=0.5):
    """Two classes whose true probabilities are known."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    chance = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]) * (1 - rare) / rare)
    return X, (rng.random(rows) < chance).astype(int), chance


def strokes(count, seed=0):
    """Pictures of / and of \\, each the mirror image of the other."""
    rng = np.random.default_rng(seed)
    images, y = rng.integers(120, size=(count, 10, 10), dtype=np.uint8), rng.integers(2, size=count)
    for image, label, (top, left) in zip(images, y, rng.integers(6, size=(count, 2)), strict=True):
        image[top + np.arange(5), left + np.arange(5)[:: 1 if label else -1]] = 200
    return images, y


@pytest.mark.parametrize(("budget", "limit"), [("table_size", 777), ("flash", 1500), ("luts", 300)])
def test_a_budget_is_filled_and_never_exceeded(budget, limit):
    X, y = load_digits(return_X_y=True)
    fitted = LUTClassifier(**{budget: limit}, **UNTUNED).fit(X[:1400], y[:1400])
    assert 0.85 * limit < MEASURES[budget](fitted.model_.network) <= limit
    assert fitted.score(X[1400:], y[1400:]) > 0.8


@pytest.mark.parametrize("budget", MEASURES)
def test_too_small_a_budget_names_a_minimum_that_works(budget):
    X, y = load_digits(return_X_y=True)
    with pytest.raises(LutsmithError, match="too small for 10 classes") as error:
        LUTClassifier(**{budget: 5}).fit(X, y)
    least = int(re.search(r"minimum is ([\d,]+)", str(error.value))[1].replace(",", ""))
    fitted = LUTClassifier(**{budget: least}, **UNTUNED).fit(X, y)
    assert MEASURES[budget](fitted.model_.network) <= least and fitted.score(X, y) > 0.15


def test_two_budgets_are_refused():
    with pytest.raises(LutsmithError, match="one budget"):
        LUTClassifier(flash="4KiB", luts=100).fit([[0], [1]], [0, 1])


def test_without_a_budget_an_easy_job_gets_a_small_model():
    X = np.random.default_rng(0).integers(100, size=(3000, 3))
    fitted = LUTClassifier().fit(X, X[:, 1] >= 64)
    assert fitted.model_.network.table_count <= 6 and fitted.score(X, X[:, 1] >= 64) == 1


@pytest.mark.parametrize("rows", [3000, 24_000])
def test_probabilities_are_calibrated(rows):
    fitted = LUTClassifier(table_size=512, augment=False, differences=False).fit(*noisy(rows, rare=0.2)[:2])
    X, _, chance = noisy(5000, seed=1, rare=0.2)
    said = fitted.predict_proba(X)[:, 1]
    for alike in np.array_split(np.argsort(said), 5):
        assert said[alike].mean() == pytest.approx(chance[alike].mean(), abs=0.05 if rows > 10_000 else 0.07)


def test_class_and_sample_weights_raise_the_recall_of_a_rare_class():
    (X, y, _), (new_X, new_y, _) = noisy(4000, rare=0.02), noisy(4000, seed=1, rare=0.02)
    settings = UNTUNED | {"table_size": 128, "sharpness": 1}
    plain, balanced, weighted = (
        recall_score(new_y, fitted.predict(new_X))
        for fitted in (
            LUTClassifier(**settings).fit(X, y),
            LUTClassifier(**settings, class_weight="balanced").fit(X, y),
            LUTClassifier(**settings).fit(X, y, sample_weight=np.where(y, 10.5, 1)),
        )
    )
    assert min(balanced, weighted) > plain + 0.2


def test_images_are_shifted_but_not_mirrored_where_that_changes_the_label():
    fitted = LUTClassifier(table_size=400, effort=0.2).fit(*strokes(120))
    settings = fitted.model_.training.settings
    assert settings.keys() & {"shift", "slide"} and "flip" not in settings
    assert fitted.score(*strokes(500, seed=1)) > 0.8


def test_hundreds_of_classes_share_few_tables():
    X, y = make_classification(4000, 12, n_informative=12, n_redundant=0, n_classes=257, n_clusters_per_class=1,
                               class_sep=6, flip_y=0, random_state=0)  # fmt: skip
    fitted = LUTClassifier(table_size="4KiB", **UNTUNED | {"sharpness": 8}).fit(X[:3000], y[:3000])
    assert fitted.model_.network.table_count < 257 and fitted.score(X[3000:], y[3000:]) > 0.7


def test_a_deep_cut_on_easy_data_keeps_every_class():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=3000)
    X = rng.normal(size=(3000, 30)) + np.array([0, 1.5, 30])[y, None]
    fitted = LUTClassifier(luts=120, **UNTUNED).fit(X, y)
    assert recall_score(y, fitted.predict(X), average=None).min() > 0.97


def test_the_thread_count_changes_nothing_on_pools_large_enough_to_share():
    images, y = strokes(9000)
    one, two = (
        LUTClassifier(table_size=200, n_jobs=jobs, sharpness=3, effort=0.1).fit(images, y + 2 * (images[:, 0, 0] > 60))
        for jobs in (1, 2)
    )
    assert np.array_equal(one.model_.scores(images), two.model_.scores(images))


def test_refit_keeps_the_chosen_settings(monkeypatch):
    X, y = load_wine(return_X_y=True)
    fitted = LUTClassifier(table_size=100).fit(X[::2], y[::2])
    settings = fitted.model_.training.settings
    monkeypatch.setattr("lutsmith.learn.lut.classifier.CrossValidation", None)
    training = fitted.refit(X, y).model_.training
    assert training.settings == settings and sum(training.class_counts) == len(y)


@pytest.mark.parametrize("last_sweep", [4, 11])
def test_an_interrupted_fit_resumes_to_the_same_model(last_sweep, tmp_path, monkeypatch):
    X, y, _ = noisy(21_000)
    estimator = LUTClassifier(flash=1200, checkpoint=tmp_path / "state", **UNTUNED | {"sharpness": 5})
    whole = estimator.fit(X, y).model_
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_TIME_SHARE", np.inf)
    sweep, done, stopping = Trainer.sweep, [], [True]

    def watched(trainer, index, advance):
        if stopping and index == last_sweep and (tmp_path / "state").exists():
            raise KeyboardInterrupt
        done.append(index)
        sweep(trainer, index, advance)

    monkeypatch.setattr(Trainer, "sweep", watched)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    done.clear()
    stopping.clear()
    resumed = estimator.fit(X, y).model_
    assert done[0] == last_sweep and not (tmp_path / "state").exists()
    assert np.array_equal(resumed.scores(X), whole.scores(X))
    assert (resumed.network.head.logit_scale, resumed.training) == (whole.network.head.logit_scale, whole.training)


def test_a_sketch_starts_from_floats_where_they_fit_and_otherwise_from_codes():
    X, y = load_wine(return_X_y=True)
    small, large, forced = (
        LUTClassifier(**UNTUNED, **budget).fit(X, y).model_
        for budget in ({"flash": 900}, {"flash": 2500}, {"flash": 2500, "floats": False})
    )
    assert [model.network.firmware.floats for model in (small, large, forced)] == [False, True, False]
    assert flash_bytes(small.network) <= 900 and max(flash_bytes(large.network), flash_bytes(forced.network)) <= 2500
    assert small.network.table_count < large.network.table_count < forced.network.table_count


def test_floats_give_way_where_the_tables_that_they_displace_matter():
    X, y = load_digits(return_X_y=True)
    chosen, forced = (
        LUTClassifier(flash=1700, floats=floats, **UNTUNED).fit(X[:1400], y[:1400]) for floats in (None, True)
    )
    assert not chosen.model_.network.firmware.floats and forced.model_.network.firmware.floats
    assert chosen.score(X[1400:], y[1400:]) > forced.score(X[1400:], y[1400:]) + 0.02
