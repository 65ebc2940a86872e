"""Weightless neural networks: classifiers made of lookup tables, exported as verified C and Verilog."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lutsmith.errors import LutsmithError as LutsmithError
    from lutsmith.learn.bloom import BloomWisardClassifier as BloomWisardClassifier
    from lutsmith.learn.bloom import BthowenClassifier as BthowenClassifier
    from lutsmith.learn.coin import CoinClassifier as CoinClassifier
    from lutsmith.learn.soon import SoonClassifier as SoonClassifier
    from lutsmith.learn.soon import UleenClassifier as UleenClassifier
    from lutsmith.learn.wiring.classifier import LUTClassifier as LUTClassifier
    from lutsmith.learn.wisard import LogicWisardClassifier as LogicWisardClassifier
    from lutsmith.learn.wisard import WisardClassifier as WisardClassifier
    from lutsmith.model.core import Model as Model
    from lutsmith.model.file import load as load
    from lutsmith.targets.c.profiler import profile as profile
    from lutsmith.targets.folder import export as export
    from lutsmith.targets.verifier import verify as verify
    from lutsmith.targets.verilog.synth import synthesise as synthesise
    from lutsmith.workflow.training import train as train

# Imported on first use, so that the command line starts without NumPy and predicts without scikit-learn.
_HOMES = {
    "BloomWisardClassifier": "learn.bloom",
    "BthowenClassifier": "learn.bloom",
    "CoinClassifier": "learn.coin",
    "LogicWisardClassifier": "learn.wisard",
    "UleenClassifier": "learn.soon",
    "WisardClassifier": "learn.wisard",
    "LUTClassifier": "learn.wiring.classifier",
    "LutsmithError": "errors",
    "Model": "model.core",
    "SoonClassifier": "learn.soon",
    "export": "targets.folder",
    "load": "model.file",
    "synthesise": "targets.verilog.synth",
    "train": "workflow.training",
    "profile": "targets.c.profiler",
    "verify": "targets.verifier",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lutsmith' has no attribute {name!r}")
    return getattr(import_module(f"lutsmith.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
