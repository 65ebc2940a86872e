"""Training kernels for NVIDIA GPUs, written with numba-cuda. They are imported only when a GPU is asked for."""

from importlib import import_module
from unittest.mock import patch

import numpy as np
from numba import config

# numba-cuda 0.30 registers `np.row_stack`, which NumPy 2.5 dropped. It is lent the name for that one import.
if not config.ENABLE_CUDASIM:
    with patch.object(np, "row_stack", np.vstack, create=True):
        import_module("numba.cuda.np.arrayobj")
