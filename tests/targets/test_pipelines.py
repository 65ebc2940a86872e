"""What is exported is what was trained."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from lutsmith import BthowenClassifier, LUTClassifier, LutsmithError, export, verify
from lutsmith.lower.mcu.flash import flash_bytes

from support.samples import UNTUNED
from support.tools import need

X, Y = load_wine(return_X_y=True, as_frame=True)
NEW = X * np.random.default_rng(0).normal(1, 0.05, X.shape)
NEW.iloc[::9, 6] = np.nan


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False).set_output(transform="pandas")],
        [MinMaxScaler((-3, 2))],
        [MaxAbsScaler(), "passthrough", RobustScaler()],
        [SimpleImputer(strategy="constant", fill_value=5)],
        [make_pipeline(SimpleImputer(), StandardScaler())],
        [StandardScaler(), SimpleImputer(strategy="constant", fill_value=2)],
    ],
    ids=str,
)
def test_a_pipelines_export_gives_its_scores_on_raw_readings(steps, tmp_path):
    need("cc")
    pipeline = make_pipeline(*steps, LUTClassifier(table_size=160, **UNTUNED | {"differences": True})).fit(
        X[::4], Y[::4]
    )
    model = export(pipeline, tmp_path).model()
    assert model.bits.signs.shape[1] == 2, "sums of scaled columns are the hard case"
    assert np.array_equal(model.scores(NEW.iloc[:, ::-1]), pipeline.decision_function(NEW))
    assert verify(pipeline, tmp_path, NEW, max_rows=200).data_rows == len(NEW)


def test_an_estimator_and_a_search_export_their_models(tmp_path):
    search = GridSearchCV(BthowenClassifier(), {"bits": [2, 4]}, cv=2).fit(X, Y)
    for trained in (search, search.best_estimator_):
        assert np.array_equal(export(trained, tmp_path).model().predict(NEW), search.predict(NEW))


class Cubed(StandardScaler):
    def transform(self, X):
        return super().transform(X) ** 3


@pytest.mark.parametrize("step", [PCA(), Cubed(), MinMaxScaler(clip=True)], ids=str)
def test_a_step_that_cannot_fold_is_refused_by_name(step, tmp_path):
    with pytest.raises(LutsmithError, match=f"cannot export the pipeline's {type(step).__name__}"):
        export(make_pipeline(step, BthowenClassifier()).fit(X, Y), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_column_too_fine_to_scale_in_floats_is_refused(tmp_path):
    pipeline = make_pipeline(StandardScaler(), BthowenClassifier()).fit(X.assign(hue=X.hue + 1e6), Y)
    with pytest.raises(LutsmithError, match="a float cannot hold 'hue'"):
        export(pipeline, tmp_path)


def test_what_is_not_a_fitted_model_is_refused(tmp_path):
    for thing, message in ((LUTClassifier(), "call fit first"), ("m.lut", "str, which is not a lutsmith model")):
        with pytest.raises(LutsmithError, match=message):
            export(thing, tmp_path)


def test_a_scaler_does_not_take_the_sketch_over_its_budget(tmp_path, caplog):
    pipeline = make_pipeline(StandardScaler(), LUTClassifier(flash=2000, **UNTUNED)).fit(X[::4], Y[::4])
    assert flash_bytes(export(pipeline, tmp_path, "arduino").model().network) <= 2000
    assert "model_encode" not in (tmp_path / "examples/Classify/Classify.ino").read_text()
    assert "the scaler does not fit" in caplog.text
