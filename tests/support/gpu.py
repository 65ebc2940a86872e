"""Checking GPU kernels on a machine that has no GPU."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np

_PLAIN_ARRAYS = {"upload": lambda array: np.array(array, order="C"), "allocate": np.zeros, "download": np.array}


def on_gpu(function, *arguments):
    """The result of a call on the GPU or, with none, in a process that simulates one. It is pickled by name."""
    from numba import cuda

    if cuda.is_available():
        return function(*arguments)
    settings = {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", "import support.gpu; support.gpu.answer_call()"],
        input=pickle.dumps((function, arguments)),
        env=os.environ | settings,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def answer_call():
    from lutsmith.kernels.cuda import card

    vars(card).update(_PLAIN_ARRAYS)  # the simulator's own arrays are several times slower to index
    function, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*arguments), sys.stdout.buffer)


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

    for name, stand_in in (_PLAIN_ARRAYS | {"launch": launch, "launch_together": launch}).items():
        monkeypatch.setattr(card, name, stand_in)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0)))
    return compiled
