"""Finding the programs that tests drive, and running lutsmith as a user does."""

import importlib
import os
import shutil
import subprocess
import sys

import pytest


def need(*programs):
    """Skip a test on a machine without these programs, but fail it in CI, which must run every target."""
    for program in programs:
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def need_module(name):
    """The same for a library that has no build for some systems."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


def lutsmith(*arguments, **options):
    """Run the command in a new process."""
    command = [sys.executable, "-m", "lutsmith", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
