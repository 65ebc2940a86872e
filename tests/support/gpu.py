"""Checking GPU kernels on a machine that has no GPU."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np


def in_simulator(function, *arguments):
    """The result of a call in a new process whose GPU is numba-cuda's simulator. The function is pickled by name."""
    script = "import pickle, sys; f, a = pickle.load(sys.stdin.buffer); pickle.dump(f(*a), sys.stdout.buffer)"
    settings = {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((function, arguments)),
        env=os.environ | settings,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def compile_instead_of_launching(monkeypatch):
    """Make each launch compile its kernel for a real GPU, with the types it was given, and do nothing else.

    The simulator runs plain Python, so it accepts much that the compiler would not. Returns PTX by kernel name.
    """
    from numba import cuda

    from lutsmith.kernels.cuda import card

    compiled, seen = {}, set()

    def launch(kernel, blocks, *arguments):
        types = tuple(map(numba.typeof, arguments))
        if (kernel, types) not in seen:
            seen.add((kernel, types))
            compiled[kernel.py_func.__name__] = cuda.compile_ptx(kernel.py_func, types, cc=(8, 0))[0]

    stand_ins = {"launch": launch, "launch_together": launch, "allocate": np.zeros, "download": np.array}
    for name, stand_in in (stand_ins | {"upload": lambda array: np.array(array, order="C")}).items():
        monkeypatch.setattr(card, name, stand_in)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0)))
    return compiled
