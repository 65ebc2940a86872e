"""What a model records about its making. None of it has any effect on an answer."""

from dataclasses import dataclass, field
from typing import Any

from lutsmith.model.arrays import require

UNKNOWN = -1  # the true class of a row whose label training never saw


@dataclass(frozen=True)
class Evaluation:
    """What `train` measured on rows that the model had not seen, so that later commands can show an honest score."""

    digest: str  # of the training data
    confusion: tuple[tuple[int, int, int], ...] = ()  # true class, predicted class, rows
    held: bytes = b""  # zlib of a bit for each training row, set if it was scored; empty for a separate test set
    refitted: bool = False  # whether the model was then trained again, on the held rows too
    # How many groups the scored rows fall in, and how many groups of equal size would say as much. 0 if unknown.
    groups: int = 0
    effective_groups: float = 0.0
    folds: int = 1  # fits that each scored some of the held rows


@dataclass(frozen=True)
class Training:
    method: str = ""  # the `--model` name
    settings: dict[str, Any] = field(default_factory=dict)  # as used, with automatic choices filled in
    class_counts: tuple[int, ...] = ()  # training rows per class
    losses: tuple[float, ...] = ()  # training loss after each epoch or sweep
    validation_accuracy: float | None = None
    evaluation: Evaluation | None = None

    def check(self, classes: int) -> None:
        cells = self.evaluation.confusion if self.evaluation else ()
        require(len(self.class_counts) <= classes, "it counts the rows of classes that it lacks")
        known = (UNKNOWN <= truth < classes > guess >= 0 for truth, guess, _ in cells)
        require(all(known), "its score names a class that it lacks")


@dataclass(frozen=True)
class Firmware:
    """What the model's flash and RAM are counted for."""

    mcu: str | None = None  # or any of them
    floats: bool = True  # whether the sketch starts from floats, and not from integer codes
    labels: bool = True  # whether it prints a label, and not a class's number
    # The budgets that it was trained to.
    flash: int | None = None
    ram: int | None = None
