"""Training one bank of hashed filters by gradient descent."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from lutsmith.kernels.filter_training import MINIMUM, PRODUCT, SUM, Chunk, Filters, train_filters
from lutsmith.kernels.filters import LANES, NO_DROPOUT, class_masks, hash_taps, hash_tuples, new_addresses
from lutsmith.kernels.planes import BLOCK, block_count, encode, new_planes
from lutsmith.kernels.rows import shift_images
from lutsmith.kernels.simd import aligned_zeros
from lutsmith.kernels.threads import for_each, new_relay
from lutsmith.learn.examples import Examples
from lutsmith.model.arrays import Array
from lutsmith.model.banks import FilterBank
from lutsmith.model.bits import Bits
from lutsmith.model.compiled import bit_tests, plane_wires

Relaxation = Literal["soon", "min", "product"]

SETTLED = 0.99  # rows that are already this sure of their class are not worth an update

_RELAXATIONS = {"soon": SUM, "min": MINIMUM, "product": PRODUCT}
_CHUNK_READS = 1 << 21  # table reads between returns to Python, which bounds memory and the wait for Ctrl-C
_READS_PER_THREAD = 3_000  # in a batch; with fewer, a thread costs more than it saves
_DROPOUT_MASKS = 1 << 14


class FilterTrainer:
    """Latent entries in [-1, 1] whose signs are the tables, with Adam's state.

    `latents` is `[tables, entries, classes]`. Logits are `logit_scale * (bias + votes)`, and the bias is fixed.
    """

    def __init__(
        self,
        bits: Bits,
        wires: Array,
        hashes: Array,
        latents: Array,
        *,
        relaxation: Relaxation,
        logit_scale: float,
        dropout: float,
        rng: np.random.Generator,
        bias: Array | None = None,
        settled: float = SETTLED,
    ) -> None:
        self._bits, self._wires, self._hashes, self._shape, self._rng = (
            bits,
            wires,
            hashes,
            latents.shape,
            rng,
        )
        self._batches = 0
        tables, entries, classes = latents.shape
        groups = -(-classes // LANES)
        state = aligned_zeros((groups, tables * entries, 3, LANES), np.float32)
        for group in range(groups):
            lanes = latents.reshape(-1, classes)[:, group * LANES : (group + 1) * LANES]
            state[group, :, 0, : lanes.shape[1]] = lanes
        scale = logit_scale / (1 - dropout)
        gaps = np.arange(
            min(int(25 / scale), tables * len(hashes) + (0 if bias is None else int(np.ptp(bias)))) + 1
        )
        self._net = Filters(
            state=state,
            masks=class_masks(latents > 0),
            bias=np.rint((np.zeros(classes) if bias is None else bias) * (1 - dropout)).astype(np.int32),
            kept=class_masks(rng.random((_DROPOUT_MASKS, LANES)) >= dropout)[0] if dropout else NO_DROPOUT,
            odds=np.append(np.exp(-scale * gaps), 0).astype(np.float32),
            reads=len(hashes),
            relaxation=_RELAXATIONS[relaxation],
            scale=scale,
            settled=float(settled),
        )

    @property
    def latents(self) -> Array:
        by_entry = self._net.state[:, :, 0].transpose(1, 0, 2)
        return by_entry.reshape(*self._shape[:2], -1)[:, :, : self._shape[2]]

    def bank(self) -> FilterBank:
        return FilterBank(
            self._wires, self._hashes, self.latents > 0, "sum" if self._net.relaxation == SUM else "and"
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

        Images are moved by up to `shift` pixels each way. Addresses are made afresh for each chunk, which costs
        little and keeps memory independent of the number of rows.
        """
        reads = len(self._wires) * len(self._hashes)
        batch_size = min(batch_size, len(order))
        rows_per_chunk = int(np.clip(_CHUNK_READS // reads, 2 * BLOCK, 1 << 14))
        step = min(len(order), max(1, rows_per_chunk // batch_size) * batch_size)
        parts = max(1, min(threads, reads * batch_size // _READS_PER_THREAD, len(self._wires)))
        hasher = _Hasher(examples, self._bits, self._wires, self._hashes, step, parts)
        votes = aligned_zeros((2, parts, batch_size, len(self._net.masks) * LANES), np.int32)
        for start in range(0, len(order), step):
            chosen = order[start : start + step]
            shifts = self._rng.integers(-shift, shift + 1, (len(chosen), 2)) if shift else None
            chunk = Chunk(
                addresses=hasher.addresses(examples.rows[chosen], shifts),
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


class _Hasher:
    """Rows to addresses, in buffers that are used again for every chunk."""

    def __init__(
        self, examples: Examples, bits: Bits, wires: Array, hashes: Array, rows: int, threads: int
    ) -> None:
        self._examples, self._threads = examples, threads
        self._tests, self._taps = bit_tests(bits, examples.inputs), hash_taps(hashes)
        self._wires = plane_wires(wires, len(bits))
        self._planes = new_planes(block_count(rows), len(bits))
        self._addresses = new_addresses(len(wires) * len(hashes), block_count(rows))

    def addresses(self, rows: Array, shifts: Array | None) -> Array:
        blocks, tables, threads = block_count(len(rows)), len(self._wires), self._threads

        def encode_part(part: int) -> None:
            first, last = blocks * part // threads, blocks * (part + 1) // threads
            some = slice(first * BLOCK, last * BLOCK)
            codes, picked = self._examples.codes, rows[some]
            if shifts is not None:
                codes, picked = shifted_images(self._examples, picked, shifts[some]), np.arange(len(picked))
            encode(codes, picked, self._tests, self._planes[first:last])

        def hash_part(part: int) -> None:
            first, last, reads = tables * part // threads, tables * (part + 1) // threads, len(self._taps)
            hash_tuples(
                self._planes,
                len(rows),
                self._wires[first:last],
                self._taps,
                self._addresses[first * reads : last * reads],
            )

        for_each(encode_part, threads, threads)
        for_each(hash_part, threads, threads)
        return self._addresses


def shifted_images(examples: Examples, rows: Array, shifts: Array) -> Array:
    """Codes of the images `rows`, moved by whole pixels. What comes in from outside is zero."""
    assert examples.image_shape is not None
    height, width, channels = examples.image_shape
    inputs = examples.inputs
    background = int(np.clip(-inputs.offsets[0], inputs.low[0], inputs.high[0]))
    shifted = np.empty((len(rows), height, width * channels), examples.codes.dtype)
    shift_images(
        examples.codes.reshape(-1, height, width * channels), rows, shifts, channels, background, shifted
    )
    shifted.flags.writeable = False
    return shifted.reshape(len(rows), len(inputs))
