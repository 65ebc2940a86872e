"""Hashed filters in training, under one loss."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from lutsmith.learn.base.device import Device
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.adam import latents_of, new_state
from lutsmith.learn.wnn.gradient.cpu_backend import CpuBackend
from lutsmith.learn.wnn.gradient.cpu_kernels import DROPOUT_MASKS, MINIMUM, PRODUCT, SUM, Filters, add_table_votes
from lutsmith.learn.wnn.reading import AddressReader, Epoch, chunk_rows
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.model import Array, Bits, FilterBank
from lutsmith.model.stages.filters import Combine
from lutsmith.runtime.kernels.filters import LANES, class_masks

Relaxation = Literal["soon", "min", "product"]

_RELAXATIONS = {"soon": SUM, "min": MINIMUM, "product": PRODUCT}
_FAINTEST_LOGIT = 25  # below the best one; a class further down has no probability


class Objective(NamedTuple):
    """Cross-entropy on the logits `logit_scale * (bias + votes)`."""

    relaxation: Relaxation
    logit_scale: float
    dropout: float = 0.0  # of each filter's output, for each class
    sampled_below: float = 0.25  # rows with a lower error probability are sampled; see `update_weight`


class Backend(Protocol):
    """Holds the tables on a device, and runs its kernels. Nothing else differs between devices."""

    def net(self) -> Filters:
        """The tables as they now are."""

    def learn(self, epoch_rows: Epoch, batches_before: int) -> Iterator[Array]:
        """Yields the losses of each chunk of rows. The epoch has at least one whole batch."""


BackendMaker = Callable[[Filters, Bits, Sequence[Wiring]], Backend]


def backends_on(device: Device, codes: Array, threads: int) -> BackendMaker:
    """Makes back ends that can learn examples whose codes are these."""
    if device == "cpu":
        return partial(CpuBackend, threads)
    from lutsmith.jit.cuda import device as cuda_device
    from lutsmith.learn.wnn.gradient.cuda_backend import CudaBackend

    return partial(CudaBackend, cuda_device.upload(codes))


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
        backends: BackendMaker,
        moments: Array | None = None,
    ) -> None:
        self.bits, self.wirings, self.bias, self.objective = bits, wirings, bias, objective
        self._shape, self._backends, self._batches = latents.shape, backends, 0
        self._reads = len(latents) * len(wirings[0].hashes)
        relaxation, logit_scale, dropout, sampled_below = objective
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
            exp_logits=np.append(np.exp(-scale * gaps), 0).astype(np.float32),
            dropout=bool(dropout),
            reads=len(wirings[0].hashes),
            relaxation=_RELAXATIONS[relaxation],
            scale=float(scale),
            sampled_below=float(sampled_below),
        )
        self._backend = backends(net, bits, wirings)

    @property
    def latents(self) -> Array:
        return latents_of(self._backend.net().state, self._shape[2]).reshape(self._shape)

    def by_bank(self, per_table: Array) -> list[Array]:
        return np.split(per_table, np.cumsum([len(wiring.wires) for wiring in self.wirings[:-1]], dtype=int))

    def banks(self) -> tuple[FilterBank, ...]:
        combine: Combine = "sum" if self.objective.relaxation == "soon" else "and"
        return tuple(
            FilterBank(wires, hashes, signs[:, :length], combine)
            for (wires, hashes, length), signs in zip(self.wirings, self.by_bank(self.latents > 0), strict=True)
        )

    def learn(self, epoch_rows: Epoch) -> Iterator[Array]:
        """Yields the losses of each chunk of the epoch's rows."""
        size = int(min(epoch_rows.batch_size, len(epoch_rows.order)))
        yield from self._backend.learn(epoch_rows._replace(rate=float(epoch_rows.rate), batch_size=size), self._batches)
        self._batches += -(-len(epoch_rows.order) // size)

    def rewired(
        self, wires: Sequence[Array], latents: Array, bias: Array, moments: Array | None = None
    ) -> FilterTrainer:
        """A new trainer like this one, whose banks have other tables."""
        wirings = [wiring._replace(wires=some) for wiring, some in zip(self.wirings, wires, strict=True)]
        return FilterTrainer(self.bits, wirings, latents, bias, self.objective, self._backends, moments)

    def saved(self) -> dict[str, Any]:
        wires = {f"wires {index}": wiring.wires for index, wiring in enumerate(self.wirings)}
        moments = self._backend.net().state[:, :, 1:]
        return wires | {"latents": self.latents, "moments": moments, "bias": self.bias, "batches": self._batches}

    def restored(self, saved: Mapping[str, Array]) -> FilterTrainer:
        wires = [saved[f"wires {index}"] for index in range(len(self.wirings))]
        trainer = self.rewired(wires, saved["latents"], saved["bias"], saved["moments"])
        trainer._batches = int(saved["batches"])
        return trainer

    def contrasts(self, examples: Examples, threads: int) -> Array:
        """`[tables, classes]`: a table's mean vote for a class on that class's rows, less that on the others."""
        own, every = np.zeros((2, self._shape[0], self._shape[2]), np.int32)
        net, step = self._backend.net(), chunk_rows(self._reads, len(examples))
        reader = AddressReader(examples, self.bits, self.wirings, step, threads)
        for start in range(0, len(examples), step):
            chosen = np.arange(start, min(start + step, len(examples)))
            add_table_votes(net, reader.read(chosen), examples.targets[chosen], own, every)
        sizes = np.bincount(examples.targets, minlength=own.shape[1])
        return own / np.maximum(1, sizes) - (every - own) / np.maximum(1, len(examples) - sizes)
