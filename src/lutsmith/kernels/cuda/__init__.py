"""Training kernels for NVIDIA GPUs, written with numba-cuda. They are imported only when a GPU is asked for."""
