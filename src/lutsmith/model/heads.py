"""Heads: from the sum of the stages' votes to an answer."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lutsmith.limits import MAX_CLASSES
from lutsmith.model.arrays import Array, freeze, require

Label = str | int | float | bool


@dataclass(frozen=True, eq=False)
class ClassHead:
    """A class's score is its bias plus its votes. The highest score wins, and a tie goes to the first class."""

    bias: Array
    labels: tuple[Label, ...]
    logit_scale: float = 1.0

    def __post_init__(self) -> None:
        require(2 <= len(self) <= MAX_CLASSES, f"a model has between 2 and {MAX_CLASSES:,} classes")
        kinds = set(map(type, self.labels))
        require(len(kinds) == 1 and kinds <= {str, int, float, bool}, "labels must be of one plain type")
        require(len(set(self.labels)) == len(self), "labels must be distinct")
        require(0 < self.logit_scale < math.inf, "logit_scale must be positive")
        freeze(self, "bias", np.int32, len(self))

    def __len__(self) -> int:
        """The number of scores."""
        return len(self.labels)

    @cached_property
    def label_array(self) -> Array:
        return np.array(self.labels)

    def probabilities(self, scores: Array) -> Array:
        """The softmax of `logit_scale * scores`."""
        exp_logits = np.exp(self.logit_scale * (scores - scores.max(axis=1, keepdims=True)))
        return exp_logits / exp_logits.sum(axis=1, keepdims=True)
