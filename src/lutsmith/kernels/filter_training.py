"""Gradient descent on hashed tables: forward pass, straight-through gradient and Adam, fused.

Adam runs only on the entries that a batch read. Threads share the tables between them and exchange nothing but
integer votes, so the result is the same for any number of them.
"""

from typing import NamedTuple

import numpy as np

from lutsmith.kernels.adam import add_gradient, corrected, descend, fetch_entry, new_gradients
from lutsmith.kernels.compile import Array, inline, kernel
from lutsmith.kernels.filters import LANES, NO_DROPOUT, row_votes
from lutsmith.kernels.simd import from_mask, load, select, store
from lutsmith.kernels.threads import claim, finish

SUM, MINIMUM, PRODUCT = range(3)


class Filters(NamedTuple):
    """Tables in training."""

    state: Array  # float32[groups, tables * entries, 3, LANES]; see `adam`
    masks: Array  # uint16[groups, tables * entries]: which latent entries are positive
    bias: Array  # int32[classes]
    kept: Array  # dropout masks; see `row_votes`
    odds: Array  # float32: exp(-scale * gap) for each gap to the best score; the last is 0
    reads: int
    relaxation: int
    scale: float  # from votes to logits
    settled: float  # a row whose own class is more probable than this is left out of the update


class Chunk(NamedTuple):
    """Rows in the order in which they are learned."""

    addresses: Array
    targets: Array
    phases: Array  # each row's place in the dropout masks
    batch_size: int
    rate: float
    batches_before: int
    votes: Array  # int32[2, parts, batch_size, groups * LANES], where threads exchange their votes
    losses: Array  # float32[rows], filled in


@inline
def _errors(net: Filters, chunk: Chunk, batch: int, records: bool, errors: Array, active: Array, scores: Array) -> int:
    """List the batch's unsettled rows in `active`, with the loss's gradient by their votes in `errors`."""
    first = batch * chunk.batch_size
    size, classes = min(chunk.batch_size, len(chunk.targets) - first), len(net.bias)
    count = 0
    for row in range(size):
        best = np.int32(-(2**31))
        for label in range(classes):
            score = net.bias[label]
            for part in range(chunk.votes.shape[1]):
                score += chunk.votes[batch % 2, part, row, label]
            scores[label] = score
            best = max(best, scores[label])
        all_odds = np.float32(0)
        for label in range(classes):
            errors[count, label] = net.odds[min(best - scores[label], len(net.odds) - 1)]
            all_odds += errors[count, label]
        target = chunk.targets[first + row]
        if records:
            chunk.losses[first + row] = np.log(all_odds) + net.scale * (best - scores[target])
        if errors[count, target] <= net.settled * all_odds:
            errors[count, target] -= all_odds
            for label in range(classes):
                errors[count, label] *= np.float32(net.scale / size) / all_odds
            active[count] = first + row
            count += 1
    return count


@inline
def _reached(net: Filters, chunk: Chunk, masks: Array, base: int, table: int, read: int, row: int) -> int:
    """The classes whose gradient passes to one read of a Bloom filter."""
    others = 0xFFFF
    for other in range(net.reads):
        if other != read:
            others &= masks[base + chunk.addresses[table * net.reads + other, row]]
    if net.relaxation == PRODUCT:
        return others
    return others | ~np.int64(masks[base + chunk.addresses[table * net.reads + read, row]])


@kernel
def train_filters(net: Filters, chunk: Chunk, relay: Array, thread: int) -> None:
    """Learn a chunk, batch by batch. Every thread calls this with the same relay."""
    addresses, reads, kept = chunk.addresses, net.reads, net.kept
    tables, groups = len(addresses) // reads, len(net.masks)
    length = net.masks.shape[1] // tables
    batches = (len(chunk.targets) + chunk.batch_size - 1) // chunk.batch_size
    errors = np.zeros((chunk.batch_size, groups * LANES), np.float32)
    active, scores = np.empty(chunk.batch_size, np.uint32), np.empty(len(net.bias), np.int32)
    gradients = new_gradients(chunk.batch_size * reads, length)
    while True:
        # Step s updates a part's tables from batch s - 1, then reads them for batch s.
        step, part = claim(relay, thread, batches + 1)
        if step > batches:
            return
        span = (tables * part // len(relay), tables * (part + 1) // len(relay))
        count = _errors(net, chunk, step - 1, part == 0, errors, active, scores) if step else 0
        step_size, epsilon = corrected(chunk.rate, chunk.batches_before + step)
        for group in range(groups):
            state, masks = net.state[group], net.masks[group]
            for table in range(span[0], span[1] if count else 0):
                base, used = table * length, 0
                ahead = min(table + 2, span[1] - 1)
                for read in range(reads):
                    for index in range(count):
                        row = active[index]
                        fetch_entry(state, ahead * length + addresses[np.uint64(ahead * reads + read), row])
                        phase = chunk.phases[row] + group * tables + table
                        passes = np.int64(kept[np.uint64(phase & len(kept) - 1)])
                        if net.relaxation != SUM:
                            passes &= _reached(net, chunk, masks, base, table, read, row)
                        error = load(errors, (index * groups + group) * LANES, LANES)
                        error = select(from_mask(np.uint16(passes)), error, 0)
                        address = addresses[np.uint64(table * reads + read), row]
                        used = add_gradient(gradients, used, address, error)
                descend(state, masks, base, gradients, used, step_size, epsilon)
            first = step * chunk.batch_size
            for row in range(first, min(first + chunk.batch_size, len(chunk.targets))):
                phase = chunk.phases[row] + group * tables
                votes = row_votes(masks, length, addresses, row, span, reads, net.relaxation == SUM, kept, phase)
                place = ((step % 2 * len(relay) + part) * chunk.batch_size + row - first) * groups + group
                store(chunk.votes, place * LANES, votes)
        finish(relay, step, part)


@kernel
def add_table_votes(net: Filters, addresses: Array, targets: Array, own: Array, every: Array) -> None:
    """Add up each table's votes, `[tables, groups * LANES]`: from the rows of the class, and from every row."""
    length = net.masks.shape[1] // len(own)
    votes = np.empty(LANES, np.int32)
    for group in range(len(net.masks)):
        masks = net.masks[group]
        for table in range(len(own)):
            span, at = (table, table + 1), table * own.shape[1] + group * LANES
            for row in range(len(targets)):
                found = row_votes(masks, length, addresses, row, span, net.reads, net.relaxation == SUM, NO_DROPOUT, 0)
                store(every, at, load(every, at, LANES) + found)
                if targets[row] // LANES == group:
                    store(votes, 0, found)
                    own[table, targets[row]] += votes[targets[row] % LANES]
