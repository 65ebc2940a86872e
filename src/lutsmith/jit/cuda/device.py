"""Compiling and launching kernels, and moving arrays to and from the GPU.

Every kernel strides over its work, so its results do not depend on how many blocks it is given.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numba import config, cuda

from lutsmith.jit.compile import Array, DeviceArray

# The simulator spends an operating-system thread on each thread, and has no shuffles.
THREADS, WARP, _MOST_BLOCKS = (2, 1, 2) if config.ENABLE_CUDASIM else (512, 32, 4096)
# The bounds limit registers, so that a multiprocessor has two blocks to hide latency with.
_BOUNDS: dict[str, Any] = {} if config.ENABLE_CUDASIM else {"launch_bounds": (THREADS, 2)}
_INLINE: dict[str, Any] = {} if config.ENABLE_CUDASIM else {"forceinline": True}


def cuda_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, cuda.jit(cache=True, **_BOUNDS)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, cuda.jit(**_BOUNDS)(function))


def cuda_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, cuda.jit(device=True, **_INLINE)(function))


@cuda_inline
def _shuffled(value: Any, lanes: int, distance: int) -> Any:
    mask = (1 << lanes) - 1 << (cuda.threadIdx.x & WARP - lanes)
    return cuda.shfl_xor_sync(mask, value, distance)


@cuda_inline
def sum_over(lanes: int, value: Any) -> Any:
    """The sum over so many neighbouring threads of a warp, a power of two. They must all call this."""
    distance = lanes // 2
    while distance:
        value += _shuffled(value, lanes, distance)
        distance //= 2
    return value


@cuda_inline
def max_over(lanes: int, value: Any) -> Any:
    """See `sum_over`."""
    distance = lanes // 2
    while distance:
        value = max(value, _shuffled(value, lanes, distance))
        distance //= 2
    return value


def upload(array: Array) -> DeviceArray:
    return cuda.to_device(np.ascontiguousarray(array))


def uploaded(values: Iterable[Any]) -> list[Any]:
    """The values, with each NumPy array among them on the GPU."""
    return [upload(value) if isinstance(value, np.ndarray) else value for value in values]


def allocate(shape: int | tuple[int, ...], dtype: Any) -> DeviceArray:
    """An array on the GPU that may hold anything."""
    return cuda.device_array(shape, dtype)


def download(array: DeviceArray) -> Array:
    """This waits for every kernel launched so far."""
    return array.copy_to_host()


def blocks(threads: int) -> int:
    return -(-threads // THREADS)


def launch(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Start a kernel that has work for so many blocks of `THREADS` threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # small data has few blocks, which no user can help
        configured = kernel[max(1, min(blocks, _MOST_BLOCKS)), THREADS]
    configured(*arguments)


def launch_together(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Start a kernel whose blocks wait for each other with `cuda.cg.this_grid().sync()`, so must all be resident."""
    if config.ENABLE_CUDASIM:
        resident = 1
    else:
        compiled = kernel.compile(tuple(kernel.typeof_pyval(argument) for argument in arguments))
        resident = compiled.max_cooperative_grid_blocks(THREADS)
    launch(kernel, min(blocks, resident), *arguments)
