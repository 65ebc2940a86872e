"""Working arrays that are as large as the data, which may be larger than memory."""

import math
import os
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from lutsmith.model import Array

IN_MEMORY_BYTES = 1 << 26


def empty_beside(source: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """A new array that, if it is large and `source` is mapped from a file, is mapped from a temporary one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES or not is_mapped(source):
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as scratch:  # the mapping outlives the handle
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error now, not a crash when a page is written
            try:
                os.posix_fallocate(scratch.fileno(), 0, size)
            except OSError as error:
                error.filename = f"{size:,} bytes of scratch space in {tempfile.gettempdir()} (TMPDIR chooses another)"
                raise
        return np.memmap(scratch, dtype, "w+", shape=shape)


def is_mapped(array: object) -> bool:
    """Whether an array is a `np.memmap` or a view of one, as scikit-learn's checks leave it."""
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    return isinstance(array, np.memmap)
