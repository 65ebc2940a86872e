"""Tables in training, wired to candidate bits."""

from dataclasses import dataclass, replace

import numpy as np

from lutsmith.learn.base.examples import Examples
from lutsmith.learn.lut.state import CELLS, PINS
from lutsmith.model import UNWIRED, Array, Bits, LutBank, Network

_NEGLIGIBLE_LOSS = 0.01


@dataclass
class Ensemble:
    """The fields after `wires` are those of `Tables`, which changes them in place."""

    LEARNED = ("wires", "truths", "momenta", "votes", "importance", "bias")

    candidates: Bits
    wires: Array
    truths: Array
    momenta: Array
    votes: Array
    importance: Array
    bias: Array

    @classmethod
    def empty(cls, candidates: Bits, classes: int) -> Ensemble:
        wires, votes = np.empty((0, PINS), np.int64), np.empty((0, classes), np.int32)
        return cls(
            candidates,
            wires,
            np.empty(0, np.int64),
            np.empty((0, CELLS), np.int64),
            votes,
            np.empty(0),
            np.zeros(classes),
        )

    def __len__(self) -> int:
        return len(self.wires)

    def resized(self, count: int) -> Ensemble:
        """With new, empty tables dealt out to the classes in turn, or without those that matter least."""
        parts = {name: getattr(self, name) for name in self.LEARNED if name != "bias"}
        if count >= len(self):
            added = np.arange(len(self), count)
            parts = {name: np.pad(part, [(0, len(added))] + [(0, 0)] * (part.ndim - 1)) for name, part in parts.items()}
            parts["wires"][added] = UNWIRED
            parts["votes"][added, added % len(self.bias)] = 1
            return replace(self, **parts, bias=self.bias.copy())
        # Where the rows are all but learned, importance says nothing, and going by position cuts every class alike.
        order = np.argsort(-np.maximum(self.importance, _NEGLIGIBLE_LOSS / len(self)), kind="stable")
        kept, dropped = np.sort(order[:count]), order[count:]
        # A dropped table's votes are made up for on average, as if each entry were read equally often.
        lost = self.entries[dropped].mean(axis=1) @ self.votes[dropped]
        return replace(self, **{name: part[kept] for name, part in parts.items()}, bias=self.bias + lost)

    def revive(self, rng: np.random.Generator) -> None:
        """Give a class to each table whose votes have become the same for all, and so count for nothing."""
        idle = np.flatnonzero((np.ptp(self.votes, axis=1) == 0) & (len(self.bias) > 1))
        self.votes[idle], self.truths[idle] = 0, 0
        self.votes[idle, rng.integers(len(self.bias), size=len(idle))] = 1

    @property
    def entries(self) -> Array:
        return np.unpackbits(self.truths.astype("<i8").view(np.uint8), bitorder="little").reshape(-1, CELLS).view(bool)

    def parts(self) -> tuple[Bits, LutBank]:
        """The bits in use, and the tables wired to them."""
        used, wires = np.unique(np.append(self.wires, UNWIRED), return_inverse=True)
        return self.candidates.take(used[1:]), LutBank(wires[:-1].reshape(-1, PINS) - 1, self.entries, self.votes)

    def network(self, examples: Examples) -> Network:
        """The model, with each table voting for as few classes as gives the same winners.

        A table that votes for most classes becomes its inverse voting for the others. That changes every class's
        score by the same amount. Of two classes, only the second is then voted for.
        """
        bits, bank = self.parts()
        votes = bank.votes.astype(np.int64)
        inverted = votes[:, 0] > 0 if bank.classes == 2 else 2 * votes.sum(axis=1) > bank.classes
        bias = np.rint(self.bias).astype(np.int64) + votes[inverted].sum(axis=0)
        votes[inverted] = 1 - votes[inverted]
        bank = LutBank(bank.wires, bank.entries ^ inverted[:, None], votes)
        return examples.network(bits, [bank], bias)
