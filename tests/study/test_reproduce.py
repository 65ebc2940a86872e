"""`lutsmith reproduce`, on small files in the data sets' official layouts."""

import io
import tarfile
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

from lutsmith import LutsmithError
from lutsmith.cli.reproduce import Experiment
from lutsmith.data.datasets import downloads
from lutsmith.study import experiments, fits, reproduce
from lutsmith.study.experiments import Cell, Row, load_parts, load_rows

from support.samples import figures, picture_bytes, run, saved, tone, wav_bytes

IRIS_BY_SOON = ("reproduce", "soon-table", "--only", "iris", "--model", "soon")
SHORT = ("--runs", 1, "--epochs", 2, "-j", 1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """A cache that holds Iris. Nothing can be downloaded."""

    def refuse(url, *arguments, **options):
        raise OSError(0, "offline")

    monkeypatch.setenv("LUTSMITH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.retrieve", refuse)
    lines = (
        ",".join(map(str, [*row, f"Iris-{label}"])) for row, label in zip(*load_iris(return_X_y=True), strict=True)
    )
    saved(tmp_path / "cache" / "iris" / "iris.data", "\n".join(lines))
    return tmp_path / "cache"


def archived(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def clip(hertz, seed, seconds=1.0):
    return wav_bytes(tone(hertz, seconds, 16_000, seed), 16_000)


def spoken(speakers):
    words = {"yes/": 300, "no/": 900, "_unknown_/cat_": 2000}
    return {f"./{word}s{who}_nohash_0.wav": clip(hertz, who) for word, hertz in words.items() for who in speakers}


def measured(result):
    return [figure for figure in result["figures"] if figure["runs"]]


@pytest.mark.parametrize("experiment", Experiment)
def test_every_stored_setting_is_one_that_its_method_accepts(experiment):
    for row in load_rows(experiment):
        assert row.cells and row.data in (*downloads.FOLDERS, "kws-clips")
        for cell in row.cells:
            assert fits.build(cell.method, cell.settings, 0).get_params().items() >= cell.settings.items()


def test_a_row_stands_beside_the_published_figures_and_the_others_read_not_run(tmp_path):
    models = ("--model", "soon", "--model", "uleen", "--model", "bnn", "--model", "deepshift")
    command = ("reproduce", "soon-table", "--only", "iris", *models, *SHORT, "--runs", 2, "-o", tmp_path / "out")
    table = run(*command)
    rows = {line.split(" | ")[0].strip("| "): line for line in table.splitlines()}
    results = measured(figures(*command))
    assert [(figure["method"], figure["published"]) for figure in results] == [
        ("soon", 0.983), ("uleen", 0.98), ("bnn", 0.692), ("deepshift", 0.333),
    ]  # fmt: skip
    for figure in results:
        assert f"{100 * figure['accuracy']:.2f} ± " in rows["iris"] and figure["table_bytes"] <= 0.28 * 1024
    assert rows["iris"].count("(2 x 2)") == 4 and rows["wine"].count("not run") == 5
    assert "not run [92]" in rows["mean of the UCI sets"]
    assert (tmp_path / "out" / "soon-table.md").read_text(encoding="utf-8") == table
    assert "SULEEN, published" in ElementTree.parse(tmp_path / "out" / "soon-table.svg").getroot().itertext()
    again = fits.fit(fits.build("soon", results[0]["settings"], 0), *load_parts("iris")).accuracy
    assert measured(figures(*command, "--runs", 1))[0]["accuracy"] == again


def test_an_interrupted_experiment_repeats_no_run_and_a_damaged_result_is_redone(tmp_path, monkeypatch):
    measure, seeds = reproduce._measure, []

    def interrupted(parts, job, device):
        seeds.append(job.seed)
        if len(seeds) == 3:
            raise KeyboardInterrupt
        return measure(parts, job, device)

    monkeypatch.setattr(reproduce, "_measure", interrupted)
    command = (
        *IRIS_BY_SOON,
        *SHORT,
        "--runs",
        4,
        "-o",
        tmp_path / "o",
    )
    with pytest.raises(AssertionError):
        run(*command)
    next((tmp_path / "o" / "runs").glob("iris-soon-0-*")).write_text('{"run": ')
    assert measured(figures(*command))[0]["runs"] == 4 and seeds == [0, 1, 2, 0, 2, 3]


def test_the_ablation_finds_the_three_filters_equal_with_one_hash(cache, tmp_path):
    rows, labels = load_digits(return_X_y=True)
    np.savez(cache / "vowel.npz", x=rows[:300], y=labels[:300])
    results = measured(figures("reproduce", "soon-ablation", "--only", "vowel", *SHORT, "-o", tmp_path / "out"))
    by_hashes = [{each["accuracy"] for each in results if each["settings"]["hashes"] == k} for k in (1, 2, 3, 4)]
    assert len(results) == 12 and len(by_hashes[0]) == 1 < len(by_hashes[3])
    assert "| Data | Filter | K=1 | K=2 | K=3 | K=4 |" in (tmp_path / "out" / "soon-ablation.md").read_text("utf-8")


def test_coin_reports_synthesised_area_and_cycles(tmp_path, monkeypatch):
    settings = {"bits": 2, "tuple_size": 4, "epochs": 2}
    cell = Cell("coin", "COIN", settings, 1, circuit={"architecture": "serial", "minterms": "logic"})
    monkeypatch.setattr(experiments, "load_rows", lambda name: [Row("iris", "iris", [cell])])
    (figure,) = measured(figures("reproduce", "coin", "-j", 1, "-o", tmp_path / "out"))
    assert figure["luts"] > 0 and figure["flip_flops"] > 0 and figure["cycles"] >= 2
    assert f"| {figure['luts']:,} |" in (tmp_path / "out" / "coin.md").read_text("utf-8")


def keywords(cache):
    training = {name.replace("_unknown_/cat_", "cat/"): content for name, content in spoken(range(8)).items()}
    training |= {
        "./_background_noise_/hum.wav": clip(50, 0, 3.1),
        "./testing_list.txt": b"",
        "./validation_list.txt": b"",
    }
    archived(cache / "kws" / "speech_commands_v0.02.tar.gz", training)
    archived(cache / "kws" / "speech_commands_test_set_v0.02.tar.gz", spoken(range(8, 11)))


def toy_car(cache):
    kinds = {"normal": 300, "anomaly": 1200}
    files = {f"ToyCar/test/{kind}_id_01_{n:08}.wav": clip(kinds[kind], n, 2.1) for kind in kinds for n in range(9)}
    archived(cache / "toyadmos" / "dev_data_ToyCar.zip", files)


def wake_words(cache):
    rng, levels = np.random.default_rng(0), {"person": 0, "non_person": 150}
    files = {
        f"vw_coco2014_96/{kind}/COCO_val2014_{n:012}.jpg": picture_bytes(
            rng.integers(level, level + 100, (96, 96, 3), np.uint8), "JPEG"
        )
        for kind, level in levels.items()
        for n in range(15)
    }
    archived(cache / "vww" / "vw_coco2014_96.tar.gz", files)


@pytest.mark.parametrize(("data", "provide"), [("kws", keywords), ("toyadmos", toy_car), ("vww", wake_words)])
def test_a_large_data_set_runs_once_the_user_has_it(data, provide, cache, tmp_path, monkeypatch):
    rows = [row for row in load_rows("soon-table") if row.name == f"{data}-small"]
    monkeypatch.setattr(experiments, "load_rows", lambda name: rows)
    command = (
        "reproduce",
        "soon-table",
        "--model",
        "soon",
        "--model",
        "bnn",
        *SHORT,
        "--epochs",
        12,
        "-o",
        tmp_path / "o",
    )
    assert not measured(figures(*command))
    provide(cache)
    suleen, binary = measured(figures(*command))
    assert suleen["accuracy"] > 0.8 and binary["runs"] == 1


def test_the_keyword_clips_are_split_by_speaker(cache):
    archived(cache / "kws" / "speech_commands_test_set_v0.02.tar.gz", spoken(range(10)))
    train, test = ({file.split("_nohash")[0][-2:] for file in part.files} for part in load_parts("kws-clips"))
    assert (len(train), len(test), train & test) == (8, 2, set())


def test_data_that_cannot_be_had_is_named_after_the_rest_has_run(tmp_path):
    with pytest.raises(LutsmithError, match=r"wine: cannot download.*by hand"):
        run(
            "reproduce",
            "soon-table",
            "--only",
            "wine",
            "--only",
            "iris",
            "--model",
            "soon",
            *SHORT,
            "-o",
            tmp_path / "o",
        )
    assert "(1 x 2)" in (tmp_path / "o" / "soon-table.md").read_text("utf-8")


def test_a_gpu_that_is_not_there_is_an_error_and_not_a_run_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    with pytest.raises(LutsmithError, match="no NVIDIA GPU"):
        run(
            *IRIS_BY_SOON,
            "--device",
            "cuda",
            *SHORT,
            "-o",
            tmp_path / "o",
        )


def test_a_misspelt_row_or_model_is_refused_with_the_choices(tmp_path):
    for option, message in (("--only", "no row called 'x'.*iris"), ("--model", "no model called 'x'.*soon")):
        with pytest.raises(LutsmithError, match=message):
            run("reproduce", "soon-table", option, "x", "-o", tmp_path / "out")
