import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from lutsmith import export, verify
from lutsmith.model import Bits, Inputs, LutBank
from lutsmith.runtime.convert import to_samples

from support.firmware import shaped_model, window_model
from support.models import changed, model_of, sliding_model
from support.tools import need

INPUTS = Inputs([1, 2], [4, 0], [320, 0], [0, 0], [255, 2], [120, 3], (2,), ("temp", "soil"), {1: ("dry", "damp")})
TABLE = LutBank([[0, 1]], [[0, 0, 0, 1]], [[0, 1]])
SHED = model_of(INPUTS, Bits.on_columns([0, 1], [100, 0], [False, True]), (TABLE,), [0, 0], ("fine", "too dry"))
STOP = "Serial.flush(); cli(); SMCR = 1; sleep_cpu();"  # which ends the simulation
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


def printed_by_an_uno(model, tmp_path, edit):
    need("arduino-builder", "simavr")
    library, build = tmp_path / "libraries" / "shed", tmp_path / "build"
    export(model, library, to="arduino", prefix="shed")
    build.mkdir()
    sketch = library / "examples/Classify/Classify.ino"
    sketch.write_text("#include <avr/sleep.h>\n" + edit(sketch.read_text()))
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
    return re.findall(r"m([^\x1b\n]+?)\.\.", printed)  # simavr puts a colour code before a line, and dots after


@pytest.mark.parametrize(("model", "row"), [(SHED, [27.5, "dry"]), (IMAGES, np.zeros(200))], ids=["table", "image"])
def test_the_example_builds_for_an_uno_and_prints_the_models_label(model, row, tmp_path):
    printed = printed_by_an_uno(model, tmp_path, lambda sketch: sketch.replace("delay(1000);", STOP))
    assert printed == [str(model.predict([row])[0])]


@pytest.mark.parametrize("slides", [True, False])
def test_a_signals_example_reads_its_sensor_at_the_models_rate(slides, tmp_path):
    model = sliding_model(3, length=26, channels=3, tables=30) if slides else window_model(0, 3, 26)
    model = changed(model, frontend=replace(model.frontend, hop=10, rate=104.0))
    readings = (np.arange(76 * 3) ** 2 % 997 - 498.0).reshape(76, 3)
    sensor = f"""
        static float sensor() {{ static long n; const long now = n++; return now * now % 997 - 498; }}
        static void count() {{ static int steps; if (++steps == 76) {{ Serial.println(millis()); {STOP} }} }}
    """

    def edit(sketch):
        sketch = re.sub(r"analogRead\(.*\)", "sensor()", sketch).replace(
            "shed_state_t state;", sensor + "shed_state_t state;"
        )
        return sketch.rstrip().removesuffix("}") + "count(); }"

    *labels, milliseconds = printed_by_an_uno(model, tmp_path, edit)
    stream = readings if slides else to_samples(model.frontend, readings)
    windows = np.array([stream[start : start + 26] for start in range(0, 51, 10)])
    assert labels == list(map(str, model.predict(windows if slides else model.frontend.statistics.evaluate(windows))))
    assert 0 <= int(milliseconds) - 76_000 / 104 + 2 < 20  # the last push takes some time too
