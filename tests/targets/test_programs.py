import signal
import subprocess

import pytest

from lutsmith.targets.programs import ProgramFailed, run_program


def test_a_failure_quotes_the_programs_first_error(tmp_path):
    with pytest.raises(ProgramFailed, match=r"^building failed: a\.c: error: no$"):
        run_program(["sh", "-c", "echo hello; echo 'a.c: error: no' >&2; echo bye; exit 3"], tmp_path, "building")


def test_a_program_that_hangs_is_stopped(tmp_path):
    with pytest.raises(ProgramFailed, match="waiting did not finish"):
        run_program(["sleep", "600"], tmp_path, "waiting", timeout=0.1)


def test_an_interrupt_while_a_program_starts_still_stops_it(tmp_path, monkeypatch):
    started, start = [], subprocess.Popen

    def interrupted(*arguments, **options):
        started.append(start(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_program(["sleep", "30"], tmp_path, "sleeping")
    assert started[0].wait() == -signal.SIGKILL
