"""What differs from one machine to the next."""

import sys

import pytest
from packaging import markers

from lutsmith.errors import MissingTool
from lutsmith.jit import threads


@pytest.mark.parametrize(
    ("extra", "platform", "python", "remedy"),
    [
        ("hardware", "linux", "3.14", r'run: .*pip install .*"pyosys>=[\d.]+" "yowasp'),
        ("hardware", "darwin", "3.15", r"pyosys has no build for this Python yet; .* uv venv --python 3\.14"),
        ("hardware", "win32", "3.14", "pyosys has no build for this system; run lutsmith on Linux, such as WSL"),
        ("gpu", "darwin", "3.15", "numba-cuda has no build for this system; run lutsmith on Linux$"),
        ("gpu", "win32", "3.14", r'pip install .*"numba-cuda\[cu13\]'),
        ("audio", "win32", "3.15", r'pip install .*"soundfile>=[\d.]+" "soxr>=[\d.]+"$'),
    ],
)
def test_a_missing_extra_gets_a_remedy_that_works_there(extra, platform, python, remedy, monkeypatch):
    evaluate = markers.Marker.evaluate
    there = {"sys_platform": platform, "python_version": python}
    monkeypatch.setattr(markers.Marker, "evaluate", lambda marker, given: evaluate(marker, there | given))
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(MissingTool, match=remedy):
        raise MissingTool.extra("this", extra)


def test_cores_are_counted_as_joblib_does(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which it weighs together with a container's quota
    assert threads.core_count.__wrapped__() == 1
