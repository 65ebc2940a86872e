"""What every target supplies, so that one exporter and one verifier serve them all."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from lutsmith.errors import LutsmithError
from lutsmith.model import Array, Network

_HOMES = {"c": "c.target:C", "arduino": "c.target:ARDUINO", "verilog": "verilog.target:VERILOG"}


class Mismatch(LutsmithError):
    """Exported code that is not shown to equal its model."""


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Choices about the exported code. None of them changes an answer."""

    prefix: str = "model"  # starts the name of every file and symbol

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", self.prefix):
            raise LutsmithError(
                f"the prefix {self.prefix!r} must be a letter, then up to 39 letters, digits or underscores"
            )


@dataclass(frozen=True)
class Given:
    """The user's own data, before any conversion, for targets that convert it themselves."""

    readings: Array  # [rows, inputs]; see `to_readings`
    recordings: Sequence[Array] = ()  # each [time, channels], with NaN for gaps


@dataclass(frozen=True)
class Answers:
    """What the exported code said about each row."""

    scores: Array  # [rows, classes]
    classes: Array  # [rows], positions in `model.labels`
    tool: str  # what ran it, such as "Icarus Verilog"
    notes: tuple[str, ...] = ()  # one sentence for each further check that the run made


@dataclass(frozen=True)
class Target:
    options: type[Options]
    emit: Callable[[Network, Any], dict[str, str]]  # (network, options) -> {relative path: text}
    run: Callable[..., Answers]  # (folder, network, options, codes, given, **settings); writes nothing in the folder
    sources: tuple[str, ...]  # endings of the files that decide answers; users may edit the other files
    row_budget: Callable[[Network, Any], int]  # (network, options) -> rows that `run` handles in about a minute
    prove: Callable[[Path, Network, Any], str] | None = None  # says what was proved, or raises `Mismatch`

    def parse(self, options: Mapping[str, Any]) -> Any:
        known = self.options.__struct_fields__
        if unknown := [name for name in options if name not in known]:
            raise LutsmithError(f"{unknown[0]!r} is no option of this kind of code, which takes: {', '.join(known)}")
        try:
            return msgspec.convert(options, self.options)
        except msgspec.ValidationError as error:
            raise LutsmithError(str(error)) from None


def find_target(name: str) -> Target:
    if name not in _HOMES:
        raise LutsmithError(f"there is no target {name!r}; choose one of {', '.join(_HOMES)}")
    module, attribute = _HOMES[name].split(":")
    return getattr(import_module(f"lutsmith.targets.{module}"), attribute)
