"""Running compilers, simulators and emulators."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lutsmith.errors import LutsmithError, MissingTool


class ProgramFailed(LutsmithError):
    """An external program failed, or ran out of time."""


def find_program(name: str, packages: str) -> str:
    """The path of a program that the Debian `packages` provide."""
    path = shutil.which(name)
    if path is None:
        raise MissingTool(f"{name} is not installed; on Debian or Ubuntu, run: sudo apt install {packages}")
    return path


def run_program(command: Sequence[str | Path], folder: Path, purpose: str, timeout: float | None = None) -> str:
    """Run a command in `folder`, and return its standard output and error together.

    `purpose` starts the message if it fails: "compiling model.c" gives "compiling model.c failed: ...".
    """
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,  # so that its own children can be stopped with it
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise ProgramFailed(f"{purpose} did not finish in {timeout:.0f} s") from None
        finally:
            if process.returncode is None:
                _stop(process)
    if process.returncode:
        raise ProgramFailed(f"{purpose} failed: {_cause(output) or f'exit status {process.returncode}'}")
    return output


def _stop(process: "subprocess.Popen[str]") -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _cause(output: str) -> str:
    lines = output.strip().splitlines() or [""]
    return next((line for line in lines if "error" in line.lower()), lines[-1]).strip()[:300]
