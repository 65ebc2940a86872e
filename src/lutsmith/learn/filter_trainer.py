"""Training hashed filters by gradient descent, under one loss."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lutsmith.kernels.adam import latents_of, new_state
from lutsmith.kernels.filter_training import (
    MINIMUM,
    PRODUCT,
    SUM,
    Chunk,
    Filters,
    add_table_votes,
    train_filters,
)
from lutsmith.kernels.filters import LANES, NO_DROPOUT, class_masks
from lutsmith.kernels.simd import aligned_zeros
from lutsmith.kernels.threads import for_each, new_relay
from lutsmith.learn.examples import Examples
from lutsmith.learn.reading import AddressReader, chunk_rows, random_shifts
from lutsmith.learn.tuples import Wiring
from lutsmith.model.arrays import Array
from lutsmith.model.banks import Combine, FilterBank
from lutsmith.model.bits import Bits

Relaxation = Literal["soon", "min", "product"]

_RELAXATIONS = {"soon": SUM, "min": MINIMUM, "product": PRODUCT}
_READS_PER_THREAD = 3_000  # in a batch; with fewer, a thread costs more than it saves
_DROPOUT_MASKS = 1 << 14
_FAINTEST_LOGIT = 25  # below the best one; a class further down has no probability


class Objective(NamedTuple):
    """Cross-entropy on the logits `logit_scale * (bias + votes)`."""

    relaxation: Relaxation
    logit_scale: float
    dropout: float = 0.0  # of each filter's output, for each class
    settled: float = 0.99  # rows that are surer than this of their class are not worth an update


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
        objective: Objective,
        rng: np.random.Generator,
        bias: Array | None = None,
    ) -> None:
        self.bits, self.wirings, self.objective = bits, wirings, objective
        relaxation, logit_scale, dropout, settled = objective
        self.bias = np.zeros(latents.shape[2], np.int64) if bias is None else bias
        self._shape, self._rng, self._batches = latents.shape, rng, 0
        self._reads = len(latents) * len(wirings[0].hashes)
        scale = logit_scale / (1 - dropout)
        gaps = np.arange(min(int(_FAINTEST_LOGIT / scale), self._reads + int(np.ptp(self.bias)) + 1) + 1)
        self._net = Filters(
            state=new_state(latents.reshape(-1, latents.shape[2])),
            masks=class_masks(latents > 0),
            bias=np.rint(self.bias * (1 - dropout)).astype(np.int32),
            kept=class_masks(rng.random((_DROPOUT_MASKS, LANES)) >= dropout)[0] if dropout else NO_DROPOUT,
            odds=np.append(np.exp(-scale * gaps), 0).astype(np.float32),
            reads=len(wirings[0].hashes),
            relaxation=_RELAXATIONS[relaxation],
            scale=float(scale),
            settled=float(settled),
        )

    @property
    def latents(self) -> Array:
        return latents_of(self._net.state, self._shape[2]).reshape(self._shape)

    def by_bank(self, per_table: Array) -> list[Array]:
        return np.split(per_table, np.cumsum([len(wiring.wires) for wiring in self.wirings[:-1]], dtype=int))

    def banks(self) -> tuple[FilterBank, ...]:
        combine: Combine = "sum" if self._net.relaxation == SUM else "and"
        return tuple(
            FilterBank(wires, hashes, signs[:, :length], combine)
            for (wires, hashes, length), signs in zip(self.wirings, self.by_bank(self.latents > 0), strict=True)
        )

    def learn(
        self,
        examples: Examples,
        order: Array,
        *,
        rate: float,
        batch_size: int,
        shift: int = 0,
        threads: int = 1,
    ) -> Iterator[Array]:
        """Learn the examples at the indices `order`, yielding the losses of each chunk of them.

        Images are moved by up to `shift` pixels each way.
        """
        batch_size = min(batch_size, len(order))
        step = chunk_rows(self._reads, len(order), batch_size)
        parts = max(1, min(threads, self._reads * batch_size // _READS_PER_THREAD, self._shape[0]))
        reader = AddressReader(examples, self.bits, self.wirings, step, parts)
        votes = aligned_zeros((2, parts, batch_size, len(self._net.masks) * LANES), np.int32)
        for start in range(0, len(order), step):
            chosen = order[start : start + step]
            chunk = Chunk(
                addresses=reader.read(chosen, random_shifts(len(chosen), shift, self._rng)),
                targets=examples.targets[chosen],
                phases=self._rng.integers(len(self._net.kept), size=len(chosen)),
                batch_size=int(batch_size),
                rate=float(rate),
                batches_before=self._batches,
                votes=votes,
                losses=np.empty(len(chosen), np.float32),
            )
            self._train(chunk, parts)
            self._batches += -(-len(chosen) // batch_size)
            yield chunk.losses

    def _train(self, chunk: Chunk, parts: int) -> None:
        relay = new_relay(parts)
        for_each(lambda thread: train_filters(self._net, chunk, relay, thread), parts, parts)

    def contrasts(self, examples: Examples, threads: int) -> Array:
        """`[tables, classes]`: a table's mean vote for a class on that class's rows, less that on the others."""
        own, every = np.zeros((2, self._shape[0], len(self._net.masks) * LANES), np.int32)
        step = chunk_rows(self._reads, len(examples))
        reader = AddressReader(examples, self.bits, self.wirings, step, threads)
        for start in range(0, len(examples), step):
            chosen = np.arange(start, min(start + step, len(examples)))
            add_table_votes(self._net, reader.read(chosen), examples.targets[chosen], own, every)
        sizes = np.bincount(examples.targets, minlength=own.shape[1])
        contrasts = own / np.maximum(1, sizes) - (every - own) / np.maximum(1, len(examples) - sizes)
        return contrasts[:, : self._shape[2]]
