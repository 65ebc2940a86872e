"""Weightless neural networks: classifiers made of lookup tables, exported as verified C and Verilog."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lutsmith.errors import LutsmithError as LutsmithError
    from lutsmith.learn.lut.classifier import LUTClassifier as LUTClassifier
    from lutsmith.learn.wnn.coin.classifier import CoinClassifier as CoinClassifier
    from lutsmith.learn.wnn.gradient.soon import SoonClassifier as SoonClassifier
    from lutsmith.learn.wnn.gradient.soon import UleenClassifier as UleenClassifier
    from lutsmith.learn.wnn.one_pass.bloom import BloomWisardClassifier as BloomWisardClassifier
    from lutsmith.learn.wnn.one_pass.bloom import BthowenClassifier as BthowenClassifier
    from lutsmith.learn.wnn.one_pass.wisard import LogicWisardClassifier as LogicWisardClassifier
    from lutsmith.learn.wnn.one_pass.wisard import WisardClassifier as WisardClassifier
    from lutsmith.runtime.model import Model as Model
    from lutsmith.runtime.model import load as load
    from lutsmith.targets.c.profiler import profile as profile
    from lutsmith.targets.folder import export as export
    from lutsmith.targets.verifier import verify as verify
    from lutsmith.targets.verilog.synth import synthesise as synthesise
    from lutsmith.workflow.training import train as train

# Imported on first use, so that the command line starts without NumPy and predicts without scikit-learn.
_HOMES = {
    "BloomWisardClassifier": "learn.wnn.one_pass.bloom",
    "BthowenClassifier": "learn.wnn.one_pass.bloom",
    "CoinClassifier": "learn.wnn.coin.classifier",
    "LogicWisardClassifier": "learn.wnn.one_pass.wisard",
    "UleenClassifier": "learn.wnn.gradient.soon",
    "WisardClassifier": "learn.wnn.one_pass.wisard",
    "LUTClassifier": "learn.lut.classifier",
    "LutsmithError": "errors",
    "Model": "runtime.model",
    "SoonClassifier": "learn.wnn.gradient.soon",
    "export": "targets.folder",
    "load": "runtime.model",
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
