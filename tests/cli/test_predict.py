import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from lutsmith import LutsmithError, load
from lutsmith.data.tabular import delimited
from lutsmith.learn.registry import make_estimator

from support.samples import QUICK, figures, predictions, readings, run, saved
from support.tools import lutsmith

TABLE = readings(300)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    run("train", saved(folder / "data.csv", TABLE), "-o", folder / "m.lut", *QUICK)
    return folder / "m.lut"


def test_predictions_equal_pythons(tmp_path, model):
    run("predict", model, model.with_name("data.csv"), "--scores", "-o", tmp_path / "out.csv")
    written, loaded = pd.read_csv(tmp_path / "out.csv"), load(model)
    assert written.iloc[:, 0].tolist() == loaded.predict(TABLE).tolist()
    assert np.array_equal(written[["score bearing", "score none"]], loaded.scores(TABLE))
    np.testing.assert_allclose(written.probability, loaded.predict_proba(TABLE).max(axis=1), atol=5.1e-4)


def test_labels_come_back_as_given_and_formulas_stay_text(tmp_path):
    given = ["2nd/stall", 'a "b", c', "two\nlines", "温度", "<=50K", "-1", "+", "=1+1", "@SUM(A1)", "-2+3"]
    data = saved(tmp_path / "t.csv", pd.DataFrame({"level": np.tile(given, 9), "label": np.tile(given, 9)}))
    run("train", data, "-o", tmp_path / "m.lut", "--model", "wisard")
    written = [row["prediction"] for row in predictions(tmp_path / "m.lut", data)[:10]]
    assert written == given[:7] + ["'" + label for label in given[7:]]


def test_a_new_process_predicts_without_scikit_learn_in_any_locale(tmp_path):
    table = TABLE.replace({"none": "温度"})
    data = saved(tmp_path / "t.csv", table)
    run("train", data, "-o", tmp_path / "m.lut", *QUICK)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPROFILEIMPORTTIME": "1"}
    result = lutsmith("predict", tmp_path / "m.lut", data, env=os.environ | ascii_only, encoding="utf-8")
    assert result.stdout == run("predict", tmp_path / "m.lut", data)
    assert "lutsmith.data" in result.stderr and "sklearn" not in result.stderr


def test_help_imports_nothing_heavy():
    result = lutsmith("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "predict" in result.stdout and "typer" in result.stderr and "numpy" not in result.stderr


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, model):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1 << 16)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 1 << 16)
    header, body = TABLE.to_csv(index=False).split("\n", 1)
    peaks = []
    for copies in (30, 30, 300):
        data = saved(tmp_path / "t.csv", header + "\n" + body * copies)
        tracemalloc.start()
        run("predict", model, data, "-o", tmp_path / "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    assert pd.read_csv(tmp_path / "out.csv").prediction.tolist() == load(model).predict(TABLE).tolist() * 300


def test_a_failure_part_way_keeps_the_earlier_output(tmp_path, monkeypatch, model):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr(delimited, "_CHARACTERS_A_COLUMN", 200)
    data = saved(tmp_path / "t.csv", TABLE.to_csv(index=False) + "1,fast,dry,1,none\n")
    output = saved(tmp_path / "out.csv", "earlier")
    with pytest.raises(LutsmithError, match="row 301 has 'fast'"):
        run("predict", model, data, "-o", output)
    with pytest.raises(LutsmithError, match="own input"):
        run("predict", model, data, "-o", data)
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_evaluate_knows_the_training_rows_however_they_are_saved(tmp_path, model, caplog):
    assert not figures("evaluate", model, saved(tmp_path / "new.csv", readings(300, seed=1)))["training_data"]
    assert figures("evaluate", model, saved(tmp_path / "t.parquet", TABLE.iloc[:, ::-1].to_parquet()))["training_data"]
    assert caplog.text.count("trained on these rows") == 1


def test_evaluate_names_unknown_labels_and_does_not_score_zero(tmp_path, model):
    with pytest.raises(LutsmithError, match=r"never seen in training \('ok'\)"):
        run("evaluate", model, saved(tmp_path / "t.csv", TABLE.assign(fault="ok")))


def test_a_model_from_python_works_with_every_command(tmp_path):
    estimator = make_estimator(QUICK[1]).fit(TABLE.drop(columns="fault"), TABLE.fault)
    estimator.model_.save(tmp_path / "m.lut")
    data = saved(tmp_path / "t.csv", TABLE.iloc[:, ::-1])
    accuracy = estimator.score(TABLE.drop(columns="fault"), TABLE.fault)
    assert figures("evaluate", tmp_path / "m.lut", data)["accuracy"] == accuracy
    assert len(predictions(tmp_path / "m.lut", data)) == len(TABLE)
    assert figures("info", tmp_path / "m.lut")["accuracy"] is None
