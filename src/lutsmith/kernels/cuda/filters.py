"""Gradient descent on hashed tables, on the card. It takes the steps of `kernels.filter_training`, in its order.

One launch learns many batches. A thread owns one class of one table, so gradients are added in a fixed order and
the only atomic operations are on whole numbers: a fit is repeatable.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

from lutsmith.kernels.adam import BETA1, BETA2, TINY, corrected
from lutsmith.kernels.cuda.card import CardArray, card_inline, card_kernel
from lutsmith.kernels.filter_training import DROPOUT_MASKS, MINIMUM, SUM, dropout_place, update_weight
from lutsmith.kernels.filters import LANES

TABLES_PER_COUNT = 16  # whose votes one thread adds up

_corrected = card_inline(corrected.py_func)  # type: ignore[attr-defined]
_dropout_place = card_inline(dropout_place.py_func)  # type: ignore[attr-defined]
_update_weight = card_inline(update_weight.py_func)  # type: ignore[attr-defined]
_real: Any = np.float32


@card_kernel
def hash_rows(
    codes: CardArray,
    rows: CardArray,
    shifts: CardArray,
    image: tuple[int, int, int, int],
    pins: CardArray,
    addresses: CardArray,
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


@card_inline
def _is_set(state: CardArray, entry: int, label: int) -> bool:
    return state[label // LANES, entry, 0, label % LANES] > 0


@card_inline
def _is_kept(kept: CardArray, groups: int, batch: int, table: int, row: int, label: int) -> bool:
    place = _dropout_place(batch, groups, label // LANES, table) + row
    return int(kept[place % DROPOUT_MASKS]) >> label % LANES & 1 == 1


@card_inline
def _count_votes(net: Any, addresses: CardArray, batch: int, votes: CardArray) -> None:
    (state, kept, bias, _), (reads, relaxation), _ = net
    tables, classes = addresses.shape[1] // reads, len(bias)
    length, cells = state.shape[1] // tables, len(addresses) * classes
    for item in range(cuda.grid(1), (tables + TABLES_PER_COUNT - 1) // TABLES_PER_COUNT * cells, cuda.gridsize(1)):
        first, row, label, count = item // cells * TABLES_PER_COUNT, item % cells // classes, item % classes, 0
        for table in range(first, min(first + TABLES_PER_COUNT, tables)):
            ayes = 0
            for line in range(table * reads, (table + 1) * reads):
                ayes += int(_is_set(state, table * length + int(addresses[row, line]), label))
            if _is_kept(kept, len(state), batch, table, row, label):
                count += ayes if relaxation == SUM else int(ayes == reads)
        cuda.atomic.add(votes, (row, label), count)


@card_inline
def _errors(
    net: Any, batch: int, targets: CardArray, votes: CardArray, errors: CardArray, active: CardArray, losses: CardArray
) -> None:
    """Mark the rows that take part, with the loss's gradient by their votes in `errors`, and empty `votes`."""
    (_, _, bias, odds), _, (scale, slight) = net
    for row in range(cuda.grid(1), len(targets), cuda.gridsize(1)):
        best, all_odds, target = -(2**31), _real(0), targets[row]
        for label in range(len(bias)):
            best = max(best, bias[label] + votes[row, label])
        own_gap = best - bias[target] - votes[row, target]
        for label in range(len(bias)):
            errors[row, label] = odds[min(best - bias[label] - votes[row, label], len(odds) - 1)]
            all_odds += errors[row, label]
            votes[row, label] = 0
        losses[row] = math.log(all_odds) + scale * own_gap
        errors[row, target] -= all_odds
        weight = _update_weight(-np.float64(errors[row, target]) / np.float64(all_odds), slight, batch, row)
        active[row] = weight > 0
        for label in range(len(bias)):
            errors[row, label] *= _real(weight * scale / len(targets)) / all_odds


@card_inline
def _is_reached(net: Any, addresses: CardArray, base: int, row: int, line: int, label: int) -> bool:
    """Whether a class's gradient passes to one read."""
    (state, _, _, _), (reads, relaxation), _ = net
    if relaxation == SUM or (relaxation == MINIMUM and not _is_set(state, base + int(addresses[row, line]), label)):
        return True
    for other in range(line - line % reads, line - line % reads + reads):
        if other != line and not _is_set(state, base + int(addresses[row, other]), label):
            return False
    return True


@card_inline
def _descend(state: CardArray, sums: CardArray, entry: int, label: int, size: float, epsilon: float) -> None:
    """Update an entry if it has a gradient. One that has none holds NaN in `sums`."""
    gradient, group, lane = sums[entry, label], label // LANES, label % LANES
    if math.isnan(gradient):
        return
    mean = state[group, entry, 1, lane] * _real(BETA1) + gradient * _real(1 - BETA1)
    square = state[group, entry, 2, lane] * _real(BETA2) + (gradient * gradient * _real(1 - BETA2) + _real(TINY))
    mean = mean if abs(mean) > _real(TINY) else _real(0)
    latent = state[group, entry, 0, lane] - mean * _real(size) / (_real(math.sqrt(square)) + _real(epsilon))
    state[group, entry, 0, lane] = min(max(latent, _real(-1)), _real(1))
    state[group, entry, 1, lane], state[group, entry, 2, lane], sums[entry, label] = mean, square, math.nan


@card_inline
def _update(
    net: Any, addresses: CardArray, batch: int, rate: float, errors: CardArray, active: CardArray, sums: CardArray
) -> None:
    (state, kept, bias, _), (reads, _), _ = net
    tables, classes = addresses.shape[1] // reads, len(bias)
    length = state.shape[1] // tables
    size, epsilon = _corrected(rate, batch + 1)
    for item in range(cuda.grid(1), tables * classes, cuda.gridsize(1)):
        table, label, added = item // classes, item % classes, 0
        base = table * length
        for line in range(table * reads, (table + 1) * reads):
            for row in range(len(addresses)):
                if not active[row]:
                    continue
                entry, added = base + int(addresses[row, line]), added + 1
                total = _real(0) if math.isnan(sums[entry, label]) else sums[entry, label]
                if _is_kept(kept, len(state), batch, table, row, label) and _is_reached(
                    net, addresses, base, row, line, label
                ):
                    total += errors[row, label]
                sums[entry, label] = total
        if added >= length:
            for entry in range(base, base + length):
                _descend(state, sums, entry, label, size, epsilon)
        elif added:
            for line in range(table * reads, (table + 1) * reads):
                for row in range(len(addresses)):
                    if active[row]:
                        _descend(state, sums, base + int(addresses[row, line]), label, size, epsilon)


@card_kernel
def train_filters(
    state: CardArray,
    kept: CardArray,
    bias: CardArray,
    odds: CardArray,
    filtering: tuple[int, int],
    loss: tuple[float, float],
    addresses: CardArray,
    targets: CardArray,
    batches_before: int,
    rate: float,
    votes: CardArray,
    errors: CardArray,
    active: CardArray,
    sums: CardArray,
    losses: CardArray,
) -> None:
    """Learn a chunk of rows in batches of `len(votes)`.

    The first arguments are the fields of `Filters`, with `filtering` for its reads and relaxation and `loss` for
    its scale and slight doubt. `votes` starts and ends as zeros, and `sums` as NaN.
    """
    grid, net, size = cuda.cg.this_grid(), ((state, kept, bias, odds), filtering, loss), len(votes)
    for first in range(0, len(targets), size):
        batch, last = batches_before + first // size, min(first + size, len(targets))
        _count_votes(net, addresses[first:last], batch, votes)
        grid.sync()
        _errors(net, batch, targets[first:last], votes, errors, active, losses[first:last])
        grid.sync()
        _update(net, addresses[first:last], batch, rate, errors, active, sums)
        grid.sync()
