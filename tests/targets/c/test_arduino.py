import re
import subprocess

import numpy as np
import pytest

from lutsmith import export, verify
from lutsmith.model import Bits, Inputs, LutBank
from lutsmith.runtime.windows import to_samples

from support.firmware import shaped_model, window_model
from support.models import model_of
from support.tools import need

INPUTS = Inputs([1, 2], [4, 0], [320, 0], [0, 0], [255, 2], [120, 3], (2,), ("temp", "soil"), {1: ("dry", "damp")})
TABLE = LutBank([[0, 1]], [[0, 0, 0, 1]], [[0, 1]])
SHED = model_of(INPUTS, Bits.on_columns([0, 1], [100, 0], [False, True]), (TABLE,), [0, 0], ("fine", "too dry"))
IMAGES = shaped_model(1, "shared-lut", columns=200, bits=900, classes=10, tables=300)


def test_the_library_has_the_specified_layout_and_verifies(tmp_path):
    need("cc")
    export(SHED, tmp_path, to="arduino", prefix="shed")
    properties = dict(line.split("=", 1) for line in (tmp_path / "library.properties").read_text().splitlines())
    required = {"name", "version", "author", "maintainer", "sentence", "paragraph", "category", "url", "architectures"}
    assert required <= set(properties) and re.fullmatch(r"\d+\.\d+\.\d+", properties["version"])
    assert (tmp_path / "src" / properties["includes"]).is_file()
    assert all(
        re.fullmatch(r"\w+\t(KEYWORD[12]|LITERAL1)", line)
        for line in (tmp_path / "keywords.txt").read_text().splitlines()
    )
    assert verify(SHED, tmp_path, max_rows=50).target == "arduino"


@pytest.mark.parametrize(
    ("model", "row"),
    [(SHED, [27.5, "dry"]), (IMAGES, np.zeros(200)), (window_model(0, 3, 26), None)],
    ids=["table", "image", "windows"],
)
def test_the_example_builds_for_an_uno_and_prints_the_models_label(model, row, tmp_path):
    need("arduino-builder", "simavr")
    library, build = tmp_path / "libraries" / "shed", tmp_path / "build"
    export(model, library, to="arduino", prefix="shed")
    build.mkdir()
    sketch = library / "examples/Classify/Classify.ino"
    stop = "Serial.flush(); cli(); SMCR = 1; sleep_cpu();"  # which ends the simulation
    sketch.write_text("#include <avr/sleep.h>\n" + sketch.read_text().replace("delay(1000);", stop))
    places = [
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    command = ["arduino-builder", "-compile", *places, "-fqbn", "arduino:avr:uno", "-warnings", "all"]
    # Debian's Arduino core uses a macro that Debian's avr-g++ does not define.
    command += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]
    built = subprocess.run(
        [*command, "-libraries", library.parent, "-build-path", build, sketch],
        capture_output=True,
        text=True,
        check=False,
    )
    assert built.returncode == 0 and str(library) not in built.stderr, built.stderr
    simulate = ["simavr", "-m", "atmega328p", "-f", "16000000", build / "Classify.ino.elf"]
    printed = subprocess.run(simulate, capture_output=True, text=True, check=True, timeout=60).stderr
    if row is None:
        row = model.frontend.statistics.evaluate(to_samples(model.frontend, np.zeros((26, 3)))[None])[0]
    assert f"m{model.predict([row])[0]}." in printed  # simavr puts a colour code before a line, and dots after
