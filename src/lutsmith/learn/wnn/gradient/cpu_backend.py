"""Running the filters' training kernels on the CPU."""

from collections.abc import Iterator, Sequence

import numpy as np

from lutsmith.jit.simd import aligned_zeros
from lutsmith.jit.threads import for_each, new_barrier
from lutsmith.learn.wnn.gradient.cpu_kernels import Chunk, Filters, train_filters
from lutsmith.learn.wnn.reading import AddressReader, Epoch, chunk_rows
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.model import Array, Bits
from lutsmith.runtime.kernels.filters import LANES

_READS_PER_THREAD = 3_000  # in a batch; with fewer, a thread costs more than it saves


class CpuBackend:
    def __init__(self, threads: int, net: Filters, bits: Bits, wirings: Sequence[Wiring]) -> None:
        self._threads, self._net, self._bits, self._wirings = threads, net, bits, wirings

    def net(self) -> Filters:
        return self._net

    def learn(self, epoch_rows: Epoch, batches_before: int) -> Iterator[Array]:
        net, (examples, order, shifts, rate, size) = self._net, epoch_rows
        tables = sum(len(wiring.wires) for wiring in self._wirings)
        step = chunk_rows(tables * net.reads, len(order), size)
        parts = max(1, min(self._threads, tables * net.reads * size // _READS_PER_THREAD, tables))
        reader = AddressReader(examples, self._bits, self._wirings, step, parts)
        votes = aligned_zeros((2, parts, len(net.bias), -(-size // LANES) * LANES), np.int32)
        for start in range(0, len(order), step):
            chosen = order[start : start + step]
            addresses = reader.read(chosen, None if shifts is None else shifts[start : start + step])
            losses = np.empty(len(chosen), np.float32)
            before = batches_before + start // size
            self._train(Chunk(addresses, examples.targets[chosen], size, rate, before, votes, losses), parts)
            yield losses

    def _train(self, chunk: Chunk, parts: int) -> None:
        barrier = new_barrier(parts)
        for_each(lambda thread: train_filters(self._net, chunk, barrier, thread), parts, parts)
