"""The exported C as a firmware build sees it."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from lutsmith import export, verify
from lutsmith.model import UNWIRED, AudioFrontend, Bits, Inputs, LutBank, MintermBank
from lutsmith.targets.c.chips import CHIPS

from support.firmware import shaped_model, window_model
from support.models import BANK_KINDS, changed, integer_inputs, model_of, random_model, sliding_model, spectral_model
from support.tools import need

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wcast-qual", "-pedantic", "-Werror"]
NAMES = ("bearing fault", "2nd/stall", "int", "a-b", "a_b", "*/", '"', "line\nbreak", "温度", "??/", "\\", "score", "")

MODELS = {
    "every family": lambda: random_model(4, BANK_KINDS, columns=12),
    "wide codes": lambda: random_model(7, BANK_KINDS, classes=2),
    "unrolled": lambda: random_model(5, ["lut", "shared-lut"], classes=10, tables=600),
    "many bits": lambda: shaped_model(1, "shared-lut", columns=784, bits=3000, classes=10, tables=700),
    "stream": lambda: sliding_model(3, length=100, hop=25, channels=3, classes=5, tables=40, bits=20),
    "words": lambda: spectral_model(1, words=True, frame=512, frames=20, classes=5),
    "spectrum": lambda: spectral_model(4, words=False, frames=64, channels=3),
    "least stream": lambda: sliding_model(0, length=2, hop=40_000, channels=1, classes=2, tables=1, bits=1),
    "windows": lambda: window_model(0, channels=3),
    "no tables": lambda: changed(random_model(0, classes=2), banks=()),
}


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def run_main(folder, includes, body):
    """Compile every C file under `folder` with this `main`, and return what it prints."""
    need("cc")
    lines = ["#include <math.h>", "#include <stdio.h>", *(f'#include "{name}"' for name in includes)]
    (folder / "main.c").write_text("\n".join([*lines, f"int main(void) {{ {body} return 0; }}\n"]))
    run("cc", "-std=c99", *STRICT, *folder.rglob("*.c"), "-o", "main", cwd=folder)
    return run("./main", cwd=folder).decode()


@pytest.mark.parametrize("name", MODELS)
def test_it_compiles_without_warnings_as_c_and_as_cpp(name, tmp_path):
    need("cc", "c++", "avr-gcc", "arm-none-eabi-gcc")
    export(model := MODELS[name](), tmp_path)
    for compiler in (
        ["cc", "-std=c99", "-O2"],
        ["c++", "-std=c++11", "-x", "c++", "-fsyntax-only"],
        ["avr-gcc", "-mmcu=atmega328p", "-std=c99", "-Os"],
        ["avr-g++", "-mmcu=atmega328p", "-std=c++11", "-x", "c++", "-O0"],
        ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-ffreestanding", "-std=c99", "-fsyntax-only"],
    ):
        if not (model.network.spectrum and "avr" in compiler[0]):
            run(*compiler, *STRICT, "-c", "model.c", "model_encode.c", cwd=tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_clean_under_the_sanitizers(name, tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("CFLAGS", "-fsanitize=address,undefined -fno-sanitize-recover=all")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    model = MODELS[name]()
    assert verify(model, export(model, tmp_path).folder, max_rows=200).rows == 200


@pytest.mark.parametrize("chip", CHIPS.values(), ids=list(CHIPS))
@pytest.mark.parametrize("name", ["every family", "unrolled"])
def test_the_core_multiplies_nothing_calls_nothing_and_keeps_nothing_in_ram(name, chip, tmp_path):
    need("avr-gcc", "arm-none-eabi-gcc")
    export(MODELS[name](), tmp_path)
    run(*chip.compiler(), "-c", "model.c", cwd=tmp_path)
    listing = run(chip.tool("objdump"), "-d", "model.o", cwd=tmp_path).decode()
    assert "<model_score>" in listing and not re.search(r"\t\w*(mul|mla|div)\w*", listing)
    assert not re.search("mul|div|mem|copy_data", run(chip.tool("nm"), "-u", "model.o", cwd=tmp_path).decode())
    assert run(chip.tool("size"), "model.o", cwd=tmp_path).splitlines()[-1].split()[1:3] == [b"0", b"0"]


def test_users_text_stays_text(tmp_path):
    count = len(NAMES)
    kinds, zeros, high = np.array([2] + [0] * (count - 1)), np.zeros(count, int), np.full(count, count + 1)
    inputs = Inputs(kinds, zeros, zeros, zeros, high, high, (count,), NAMES, {0: (*NAMES[:-1], "unseen", "UNSEEN")})
    export(changed(random_model(0, inputs=inputs, classes=count), labels=NAMES), tmp_path)
    printed = run_main(tmp_path, ["model.h"], 'for (int c = 0; c < MODEL_CLASSES; c++) printf("%s|", model_label(c));')
    assert printed == "|".join(NAMES) + "|"


def test_the_header_names_columns_categories_and_classes(tmp_path):
    inputs = Inputs(
        [1, 2], [4, 0], [320, 0], [0, 0], [255, 2], [256, 3], (2,), ("Temp (C)", "soil"), {1: ("dry", "damp")}
    )
    bits = Bits.on_columns([0, 1], [100, 1], [False, True])
    bank = LutBank([[0, 1]], [[0, 0, 0, 1]], [[0, 1]])
    export(model_of(inputs, bits, (bank,), [0, 0], ("fine", "mould risk")), tmp_path, prefix="shed")
    assert "round(x * 2^4) - 320, in 0..255 (x in 20..35.9375)" in (tmp_path / "shed.h").read_text()
    body = """float x[SHED_INPUTS];
        x[SHED_INPUT_TEMP_C] = 26.25f;
        x[SHED_INPUT_SOIL] = SHED_CATEGORY_SOIL_DAMP;
        printf("%d ", shed_predict_float(x) == SHED_CLASS_MOULD_RISK);
        x[SHED_INPUT_TEMP_C] = 26.2f;
        printf("%s ", shed_label(shed_predict_float(x)));
        printf("%d ", shed_encode(SHED_INPUT_TEMP_C, NAN) == SHED_MISSING_TEMP_C);
        printf("%d ", shed_encode(SHED_INPUT_SOIL, -1) == SHED_CATEGORY_SOIL_UNSEEN);
        printf("%d %d ", shed_encode(SHED_INPUT_TEMP_C, 1e30f), shed_encode(SHED_INPUT_TEMP_C, -5));
        printf("%d %d", shed_encode_int(SHED_INPUT_TEMP_C, INT64_MAX), shed_encode_int(0, INT64_MIN));"""
    assert run_main(tmp_path, ["shed.h"], body) == "1 fine 1 1 255 0 255 0"


def test_two_models_share_one_firmware(tmp_path):
    models = {"pump": random_model(1, columns=3, classes=5), "fan": random_model(2, columns=3, classes=5)}
    for prefix, model in models.items():
        export(model, tmp_path / prefix, prefix=prefix)
    body = "".join(
        f"""{{ {p}_input_t x[3]; {p}_score_t s[5];
            for (unsigned i = 0; i < 3; i++) x[i] = {p}_encode(i, NAN);
            {p}_score(x, s);
            for (int c = 0; c < 5; c++) printf("%d ", s[c]); }}"""
        for p in models
    )
    expected = [score for model in models.values() for score in model.scores(np.full((1, 3), np.nan))[0]]
    assert list(map(int, run_main(tmp_path, ["pump/pump.h", "fan/fan.h"], body).split())) == expected


def test_an_audio_model_says_that_it_starts_at_the_features(tmp_path):
    sizes = {"frame": 256, "hop": 128, "fft": 256, "bands": 8, "coefficients": 2, "span": 0, "steps": 3}
    frontend = AudioFrontend(rate=8000, low_hz=20, high_hz=4000, **sizes)
    export(changed(random_model(0, columns=6), frontend=frontend), tmp_path)
    header = " ".join((tmp_path / "model.h").read_text().replace("\n *", "").split())
    assert "starts at the features" in header and all(step in header for step in frontend.recipe())


def always_voting(tables, classes):
    """Every table votes for the last class on every row, which is the worst case for a counter."""
    model = shaped_model(0, "lut", columns=4, classes=classes, tables=tables)
    votes = np.zeros((tables, classes), int)
    votes[:, -1] = 1
    return model, replace(model.banks[0], entries=np.ones_like(model.banks[0].entries), votes=votes)


def with_votes(tables, classes, change):
    model, bank = always_voting(tables, classes)
    return changed(model, banks=(replace(bank, votes=change(bank.votes.astype(int))),))


def with_bank(bank, bits=None):
    return model_of(integer_inputs((13,), 0, 1), bits or Bits.on_columns([], []), (bank,), [0, 0, 0], (0, 1, 2))


EDGES = {
    "128 votes": lambda: with_votes(128, 3, lambda votes: votes),
    "256 votes": lambda: with_votes(256, 3, lambda votes: votes),
    "full tallies": lambda: with_votes(600, 3, lambda votes: votes * 3 - 2),
    "scores past 16 bits": lambda: with_votes(600, 3, lambda votes: votes * 255 - 128),
    "257 classes": lambda: shaped_model(1, "lut", classes=257, tables=600),
    "300 classes": lambda: random_model(1, BANK_KINDS, classes=300),
    "128 inputs": lambda: shaped_model(2, "soon", columns=128),
    "40,000 inputs": lambda: shaped_model(3, "shared-lut", columns=40_000, bits=900, classes=3, tables=150),
    "15,000 tables": lambda: shaped_model(4, "lut", columns=784, bits=90_000, classes=10, tables=15_000),
    "13 one-bit inputs": lambda: with_bank(
        MintermBank([range(13)], [0, 8192], np.arange(8192), np.arange(3 * 8192).reshape(-1, 3) % 7 < 3, True),
        Bits.on_columns(range(13), [1] * 13),
    ),
    "no bits": lambda: with_bank(LutBank([[UNWIRED]], [[1, 0]], [[0, 1, 0]])),
    "no minterms": lambda: with_bank(MintermBank([[UNWIRED]], [0, 0], [], np.zeros((0, 3), bool), False)),
}


@pytest.mark.parametrize("name", EDGES)
def test_it_is_exact_at_the_edges_of_its_widths(name, tmp_path):
    need("cc")
    model = EDGES[name]()
    assert verify(model, export(model, tmp_path).folder, max_rows=64).rows == 64
