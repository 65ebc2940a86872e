"""Training the votes of a bank of minterms, as COIN does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.adam import STATE_BYTES, latents_of, new_state
from lutsmith.learn.wnn.coin.kernels import BinaryNetwork, Step, train_minterms
from lutsmith.learn.wnn.reading import Epoch, TupleReader, chunk_rows
from lutsmith.limits import MAX_TRAINING_BYTES, check_limit
from lutsmith.model import Array, Bits, MintermBank, Network
from lutsmith.runtime.kernels.filters import LANES, class_masks
from lutsmith.runtime.kernels.minterms import find_minterms, index_minterms


class MintermTrainer:
    """Latent weights in [-1, 1], `[minterms, classes]`, whose signs are the votes, and a batch normalisation."""

    def __init__(self, bits: Bits, bank: MintermBank, latents: Array) -> None:
        state_bytes = len(bank.minterms) * -(-bank.classes // LANES) * STATE_BYTES
        check_limit(state_bytes, MAX_TRAINING_BYTES, "bytes of memory for training", "set table_size")
        self._bits, self._bank, self._batches = bits, bank, 0
        self._slots = index_minterms(bank.starts, bank.minterms)
        padded = np.pad(latents, ((0, 1), (0, 0)))
        self._net = BinaryNetwork(
            state=new_state(padded),
            masks=class_masks(padded > 0),
            starts=bank.starts,
            norm=np.zeros((3, bank.classes + 1)),
            running=np.zeros(bank.classes + 1),
        )

    @property
    def latents(self) -> Array:
        return latents_of(self._net.state, self._bank.classes)[:-1]

    def network(self, examples: Examples, logit_scale: float = 1.0) -> Network:
        """Minterms that give every class the same vote change no answer and no probability, and are left out."""
        votes, bias = self.latents > 0, self.conversion()[1]
        bank = replace(self._bank, entries=votes, signed=True).keep_minterms(votes.sum(axis=1) % len(bias) > 0)
        return examples.network(self._bits, [bank], bias, logit_scale)

    def conversion(self) -> tuple[float, Array]:
        """The normalisation, with its running statistics, as `scale * (sum + bias)` with whole biases."""
        norm, running = self._net.norm[0], self._net.running
        scale = float(np.exp(norm[-1]) / np.sqrt(running[-1] or 1))
        return scale, np.rint(norm[:-1] / scale - running[:-1]).astype(np.int64)

    def saved(self) -> dict[str, Any]:
        return self._net._asdict() | {"batches": self._batches}

    def restore(self, saved: Mapping[str, Array]) -> None:
        for name in ("state", "masks", "norm", "running"):
            getattr(self._net, name)[:] = saved[name]
        self._batches = int(saved["batches"])

    def learn(self, epoch_rows: Epoch, norm_rate: float | None, threads: int) -> Iterator[tuple[int, float]]:
        """Yields the number of rows in each chunk of the epoch, and their mean loss.

        Without a `norm_rate` the normalisation is frozen at `conversion()`, so the network is the final model.
        """
        examples, order, shifts, rate, batch_size = epoch_rows
        bank, batch_size = self._bank, int(min(batch_size, len(order)))
        capacity = chunk_rows(4 * len(bank.wires), len(order), batch_size)
        reader = TupleReader(examples, self._bits, bank.wires, capacity, threads)
        found = np.empty((len(bank.wires), capacity), np.int32)
        for start in range(0, len(order), capacity):
            chosen = order[start : start + capacity]
            tuples = reader.read(chosen, None if shifts is None else shifts[start : start + capacity])
            find_minterms(tuples, len(chosen), bank.starts, bank.minterms, self._slots, found)
            step = Step(
                batch_size, self._batches, float(rate), float(norm_rate or 0), norm_rate is None, *self.conversion()
            )
            total = train_minterms(self._net, found, examples.targets[chosen], step)
            self._batches += -(-len(chosen) // batch_size)
            yield len(chosen), total / len(chosen)
