"""Experiments over many fits: the search for settings, and the papers' tables. They need the `search` extra."""

from importlib.util import find_spec

from lutsmith.errors import MissingTool

if not all(map(find_spec, ["distributed", "filelock", "loky", "matplotlib", "optuna"])):
    raise MissingTool.extra("searching or reproducing", "search")
