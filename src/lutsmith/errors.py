"""Errors that a user can put right. The command line prints them without a traceback."""

import sys
from typing import Self

_COMPLETE_PYTHON = "3.14"  # every extra has a build for it


class LutsmithError(ValueError):
    """Bad input. The message names the cause and, where one is known, the remedy."""


class InvalidModel(LutsmithError):
    """A model, or a model file, that breaks the rules of the format."""


class MissingTool(LutsmithError):
    """A program or an optional package is not installed. The message says how to install it."""

    @classmethod
    def extra(cls, purpose: str, extra: str, otherwise: str = "") -> Self:
        """The error for a feature whose packages come with one of lutsmith's extras. `otherwise` is a second remedy."""
        return cls(f"{purpose} needs the '{extra}' extra{_remedy(extra)}{otherwise and f'; or {otherwise}'}")


def _remedy(extra: str) -> str:
    """The command that installs an extra's packages or, if one has no build here, where it has."""
    from importlib.metadata import requires
    from importlib.util import find_spec

    from packaging.requirements import Requirement

    def needed(**environment: str) -> set[str]:
        listed = map(Requirement, requires("lutsmith") or ())
        chosen = (each for each in listed if each.marker and each.marker.evaluate({"extra": extra, **environment}))
        return {str(each).partition(";")[0] for each in chosen}

    here, on_older_python = needed(), needed(python_version=_COMPLETE_PYTHON)
    if absent := needed(python_version=_COMPLETE_PYTHON, sys_platform="linux") - on_older_python:
        place = "Linux, such as WSL" if sys.platform == "win32" else "Linux"
        return f", but {Requirement(min(absent)).name} has no build for this system; run lutsmith on {place}"
    if absent := on_older_python - here:
        return (
            f", but {Requirement(min(absent)).name} has no build for this Python yet; in lutsmith's source folder, "
            f'run: uv venv --python {_COMPLETE_PYTHON} && uv pip install ".[{extra}]"'
        )
    installer = f'"{sys.executable}" -m pip install' if find_spec("pip") else f'uv pip install -p "{sys.executable}"'
    return f"; run: {installer} " + " ".join(f'"{each}"' for each in sorted(here))
