"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call and cache on disk. It releases the GIL, so threads run it side by side."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is compiled into the kernels that call it, and cannot be called from Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


def portable[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper of scalar code that both CPU and GPU kernels call. The GPU's simulator runs it as plain Python."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def read_only(array: Array) -> Array:
    """Numba compiles writable and read-only arguments apart, so users' arrays are all passed as read-only."""
    view = array.view()
    view.flags.writeable = False
    return view
