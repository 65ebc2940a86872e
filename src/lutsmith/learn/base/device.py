"""Where training runs."""

from importlib.util import find_spec
from typing import Literal

from lutsmith.errors import LutsmithError, MissingTool

Device = Literal["cpu", "cuda"]


def check_device(device: Device) -> None:
    """Refuse a GPU that is not there. Training never falls back to the CPU."""
    if device == "cpu":
        return
    if find_spec("numba_cuda") is None:
        raise MissingTool.extra("training on a GPU", "gpu")
    from numba import cuda

    if not cuda.is_available():
        raise LutsmithError(
            "CUDA was asked for, but no NVIDIA GPU with a working driver was found; "
            "check `nvidia-smi`, or train on the CPU by leaving the device out"
        )
