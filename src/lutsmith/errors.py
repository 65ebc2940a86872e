"""Errors that a user can put right. The command line prints them without a traceback."""

import sys


class LutsmithError(ValueError):
    """Bad input. The message names the cause and, where one is known, the remedy."""


class InvalidModel(LutsmithError):
    """A model, or a model file, that breaks the rules of the format."""


class MissingTool(LutsmithError):
    """A program or an optional package is not installed. The message says how to install it."""

    @classmethod
    def extra(cls, purpose: str, extra: str) -> "MissingTool":
        """The error for a feature whose packages come with one of lutsmith's extras."""
        # With lutsmith installed, pip takes the extra's list from it, however it was installed.
        return cls(f"{purpose} needs the '{extra}' extra; run: {sys.executable} -m pip install \"lutsmith[{extra}]\"")
