"""PyTorch layers for research on these networks, and the papers' baselines. They need the `torch` extra."""

from importlib.util import find_spec

from lutsmith.errors import MissingTool

if find_spec("torch") is None:
    raise MissingTool.extra("lutsmith.torch", "torch")

from lutsmith.torch.baselines import BinaryNetClassifier, DeepShiftClassifier
from lutsmith.torch.layers import Filters, Thermometer, to_model

__all__ = ["BinaryNetClassifier", "DeepShiftClassifier", "Filters", "Thermometer", "to_model"]
