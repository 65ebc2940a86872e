"""Gradient descent on hashed tables, on the GPU. It takes the steps of `cpu_kernels`.

One launch learns many batches. A block owns whole tables and works out every row's error for itself, so blocks
exchange only votes and meet once a batch. Gradients are added in fixed point, so their order cannot change a fit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda.device import THREADS, WARP, cuda_inline, cuda_kernel, max_over, sum_over
from lutsmith.learn.wnn.adam import BETA1, BETA2, TINY, corrected
from lutsmith.learn.wnn.gradient.cpu_kernels import DROPOUT_MASKS, MINIMUM, SUM, dropout_place, update_weight
from lutsmith.runtime.kernels.filters import LANES

_ROW_THREADS = min(LANES, WARP)  # which share out a row's classes
_UNIT = 2.0**56  # a read's gradients in one batch come to at most `scale`, which is this in fixed point

_real: Any = np.float32


class DeviceFilters(NamedTuple):
    """The fields of `Filters` that the GPU needs, and two of its own."""

    state: DeviceArray
    bias: DeviceArray
    kept: DeviceArray
    exp_logits: DeviceArray
    reads: int
    relaxation: int
    scale: float
    sampled_below: float
    tables: int
    sums: DeviceArray  # int64[entries, classes]: 0 between batches, and otherwise twice the gradient, plus 1


@cuda_kernel
def hash_rows(
    codes: DeviceArray,
    rows: DeviceArray,
    shifts: DeviceArray,
    image: tuple[int, int, int, int],
    pins: DeviceArray,
    addresses: DeviceArray,
) -> None:
    """`addresses[row, table * reads + read]` of the images `codes[rows]`, moved down and right by `shifts`.

    `image` is the height, width, channels and the code that comes in from outside. `pins[pin, :, read]` is the
    pixel's line, its place in the line, the least and greatest code that set the bit, and the bit's hash.
    """
    height, width, channels, background = image
    lines = addresses.shape[1]
    for item in range(cuda.grid(1), len(rows) * lines, cuda.gridsize(1)):
        row, line, address = item // lines, item % lines, 0
        for pin in range(len(pins)):
            y, x = pins[pin, 0, line] - shifts[row, 0], pins[pin, 1, line] - shifts[row, 1] * channels
            code = background
            if 0 <= y < height and 0 <= x < width * channels:
                code = codes[rows[row], y * width * channels + x]
            if pins[pin, 2, line] <= code <= pins[pin, 3, line]:
                address ^= pins[pin, 4, line]
        addresses[row, line] = address


@cuda_inline
def _own_rows(rows: int) -> range:
    return range(cuda.threadIdx.x // _ROW_THREADS, rows, THREADS // _ROW_THREADS)


@cuda_inline
def _own_labels(net: DeviceFilters) -> range:
    return range(cuda.threadIdx.x % _ROW_THREADS, len(net.bias), _ROW_THREADS)


@cuda_inline
def _is_set(net: DeviceFilters, entry: int, label: int) -> bool:
    return net.state[label // LANES, entry, 0, label % LANES] > 0


@cuda_inline
def _is_kept(net: DeviceFilters, batch: int, table: int, row: int, label: int) -> bool:
    place = dropout_place(batch, len(net.state), label // LANES, table) + row
    return int(net.kept[place % DROPOUT_MASKS]) >> label % LANES & 1 == 1


@cuda_inline
def _count_votes(
    net: DeviceFilters, tables: range, length: int, addresses: DeviceArray, batch: int, scores: DeviceArray
) -> None:
    for row in _own_rows(len(scores)):
        for label in _own_labels(net):
            count = 0
            for table in tables:
                kept, set_bits = _is_kept(net, batch, table, row, label), 0
                for line in range(table * net.reads, (table + 1) * net.reads):
                    set_bits += int(_is_set(net, table * length + int(addresses[row, line]), label))
                count += int(kept) * (set_bits if net.relaxation == SUM else int(set_bits == net.reads))
            if count:
                cuda.atomic.add(scores, (row, label), count)


@cuda_inline
def _exp_logit(net: DeviceFilters, gap: int) -> float:
    return net.exp_logits[min(gap, len(net.exp_logits) - 1)]


@cuda_inline
def _is_reached(net: DeviceFilters, addresses: DeviceArray, base: int, read: int, label: int) -> bool:
    """Whether a class's gradient passes to one read of a table, given the addresses of all its reads."""
    if net.relaxation == SUM or (net.relaxation == MINIMUM and not _is_set(net, base + int(addresses[read]), label)):
        return True
    for other in range(net.reads):
        if other != read and not _is_set(net, base + int(addresses[other]), label):
            return False
    return True


@cuda_inline
def _add_gradients(
    net: DeviceFilters,
    tables: range,
    length: int,
    addresses: DeviceArray,
    batch: int,
    scores: DeviceArray,
    targets: DeviceArray,
    losses: DeviceArray,
) -> bool:
    """Returns whether any of this thread's rows takes part."""
    takes_part = False
    for row in _own_rows(len(scores)):
        best, normaliser, target = np.int32(-(2**31)), _real(0), targets[row]
        for label in _own_labels(net):
            best = max(best, scores[row, label])
        best = max_over(_ROW_THREADS, best)
        for label in _own_labels(net):
            normaliser += _exp_logit(net, best - scores[row, label])
        own_error = _exp_logit(net, best - scores[row, target])
        normaliser = sum_over(_ROW_THREADS, normaliser)
        own_error -= normaliser
        if cuda.blockIdx.x == 0 and cuda.threadIdx.x % _ROW_THREADS == 0:
            losses[row] = math.log(normaliser) + net.scale * (best - scores[row, target])
        weight = update_weight(np.float64(-own_error / normaliser), net.sampled_below, batch, row)
        if weight <= 0:
            continue
        takes_part, factor = True, _real(weight * _UNIT) / (_real(len(scores)) * normaliser)
        for label in _own_labels(net):
            error = 2 * np.int64(
                factor * (own_error if label == target else _exp_logit(net, best - scores[row, label]))
            )
            for table in tables:
                kept, reads = _is_kept(net, batch, table, row, label), addresses[row, table * net.reads :]
                for read in range(net.reads):
                    entry = table * length + int(reads[read])
                    cuda.atomic.or_(net.sums, (entry, label), 1)
                    if kept and _is_reached(net, reads, table * length, read, label):
                        cuda.atomic.add(net.sums, (entry, label), error)
    return takes_part


@cuda_inline
def _descend(net: DeviceFilters, entry: int, label: int, size: float, epsilon: float) -> None:
    """Of the threads whose rows read an entry, the first to take its gradient updates it."""
    state, group, lane = net.state, label // LANES, label % LANES
    total = cuda.atomic.exch(net.sums, (entry, label), 0)
    if not total:
        return
    latent, mean, square = state[group, entry, 0, lane], state[group, entry, 1, lane], state[group, entry, 2, lane]
    gradient = _real(total >> 1) * _real(net.scale / _UNIT)
    mean = mean * _real(BETA1) + gradient * _real(1 - BETA1)
    square = square * _real(BETA2) + (gradient * gradient * _real(1 - BETA2) + _real(TINY))
    mean = mean if abs(mean) > _real(TINY) else _real(0)
    latent -= mean * size / (_real(math.sqrt(square)) + epsilon)
    state[group, entry, 0, lane] = min(max(latent, _real(-1)), _real(1))
    state[group, entry, 1, lane], state[group, entry, 2, lane] = mean, square


@cuda_kernel
def train_filters(
    net: DeviceFilters,
    addresses: DeviceArray,
    targets: DeviceArray,
    size: int,
    rate: float,
    batches_before: int,
    scores: DeviceArray,
    steps: DeviceArray,
    losses: DeviceArray,
) -> None:
    """Learn a chunk of rows in batches of `size`. `scores[rows, classes]` and `steps[batches, 2]` are scratch."""
    grid, length, batches = cuda.cg.this_grid(), len(net.sums) // net.tables, (len(targets) + size - 1) // size
    tables = range(net.tables * cuda.blockIdx.x // cuda.gridDim.x, net.tables * (cuda.blockIdx.x + 1) // cuda.gridDim.x)
    for item in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        scores[item // len(net.bias), item % len(net.bias)] = net.bias[item % len(net.bias)]
    for index in range(cuda.grid(1), batches, cuda.gridsize(1)):
        steps[index, 0], steps[index, 1] = corrected(rate, batches_before + index + 1)
    grid.sync()
    for index in range(batches):
        batch, first, last = batches_before + index, index * size, min((index + 1) * size, len(targets))
        read, scored, step, epsilon = addresses[first:], scores[first:last], steps[index, 0], steps[index, 1]
        _count_votes(net, tables, length, read, batch, scored)
        grid.sync()
        takes_part = _add_gradients(net, tables, length, read, batch, scored, targets[first:], losses[first:])
        cuda.syncthreads()
        for row in _own_rows(len(scored) if takes_part else 0):
            for label in _own_labels(net):
                for table in tables:
                    for line in range(table * net.reads, (table + 1) * net.reads):
                        _descend(net, table * length + int(read[row, line]), label, step, epsilon)
        cuda.syncthreads()
