"""The model: codes -> bits -> table votes -> class scores -> the best class."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from lutsmith.files import PathLike
from lutsmith.kernels.threads import thread_count
from lutsmith.limits import MAX_CLASSES
from lutsmith.model.arrays import Array, freeze, require
from lutsmith.model.banks import UNWIRED, Bank
from lutsmith.model.bits import Bits
from lutsmith.model.compiled import CompiledModel
from lutsmith.model.convert import to_codes
from lutsmith.model.frontend import Frontend, WindowFrontend
from lutsmith.model.inputs import Inputs
from lutsmith.model.trial import Trial

Label = str | int | float | bool


class Training(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a model came from. It has no effect on any answer."""

    method: str = ""  # the `--model` name
    settings: dict[str, Any] = {}  # as used, with automatic choices filled in
    class_counts: tuple[int, ...] = ()  # training rows per class
    losses: tuple[float, ...] = ()  # training loss after each epoch or sweep
    validation_accuracy: float | None = None
    trial: Trial | None = None


class Firmware(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the model's flash is counted for. It has no effect on any answer."""

    mcu: Literal["atmega328p", "cortex-m0", "cortex-m3"] | None = None  # or any of them
    floats: bool = True  # whether the sketch starts from floats, and not from integer codes
    labels: bool = True  # whether it prints a label, and not a class's number
    flash: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None  # the budget that it was trained to


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable classifier made of lookup tables.

    A class's score is its bias plus its votes from every bank. The highest score wins, and a tie goes to
    the first class. Making a model checks all of it, so kernels and emitters can trust every index.
    """

    inputs: Inputs
    bits: Bits
    banks: tuple[Bank, ...]
    bias: Array
    labels: tuple[Label, ...]
    logit_scale: float = 1.0  # probabilities are softmax(logit_scale * scores)
    frontend: Frontend | None = None
    training: Training = field(default_factory=Training)
    firmware: Firmware = field(default_factory=Firmware)

    def __post_init__(self) -> None:
        classes = len(self.labels)
        require(2 <= classes <= MAX_CLASSES, f"a model has between 2 and {MAX_CLASSES:,} classes")
        kinds = set(map(type, self.labels))
        require(len(kinds) == 1 and kinds <= {str, int, float, bool}, "labels must be of one plain type")
        require(len(set(self.labels)) == classes, "labels must be distinct")
        require(0 < self.logit_scale < math.inf, "logit_scale must be positive")
        freeze(self, "bias", np.int32, classes)
        self.bits.check(self.inputs)
        row_size = self.frontend and self.frontend.row_size
        require(row_size in (None, len(self.inputs)), "the front end makes rows of another size than the model reads")
        is_exact = not (self.inputs.single.any() and isinstance(self.frontend, WindowFrontend))
        require(is_exact, "a window's features are whole numbers, which are never rounded to floats")
        for bank in self.banks:
            require(bank.classes == classes, "a bank votes for another number of classes than there are labels")
            require((bank.wires >= UNWIRED) & (bank.wires < len(self.bits)), "a wire leads to no bit")
        require(np.abs(self.score_range()) < 2**30, "scores must stay within 31 bits")

    def __repr__(self) -> str:
        return f"<Model: {len(self.inputs)} inputs, {self.table_count} tables, {len(self.labels)} classes>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def table_count(self) -> int:
        return sum(len(bank.wires) for bank in self.banks)

    @cached_property
    def classes(self) -> Array:
        """The labels as an array."""
        return np.array(self.labels)

    @cached_property
    def is_read(self) -> Array:
        """For each input, whether any bit tests it."""
        return np.bincount(self.bits.columns[self.bits.signs != 0], minlength=len(self.inputs)) > 0

    def score_range(self) -> tuple[Array, Array]:
        """Bounds on each class's score."""
        bias = self.bias.astype(np.int64)
        ranges = [bank.vote_range() for bank in self.banks]
        return sum((least for least, _ in ranges), bias), sum((most for _, most in ranges), bias)

    @cached_property
    def compiled(self) -> CompiledModel:
        """The fast path, for rows that are already codes."""
        return CompiledModel(self.inputs, self.bits, self.banks, self.bias)

    def scores(self, rows: Any, n_jobs: int | None = None) -> Array:
        """Integer class scores, `[rows, classes]`, for raw values: an array, or a table with named columns."""
        return self.compiled.scores(to_codes(self.inputs, rows), thread_count(n_jobs))

    def winners(self, rows: Any, n_jobs: int | None = None) -> Array:
        """The position in `labels` of each row's class."""
        return self.compiled.winners(to_codes(self.inputs, rows), thread_count(n_jobs))

    def predict(self, rows: Any, n_jobs: int | None = None) -> Array:
        """The label of each row."""
        return self.classes[self.winners(rows, n_jobs)]

    def predict_proba(self, rows: Any, n_jobs: int | None = None) -> Array:
        """Class probabilities, `[rows, classes]`."""
        scores = self.scores(rows, n_jobs)
        odds = np.exp(self.logit_scale * (scores - scores.max(axis=1, keepdims=True)))
        return odds / odds.sum(axis=1, keepdims=True)

    def save(self, path: PathLike) -> None:
        """Write a `.lut` file. If writing fails, a file already at `path` is left as it was."""
        from lutsmith.model.file import save

        save(self, path)
