import os
import select
import signal
import subprocess
import sys

import pytest

from lutsmith.targets.programs import ProgramFailed, run_program


def test_a_failure_quotes_the_programs_first_error(tmp_path):
    with pytest.raises(ProgramFailed, match=r"^building failed: a\.c: error: no$"):
        run_program(["sh", "-c", "echo hello; echo 'a.c: error: no' >&2; echo bye; exit 3"], tmp_path, "building")


def test_a_program_that_hangs_is_stopped(tmp_path):
    with pytest.raises(ProgramFailed, match="waiting did not finish"):
        run_program(["sleep", "600"], tmp_path, "waiting", timeout=0.1)


def test_ctrl_c_stops_the_programs_children_too(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    script = (
        "from lutsmith.targets.programs import run_program\n"
        "run_program(['sh', '-c', '(sleep 0.2; echo started; exec sleep 600) > pipe & wait'], '.', 'waiting')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        with (tmp_path / "pipe").open() as pipe:
            assert pipe.readline() == "started\n"
            parent.send_signal(signal.SIGINT)
            assert select.select([pipe], [], [], 30)[0] and pipe.read() == ""  # it closes when `sleep` ends
        assert parent.wait() != 0
