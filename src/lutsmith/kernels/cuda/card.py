"""Compiling and launching kernels, and moving arrays to and from the card.

Every kernel strides over its work, so its results do not depend on how many blocks or threads it is given.
"""

from typing import Any, cast

import numpy as np
from numba import config, cuda

from lutsmith.kernels.compile import Array, Function

CardArray = Any

# The simulator spends an operating-system thread on each of these.
THREADS = 2 if config.ENABLE_CUDASIM else 256
_MOST_BLOCKS = 2 if config.ENABLE_CUDASIM else 4096


def card_kernel(function: Function) -> Function:
    return cast(Function, cuda.jit(cache=True)(function))


def card_inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, cuda.jit(device=True)(function))


def upload(array: Array) -> CardArray:
    return cuda.to_device(np.ascontiguousarray(array))


def allocate(shape: int | tuple[int, ...], dtype: Any) -> CardArray:
    """An array on the card that may hold anything."""
    return cuda.device_array(shape, dtype)


def download(array: CardArray) -> Array:
    """This waits for every kernel launched so far."""
    return array.copy_to_host()


def blocks(threads: int) -> int:
    return -(-threads // THREADS)


def launch(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Start a kernel that has work for so many blocks of `THREADS` threads."""
    kernel[max(1, min(blocks, _MOST_BLOCKS)), THREADS](*arguments)


def launch_together(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Start a kernel whose blocks wait for each other with `cuda.cg.this_grid().sync()`, so must all be resident."""
    if config.ENABLE_CUDASIM:
        resident = 1
    else:
        compiled = kernel.compile(tuple(kernel.typeof_pyval(argument) for argument in arguments))
        resident = compiled.max_cooperative_grid_blocks(THREADS)
    launch(kernel, min(blocks, resident), *arguments)
