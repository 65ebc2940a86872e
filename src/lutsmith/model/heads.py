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


@dataclass(frozen=True, eq=False)
class WordHead(ClassHead):
    """On a stream it reports each word once, although many windows hold it.

    A window *finds* its best class if that is a word, and is at least `lead` ahead of the next. From one that does,
    `wait` more windows are heard, and the find with the greatest lead among them all is reported. The `rest` windows
    after that are passed over, so that the word can leave.
    """

    unreported: tuple[int, ...] = ()  # the classes that are not words
    lead: int = 1
    wait: int = 0
    rest: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(set(self.unreported) < set(range(len(self))), "some classes are words, and the others must exist")
        require(1 <= self.lead < 2**31, "a word must lead by at least 1")
        require(0 <= self.wait <= 255 >= self.rest >= 0, "a word is heard for too long")

    def reports(self, scores: Array) -> tuple[Array, Array]:
        """For a stream's windows in turn: those at which a word is reported, and those that found each."""
        leads = np.diff(np.sort(scores)[:, -2:]).ravel()
        leads[(leads < self.lead) | np.isin(scores.argmax(axis=1), self.unreported)] = 0
        firsts: list[int] = []
        for window in np.flatnonzero(leads[: max(0, len(leads) - self.wait)]).tolist():
            if not firsts or window > firsts[-1] + self.wait + self.rest:
                firsts.append(window)
        heard = np.array(firsts, np.intp)[:, None] + np.arange(self.wait + 1)
        return heard[:, -1], heard[:, 0] + leads[heard].argmax(axis=1)
