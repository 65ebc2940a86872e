"""`lutsmith search`, as a user runs it."""

import json
import socket
from xml.etree import ElementTree

import distributed
import numpy as np
import optuna
import pytest
from sklearn.datasets import load_wine

from lutsmith import LutsmithError, load
from lutsmith.learn.registry import METHODS
from lutsmith.study import fits, search, spaces, workers
from lutsmith.study.folders import study_folder
from lutsmith.workflow import fitting

from support.samples import figures, readings, run, saved
from support.studies import cluster

QUICK = ("--model", "soon", "--table-size", "200B", "--set", "epochs=4")


@pytest.fixture
def wine(tmp_path):
    rows, labels = load_wine(return_X_y=True)
    np.savez(tmp_path / "wine.npz", x=rows, y=labels)
    return tmp_path / "wine.npz"


def trials_in(folder):
    storage = f"sqlite:///{folder / 'trials.db'}"
    return [
        trial
        for name in optuna.get_all_study_names(storage)
        for trial in optuna.load_study(study_name=name, storage=storage).trials
    ]


def test_the_best_trial_is_trained_and_saved_and_poor_ones_stop_early(wine, tmp_path):
    found = figures("search", wine, *QUICK, "--trials", 14, "-j", 1, "-o", tmp_path / "out")
    trials = trials_in(tmp_path / "out")
    completed = [trial for trial in trials if trial.state.name == "COMPLETE"]
    assert trials[0].user_attrs["settings"] == {"epochs": 4, "table_size": "200B"}
    assert found["validation_accuracy"] == max(trial.value for trial in completed)
    assert found["completed"] == len(completed) == 14 - found["stopped_early"] < 14
    assert found["table_bytes"] <= 200 and found["accuracy"] > 0.8
    assert json.loads((tmp_path / "out" / "results.json").read_text()) == [found]
    assert found["settings"].items() <= load(found["model"]).training.settings.items()


@pytest.mark.parametrize("has_test_part", [False, True])
def test_the_rows_that_give_the_final_score_never_reach_a_trial(has_test_part, tmp_path, monkeypatch):
    rows, labels = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    parts = {"x_train": rows[:160], "y_train": labels[:160], "x_test": rows[160:], "y_test": labels[160:]}
    np.savez(tmp_path / "data.npz", **(parts if has_test_part else {"x": rows, "y": labels}))
    searched, scored = set(), set()

    def fit(estimator, train, held):
        searched.update(train.rows[:, 0], held.rows[:, 0])
        return fits.fit(estimator, train, held)

    score = fitting.scored
    monkeypatch.setattr(search, "fit", fit)
    monkeypatch.setattr(
        fitting, "scored", lambda model, parts: scored.update(parts[0].rows[:, 0]) or score(model, parts)
    )
    run("search", tmp_path / "data.npz", "--model", "bthowen", "--trials", 2, "-j", 1, "-o", tmp_path / "out")
    assert (len(searched), len(scored)) == (160, 40) and not searched & scored


def test_an_interrupted_search_does_only_the_trials_that_are_left(wine, tmp_path, monkeypatch):
    validate, short_fits = search._validate, []

    def interrupted(part, job):
        short_fits.extend([job.settings] * job.is_short)
        if job.is_short and len(short_fits) == 3:
            raise KeyboardInterrupt
        return validate(part, job)

    monkeypatch.setattr(search, "_validate", interrupted)
    command = ("search", wine, *QUICK, "--trials", 4, "-j", 1, "-o", tmp_path / "out")
    with pytest.raises(AssertionError):
        run(*command)
    assert figures(*command)["completed"] == 4 and len(short_fits) == 5
    assert figures(*command)["completed"] == 4 and len(short_fits) == 5
    assert figures(*command, "--set", "hashes=1", "--trials", 1)["completed"] == 1  # another search, kept apart


def test_a_sweep_plots_accuracy_against_size_from_local_processes(tmp_path):
    table, out = saved(tmp_path / "readings.csv", readings()), tmp_path / "out"
    sweep = figures(
        "search", table, "--model", "bthowen", "--table-size", "64B, 1KiB", "--trials", 2, "-j", 2, "-o", out
    )
    assert [result["budget"] for result in sweep["sweep"]] == [{"table_size": "64B"}, {"table_size": "1KiB"}]
    assert sweep["sweep"][0]["table_bytes"] <= 64 < sweep["sweep"][1]["table_bytes"] <= 1024
    assert (out / "model-64B.lut").exists()
    assert {"table size, KiB", "validation", "test"} <= set(ElementTree.parse(out / "sweep.svg").getroot().itertext())


def test_a_baseline_is_searched_and_scored_too(wine, tmp_path):
    arguments = ("--model", "bnn", "--table-size", "400B", "--set", "epochs=4", "--trials", 2, "-j", 1)
    found = figures("search", wine, *arguments, "-o", tmp_path / "out")
    assert found["completed"] == 2 and found["table_bytes"] <= 400 and "model" not in found


@pytest.mark.parametrize("method", [*METHODS, *fits.BASELINES])
def test_every_method_has_a_space_of_settings_that_it_accepts(method):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    problem = spaces.Problem({"table_size": "4KiB"}, 10, 784, (28, 28))
    drawn = [spaces.suggest(study.ask(), method, problem) for _ in range(40)]
    for settings in drawn:
        assert fits.build(method, settings, 0).table_size == "4KiB"
    assert len(set(map(str, drawn))) > 10
    if method in ("soon", "uleen"):
        assert {"tuple_size", "hashes", "entries", "dropout"} <= set().union(*drawn)


def test_a_search_on_a_cluster_survives_the_death_of_a_busy_worker(wine, tmp_path, monkeypatch):
    with cluster(tmp_path, workers=["a", "b"]) as (address, processes), distributed.Client(address) as watcher:
        watcher.wait_for_workers(2)
        next_result, killed = workers.Pool.next_result, []

        def kill_then_wait(pool):
            # A worker's first job has to import lutsmith and load kernels, so it is seen before it can finish.
            while not killed and not any(future.done() for future in pool._running):
                if busy := [worker for worker, tasks in watcher.processing().items() if tasks]:
                    killed.append(processes[watcher.scheduler_info()["workers"][busy[0]]["name"]])
                    killed[0].kill()
            return next_result(pool)

        monkeypatch.setattr(workers.Pool, "next_result", kill_then_wait)
        found = figures("search", wine, *QUICK, "--trials", 4, "--cluster", address, "-o", tmp_path / "out")
        assert found["completed"] + found["stopped_early"] == 4 and len(watcher.nthreads()) == 1
    alone = figures("search", wine, *QUICK, "--trials", 1, "-j", 1, "-o", tmp_path / "alone")
    assert trials_in(tmp_path / "out")[0].value == alone["validation_accuracy"]


def test_a_cluster_that_does_not_answer_is_a_clear_error(wine, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(LutsmithError, match="no Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        run("search", wine, *QUICK, "--cluster", f"127.0.0.1:{deaf.getsockname()[1]}", "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--model", "sooon"), "no model called 'sooon'"),
        (("--model", "soon", "--set", "epoch=3"), "did you mean 'epochs'"),
        (("--table-size", "1KiB", "--luts", "100"), "one kind of budget"),
        (("--luts", "1,000"), "commas make a list"),
        (("--model", "soon", "--flash", "4KiB"), "cannot train to a flash budget"),
        (
            ("--model", "bloom", "--table-size", "1B", "--set", "entries=64", "--trials", 2),
            "none of the settings.*too small",
        ),
    ],
)
def test_mistakes_are_refused_with_the_reason(wine, tmp_path, arguments, message):
    with pytest.raises(LutsmithError, match=message):
        run("search", wine, *arguments, "-j", 1, "-o", tmp_path / "out")


def test_a_folder_of_other_files_or_one_in_use_is_left_alone(wine, tmp_path):
    theirs = saved(tmp_path / "theirs" / "model.lut", "precious")
    with pytest.raises(LutsmithError, match="holds other files"):
        run("search", wine, *QUICK, "-o", theirs.parent)
    with study_folder(tmp_path / "out"), pytest.raises(LutsmithError, match="another lutsmith is working"):
        run("search", wine, *QUICK, "-o", tmp_path / "out")
    assert theirs.read_text() == "precious" and len(list(theirs.parent.iterdir())) == 1
