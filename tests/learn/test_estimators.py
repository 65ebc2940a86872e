"""What every estimator must do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lutsmith import LutsmithError, SoonClassifier, load
from lutsmith.learn.registry import METHODS, make_estimator

QUICK = {
    "lut": {"table_size": 128, "sharpness": 2, "augment": False, "differences": False, "effort": 0.2},
    "soon": {"epochs": 20},
    "uleen": {"epochs": 20},
    "coin": {"epochs": 20},
}
every_method = pytest.mark.parametrize("method", METHODS)


def quick(method, **settings):
    return make_estimator(method, settings=QUICK.get(method, {}) | settings).set_params(verbose=False)


def saved_bytes(estimator, folder):
    estimator.model_.save(folder / "m.lut")
    return (folder / "m.lut").read_bytes()


@every_method
def test_scikit_learns_checks_pass(method):
    check_estimator(quick(method), on_skip=None)


@every_method
def test_neither_threads_nor_row_order_change_a_byte(method, tmp_path):
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    one, other = quick(method, n_jobs=1).fit(X, y), quick(method, n_jobs=2).fit(X[order], y[order])
    assert saved_bytes(one, tmp_path) == saved_bytes(other, tmp_path)
    assert saved_bytes(quick(method, random_state=1).fit(X, y), tmp_path) != saved_bytes(one, tmp_path)


@every_method
def test_categories_blanks_and_text_labels_survive_saving(method, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"soil": rng.choice(["dry", "damp"], 400), "rpm": rng.normal(size=400)})
    frame.loc[::4, "rpm"] = np.nan
    y = np.where(frame.rpm.isna(), "no signal", np.where(frame.soil == "dry", "*/ dry", "温度"))
    fitted = quick(method).fit(frame, y)
    saved_bytes(fitted, tmp_path)
    assert fitted.score(frame, y) > 0.95
    for copy in (load(tmp_path / "m.lut"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.predict(frame[["rpm", "soil"]]), fitted.predict(frame))


@every_method
def test_a_table_size_is_kept_or_refused(method):
    X, y = load_digits(return_X_y=True)
    assert 200 < quick(method, table_size=1001).fit(X, y).model_.network.table_bytes <= 1001
    with pytest.raises(LutsmithError, match=r"too small.* \d+ bytes"):
        quick(method, table_size=1).fit(X, y)


@every_method
def test_a_misspelt_setting_is_refused(method):
    with pytest.raises(LutsmithError, match="did you mean 'table_size'"):
        make_estimator(method, settings={"tablesize": 100})


def test_a_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), SoonClassifier(epochs=20))
    search = GridSearchCV(pipeline, {"soonclassifier__bits": [1, 8]}, cv=3).fit(X, y)
    assert search.best_params_ == {"soonclassifier__bits": 8}
    assert search.best_score_ > 0.9


@every_method
@pytest.mark.parametrize("budget", [{}, {"table_size": 600}])
def test_recorded_settings_train_the_same_model(method, budget, tmp_path):
    X, y = load_wine(return_X_y=True)
    given = {"lut": {"effort": 0.3}}.get(method, QUICK.get(method, {})) | budget | {"random_state": None}
    estimator = make_estimator(method, settings=given).set_params(verbose=False)
    if "class_weight" in estimator.get_params():
        estimator.set_params(class_weight={0: 3})
    estimator.fit(X[::2], y[::2])
    first = saved_bytes(getattr(estimator, "refit", estimator.fit)(X, y), tmp_path)
    again = type(estimator)(**load(tmp_path / "m.lut").training.settings).fit(X, y)
    assert np.array_equal(again.predict_proba(X), estimator.predict_proba(X))
    assert method not in ("lut", "soon", "uleen") or saved_bytes(again, tmp_path) == first


@every_method
def test_a_fit_that_fails_leaves_the_earlier_one_whole(method):
    X, y = load_wine(return_X_y=True)
    fitted = quick(method).fit(X, np.array(list("abc"))[y])
    before = fitted.predict(X)
    with pytest.raises(LutsmithError, match="too small"):
        fitted.set_params(table_size=1).fit(X[:, :5], np.arange(len(y)) % 9)
    assert np.array_equal(fitted.predict(X), before)


@pytest.mark.parametrize("method", ["lut", "soon"])
def test_a_weight_is_a_weight_whether_whole_or_not_or_given_as_copies(method):
    X, y = load_wine(return_X_y=True)
    weights = 1 + np.arange(len(y)) % 3
    expected = quick(method).fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    for factor in (1, 10, 10.5):
        assert np.array_equal(quick(method).fit(X, y, sample_weight=factor * weights).predict_proba(X), expected)
