"""Running compilers, simulators and emulators."""

import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
    with ExitStack() as running:
        with _signals_deferred():  # or a program that has just started could be left running
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,  # so that its own children can be stopped with it
            )
            running.enter_context(process)
            running.callback(_stop, process)
        output = _output(process, timeout or math.inf)
    if output is None:
        raise ProgramFailed(f"{purpose} did not finish in {timeout:.0f} s")
    if process.returncode:
        raise ProgramFailed(f"{purpose} failed: {_cause(output) or f'exit status {process.returncode}'}")
    return output


@contextmanager
def _signals_deferred() -> Iterator[None]:
    heard: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, frame: heard.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])


def _output(process: subprocess.Popen[str], seconds: float) -> str | None:
    """It waits in short spells, because a signal that another thread receives does not end a wait."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.1)[0]
    return None


def _stop(process: subprocess.Popen[str]) -> None:
    if process.returncode is not None:
        return
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _cause(output: str) -> str:
    lines = output.strip().splitlines() or [""]
    return next((line for line in lines if "error" in line.lower()), lines[-1]).strip()[:300]
