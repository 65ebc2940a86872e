import json
import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest

from lutsmith import export
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.runtime.convert import from_codes

from support.firmware import shaped_model
from support.models import random_codes
from support.tools import lutsmith, need


def test_export_verify_and_profile(tmp_path):
    need("cc", "avr-gcc", "simavr")
    model = shaped_model(0, "shared-lut", columns=5, classes=3, tables=20)
    model.save(tmp_path / "m.lut")
    np.savez(tmp_path / "rows.npz", x=from_codes(model.inputs, random_codes(model.inputs, 40)), y=np.zeros(40, int))

    def run(*arguments):
        result = lutsmith(*arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "lutsmith verify m.lut 'my fw'" in run("export", "m.lut", "--to", "c", "--prefix", "pump", "-o", "my fw")
    assert "4,136 rows (40 from rows.npz and 4,096 generated)" in run("verify", "m.lut", "my fw", "--data", "rows.npz")
    figures = json.loads(run("profile", "my fw", "--mcu", "atmega328p", "--data", "rows.npz", "--json"))
    assert 300 < figures["flash_bytes"] <= flash_bytes(model.network)
    assert figures["ram_bytes"] > figures["stack_bytes"] > 0
    assert (figures["unit"], figures["rows"]) == ("cycles", 40 + 64) and figures["cycles"] > 20 * 6


def test_a_verilog_option_is_refused_for_c(tmp_path):
    shaped_model(0, "lut", tables=4).save(tmp_path / "m.lut")
    result = lutsmith("export", "m.lut", "--to", "c", "--pipeline", "2", "-o", "fw", cwd=tmp_path)
    assert result.returncode == 1 and result.stderr.startswith("error: 'pipeline' is no option")
    assert not (tmp_path / "fw").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_verify_stops_the_compiler_and_leaves_nothing_behind(tmp_path, stop):
    model = shaped_model(0, "lut", tables=4)
    model.save(tmp_path / "m.lut")
    export(model, tmp_path / "fw")
    (tmp_path / "scratch").mkdir()
    os.mkfifo(tmp_path / "pipe")
    slow_compiler = f"sh -c '(echo started; exec sleep 600) > {tmp_path}/pipe & wait'"
    environment = os.environ | {"CC": slow_compiler, "TMPDIR": str(tmp_path / "scratch")}
    command = [sys.executable, "-m", "lutsmith", "verify", "m.lut", "fw"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
        with (tmp_path / "pipe").open() as pipe:
            assert pipe.readline() == "started\n"
            process.send_signal(stop)
            assert select.select([pipe], [], [], 30)[0], "the pipe closes when `sleep` ends"
        assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert not any((tmp_path / "scratch").iterdir())
