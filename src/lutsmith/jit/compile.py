"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import singledispatch
from typing import Any, cast

import numba
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
DeviceArray = Any  # in the memory of whichever device is training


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


def generic(declaration: Callable[..., Any]) -> Any:
    """A `functools.singledispatch` function for kernels. The class of its first argument, a named tuple, chooses the
    helper when the kernel is compiled, so the choice costs nothing when it runs."""
    dispatcher = singledispatch(declaration)

    @overload(dispatcher, strict=False, jit_options={"forceinline": True, "error_model": "numpy"})
    def choose(first: Any, *others: Any) -> Any:
        helper = dispatcher.dispatch(first.instance_class)
        return getattr(helper, "py_func", helper)

    return dispatcher


def read_only(array: Array) -> Array:
    """Numba compiles writable and read-only arguments apart, so users' arrays are all passed as read-only."""
    view = array.view()
    view.flags.writeable = False
    return view
