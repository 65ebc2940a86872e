"""Hashed filters in training, under one loss."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from lutsmith.kernels.adam import latents_of, new_state
from lutsmith.kernels.filter_training import DROPOUT_MASKS, MINIMUM, PRODUCT, SUM, Filters, add_table_votes
from lutsmith.kernels.filters import LANES, class_masks
from lutsmith.learn.device import Device
from lutsmith.learn.examples import Examples
from lutsmith.learn.filter_host import OnHost
from lutsmith.learn.reading import AddressReader, Lesson, chunk_rows
from lutsmith.learn.tuples import Wiring
from lutsmith.model.arrays import Array
from lutsmith.model.banks import Combine, FilterBank
from lutsmith.model.bits import Bits

Relaxation = Literal["soon", "min", "product"]

_RELAXATIONS = {"soon": SUM, "min": MINIMUM, "product": PRODUCT}
_FAINTEST_LOGIT = 25  # below the best one; a class further down has no probability


class Objective(NamedTuple):
    """Cross-entropy on the logits `logit_scale * (bias + votes)`."""

    relaxation: Relaxation
    logit_scale: float
    dropout: float = 0.0  # of each filter's output, for each class
    slight: float = 0.25  # rows with less doubt than this are sampled; see `update_weight`


class Engine(Protocol):
    """Holds the tables on a device, and runs its kernels. Nothing else differs between devices."""

    def net(self) -> Filters:
        """The tables as they now are."""

    def learn(self, lesson: Lesson, batches_before: int) -> Iterator[Array]:
        """Yields the losses of each chunk of rows. The lesson has at least one whole batch."""


EngineMaker = Callable[[Filters, Bits, Sequence[Wiring]], Engine]


def engines_on(device: Device, codes: Array, threads: int) -> EngineMaker:
    """Makes engines that can learn examples whose codes are these."""
    if device == "cpu":
        return partial(OnHost, threads)
    from lutsmith.kernels.cuda import card
    from lutsmith.learn.filter_card import OnCard

    return partial(OnCard, card.upload(codes))


@cache
def dropout_masks(dropout: float) -> Array:
    """See `Filters.kept`. The masks can be the same in every fit, since rows meet them in a random order."""
    kept = np.random.default_rng(0).random((DROPOUT_MASKS, LANES)) >= dropout
    return np.resize(class_masks(kept), DROPOUT_MASKS + LANES)


class FilterTrainer:
    """Latent entries in [-1, 1] whose signs are the tables, with Adam's state.

    `latents` is `[tables, entries, classes]`, with the banks' tables end to end and as many entries as the
    longest has. The bias is fixed.
    """

    def __init__(
        self,
        bits: Bits,
        wirings: Sequence[Wiring],
        latents: Array,
        bias: Array,
        objective: Objective,
        engines: EngineMaker,
        moments: Array | None = None,
    ) -> None:
        self.bits, self.wirings, self.bias, self.objective = bits, wirings, bias, objective
        self._shape, self._engines, self._batches = latents.shape, engines, 0
        self._reads = len(latents) * len(wirings[0].hashes)
        relaxation, logit_scale, dropout, slight = objective
        scale = logit_scale / (1 - dropout)
        gaps = np.arange(min(int(_FAINTEST_LOGIT / scale), self._reads + int(np.ptp(bias)) + 1) + 1)
        state = new_state(latents.reshape(-1, latents.shape[2]))
        if moments is not None:
            state[:, :, 1:] = moments
        net = Filters(
            state=state,
            masks=class_masks(latents > 0),
            bias=np.rint(bias * (1 - dropout)).astype(np.int32),
            kept=dropout_masks(dropout),
            odds=np.append(np.exp(-scale * gaps), 0).astype(np.float32),
            dropout=bool(dropout),
            reads=len(wirings[0].hashes),
            relaxation=_RELAXATIONS[relaxation],
            scale=float(scale),
            slight=float(slight),
        )
        self._engine = engines(net, bits, wirings)

    @property
    def latents(self) -> Array:
        return latents_of(self._engine.net().state, self._shape[2]).reshape(self._shape)

    def by_bank(self, per_table: Array) -> list[Array]:
        return np.split(per_table, np.cumsum([len(wiring.wires) for wiring in self.wirings[:-1]], dtype=int))

    def banks(self) -> tuple[FilterBank, ...]:
        combine: Combine = "sum" if self.objective.relaxation == "soon" else "and"
        return tuple(
            FilterBank(wires, hashes, signs[:, :length], combine)
            for (wires, hashes, length), signs in zip(self.wirings, self.by_bank(self.latents > 0), strict=True)
        )

    def learn(self, lesson: Lesson) -> Iterator[Array]:
        """Yields the losses of each chunk of the lesson's rows."""
        size = int(min(lesson.batch_size, len(lesson.order)))
        yield from self._engine.learn(lesson._replace(rate=float(lesson.rate), batch_size=size), self._batches)
        self._batches += -(-len(lesson.order) // size)

    def rewired(
        self, wires: Sequence[Array], latents: Array, bias: Array, moments: Array | None = None
    ) -> FilterTrainer:
        """A new trainer like this one, whose banks have other tables."""
        wirings = [wiring._replace(wires=some) for wiring, some in zip(self.wirings, wires, strict=True)]
        return FilterTrainer(self.bits, wirings, latents, bias, self.objective, self._engines, moments)

    def saved(self) -> dict[str, Any]:
        wires = {f"wires {index}": wiring.wires for index, wiring in enumerate(self.wirings)}
        moments = self._engine.net().state[:, :, 1:]
        return wires | {"latents": self.latents, "moments": moments, "bias": self.bias, "batches": self._batches}

    def restored(self, saved: Mapping[str, Array]) -> FilterTrainer:
        wires = [saved[f"wires {index}"] for index in range(len(self.wirings))]
        trainer = self.rewired(wires, saved["latents"], saved["bias"], saved["moments"])
        trainer._batches = int(saved["batches"])
        return trainer

    def contrasts(self, examples: Examples, threads: int) -> Array:
        """`[tables, classes]`: a table's mean vote for a class on that class's rows, less that on the others."""
        own, every = np.zeros((2, self._shape[0], self._shape[2]), np.int32)
        net, step = self._engine.net(), chunk_rows(self._reads, len(examples))
        reader = AddressReader(examples, self.bits, self.wirings, step, threads)
        for start in range(0, len(examples), step):
            chosen = np.arange(start, min(start + step, len(examples)))
            add_table_votes(net, reader.read(chosen), examples.targets[chosen], own, every)
        sizes = np.bincount(examples.targets, minlength=own.shape[1])
        return own / np.maximum(1, sizes) - (every - own) / np.maximum(1, len(examples) - sizes)
