"""Checking GPU kernels, on a machine that may have no GPU."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np

from lutsmith.jit.compile import inline

_PLAIN_ARRAYS = {"upload": lambda array: np.array(array, order="C"), "allocate": np.ones, "download": np.array}
_CAPABILITY = (8, 0)


def on_gpu(function, *arguments, compiled=False):
    """The result of a call on the GPU or, with none, in a process that simulates one. It is pickled by name.

    The simulator has two threads, and is slow. `compiled` runs the kernels as one thread of machine code instead.
    """
    from numba import cuda

    if cuda.is_available():
        return function(*arguments)
    settings = {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-c", f"import support.gpu; support.gpu.answer_call({compiled})"],
        input=pickle.dumps((function, arguments)),
        env=os.environ | settings,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def answer_call(compiled):
    if compiled:
        numba.cuda = _one_thread()
    from lutsmith.jit.cuda import device

    if compiled:
        device.THREADS, device.launch = 1, lambda kernel, blocks, *arguments: kernel(*arguments)
    vars(device).update(_PLAIN_ARRAYS)  # the simulator's own arrays are several times slower to index
    sys.setswitchinterval(1e-4)  # its barriers are polled, so each would cost several of the usual 5 ms
    function, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*arguments), sys.stdout.buffer)


class _Grid(NamedTuple):
    blocks: int


def _one_thread():
    """As much of `numba.cuda` as learned wiring uses, for a grid of one thread on the CPU."""
    numba.extending.overload_method(numba.types.NamedUniTuple, "sync")(lambda grid: lambda grid: None)

    def module(**members):
        made = ModuleType("cuda")
        vars(made).update({name: numba.njit(value) if callable(value) else value for name, value in members.items()})
        return made

    def add(array, index, value):
        before = array[index]
        array[index] += value
        return before

    def maximum(array, index, value):
        array[index] = max(array[index], value)

    cuda = module(
        threadIdx=module(x=0),
        blockIdx=module(x=0),
        gridDim=module(x=1),
        grid=lambda axes: 0,
        gridsize=lambda axes: 1,
        syncthreads=lambda: None,
        shfl_xor_sync=lambda mask, value, distance: value,
        cg=module(this_grid=lambda: _Grid(1)),
        shared=module(array=lambda shape, dtype: np.empty(shape, dtype)),
        local=module(array=lambda shape, dtype: np.empty(shape, dtype)),
        atomic=module(add=add, max=maximum),
    )
    cuda.jit, cuda.is_available = lambda **options: inline if options.get("device") else numba.njit, lambda: True
    return cuda


def link_instead_of_launching(monkeypatch):
    """Make each launch build its kernel for a real GPU, with the types it was given, and do nothing else.

    The simulator runs plain Python, so it accepts much that NVVM and nvJitLink would not. Returns PTX by kernel
    name.
    """
    from numba import cuda
    from numba.cuda import codegen, dispatcher

    from lutsmith.jit.cuda import device

    built, seen = {}, set()

    def launch(kernel, blocks, *arguments):
        types = tuple(map(kernel.typeof_pyval, arguments))
        if (kernel, types) not in seen:
            seen.add((kernel, types))
            # The public `cuda.compile` stops before linking, and a dispatcher goes on to load the cubin on a GPU.
            library = dispatcher._Kernel(kernel.py_func, types, **kernel.targetoptions).library
            assert bytes(library.get_cubin().code).startswith(b"\x7fELF")
            built[kernel.py_func.__name__] = library.get_asm_str()

    for name, stand_in in (_PLAIN_ARRAYS | {"launch": launch, "launch_together": launch}).items():
        monkeypatch.setattr(device, name, stand_in)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=_CAPABILITY))
    monkeypatch.setattr(codegen.CUDACodeLibrary, "_ensure_cc", lambda library, given: _CAPABILITY)
    return built


def atomic_types(ptx):
    """Sums of floats depend on their order, so a repeatable kernel has no atomic operations on them."""
    return {"float" if kind == "f" else "integer" for kind in re.findall(r"\b(?:atom|red)\.\S*\.([bsuf])\d+\s", ptx)}
