"""Interruptions, full disks and runs at the same time lose nothing."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lutsmith import LutsmithError, load
from lutsmith.learn.base import checkpoint

from support.samples import QUICK, UNTUNED_OPTIONS, readings, run, saved
from support.tools import lutsmith

SOON = ("--model", "soon", "--set", "epochs=6")
LUT = ("--table-size", "128B", *UNTUNED_OPTIONS)
# A command that ignores interruptions in the middle of writing, as one inside a compiler can.
STUBBORN = """
import time
from lutsmith.cli.stopping import stop_on_signals
from lutsmith.files import replacing

stop_on_signals()
with replacing("out.csv"):
    while True:
        try:
            print("writing", flush=True)
            time.sleep(1000)
        except KeyboardInterrupt:
            pass
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "data.csv", readings(400))
    run("train", "data.csv", "-o", "m.lut", *QUICK)
    saved(tmp_path / "out.csv", "earlier")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], text=True, **pipes, **options)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_the_earlier_output(tmp_path, stop):
    before = contents(tmp_path)
    with start("-m", "lutsmith", "predict", "m.lut", "-", "-o", "out.csv", stdin=subprocess.PIPE) as process:
        process.stdin.write("1,2\n" * 300_000)  # more than a pipe holds, so this returns once it is being read
        process.send_signal(stop)
        status, errors = process.wait(), process.stderr.read()
        process.stdin.buffer.raw.close()
    assert contents(tmp_path).items() >= before.items()
    if stop != signal.SIGKILL:
        assert status == 130 and "Traceback" not in errors and contents(tmp_path) == before


def test_a_command_that_ignores_ctrl_c_is_ended(tmp_path):
    before = contents(tmp_path)
    with start("-c", STUBBORN) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("method", "share"), [(SOON, 0.3), (SOON, 0.8), (LUT, 0.8)])
def test_the_same_command_goes_on_from_either_fit_to_the_same_bytes(tmp_path, monkeypatch, method, share):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_TIME_SHARE", 1e9)
    offer, offers, last = checkpoint.Checkpoint.offer, 0, None

    def counted_offer(self, state):
        nonlocal offers
        offer(self, state)
        offers += 1
        if offers == last:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "offer", counted_offer)
    run("train", "data.csv", "-o", "whole.lut", *method)
    whole, offers, before = offers, 0, contents(tmp_path)
    last = round(whole * share)
    with pytest.raises(AssertionError, match=r"same command will go on from m\.lut\.checkpoint"):
        run("train", "data.csv", "-o", "m.lut", *method)
    assert (tmp_path / "m.lut").read_bytes() == before["m.lut"]
    run("train", "data.csv", "-o", "m.lut", *method)
    assert whole <= offers <= whole + 1
    assert contents(tmp_path) == before | {"m.lut": before["whole.lut"]}


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    run("predict", "m.lut", "data.csv")  # so that the kernels are already on disk
    before = contents(tmp_path)
    result = lutsmith(
        *("predict", "m.lut", "data.csv", "-o", "out.csv"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (result.returncode, result.stderr) == (1, "error: out.csv: File too large\n")
    assert contents(tmp_path) == before


def test_a_read_only_output_is_not_replaced(monkeypatch):
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK or Path(path).is_dir()
    )  # root may write anywhere
    with pytest.raises(LutsmithError, match=r"m\.lut is read-only"):
        run("train", "data.csv", "-o", "m.lut", *SOON)


def test_two_runs_at_once_leave_the_whole_model_of_one(tmp_path):
    for seed in "12":
        run("train", "data.csv", "--seed", seed, "-o", seed, *QUICK)
    runs = [start("-m", "lutsmith", "train", "data.csv", "--seed", seed, "-o", "m.lut", *QUICK) for seed in "12"]
    assert [process.communicate() and process.returncode for process in runs] == [0, 0]
    files = contents(tmp_path)
    assert files["m.lut"] in (files["1"], files["2"]) and len(files) == 5 and load("m.lut")


def test_a_table_may_come_down_a_pipe(tmp_path):
    piped = lutsmith("predict", "m.lut", "-", input=(tmp_path / "data.csv").read_text("utf-8"), encoding="utf-8")
    assert piped.stdout == run("predict", "m.lut", "data.csv")
