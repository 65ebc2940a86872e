"""Gradient descent on hashed tables: forward pass, straight-through gradient and Adam, fused.

Adam runs only on the entries that a batch read. Threads share the tables between them and exchange nothing but
integer votes, so the result is the same for any number of them.
"""

from typing import Any, NamedTuple

import numpy as np

from lutsmith.jit.compile import Array, inline, kernel, portable
from lutsmith.jit.simd import convert, from_mask, load, select, splat, store
from lutsmith.jit.threads import claim, finish
from lutsmith.learn.wnn.adam import (
    Gradients,
    add_gradient,
    corrected,
    descend,
    fetch_entry,
    list_pending,
    new_gradients,
)
from lutsmith.runtime.kernels.filters import LANES

SUM, MINIMUM, PRODUCT = range(3)

DROPOUT_MASKS = 1 << 14
_NIBBLE = 15  # votes that four bits can count


class Filters(NamedTuple):
    """Tables in training."""

    state: Array  # float32[groups, tables * entries, 3, LANES]; see `adam`
    masks: Array  # uint16[groups, tables * entries]: which latent entries are positive
    bias: Array  # int32[classes]
    kept: Array  # uint16[DROPOUT_MASKS + LANES], ending as it starts: the classes that a table votes for
    exp_logits: Array  # float32: exp(-scale * gap) for each gap to the best score; the last is 0
    dropout: bool
    reads: int
    relaxation: int
    scale: float  # from votes to logits
    sampled_below: float  # see `update_weight`


class Chunk(NamedTuple):
    """Rows in the order in which they are learned."""

    addresses: Array
    targets: Array
    batch_size: int
    rate: float
    batches_before: int
    votes: Array  # int32[2, parts, classes, batch_size padded to LANES], where threads exchange their votes
    losses: Array  # float32[rows], filled in


@portable
def dropout_place(batch: int, groups: int, group: int, table: int) -> int:
    """Where in the ring of random masks a batch's rows start, for one table. Odd steps visit all of the ring."""
    return ((batch * groups + group) * 6_257 + table * 10_127) % DROPOUT_MASKS


@portable
def update_weight(error_probability: float, sampled_below: float, batch: int, row: int) -> float:
    """What a row's gradient is multiplied by, given the probability of the classes that are not its own.

    For most rows it is low, and they would cost as much as any other. Those under `sampled_below` take part only now
    and then, and count for more when they do, so the expected gradient stays the same.
    """
    if error_probability >= sampled_below:
        return 1.0
    chance = (batch % 65_536 * 27_145 + row * 40_503) % 65_536 + 1  # golden steps, which spread evenly
    return sampled_below / error_probability if chance * sampled_below <= 65_536 * error_probability else 0.0


@inline
def _count_votes(
    net: Filters, addresses: Array, rows: range, tables: range, group: int, batch: int, found: Array, votes: Array
) -> None:
    """Add the votes of some tables for a group of classes to `votes[class, row]`.

    The masks that the rows read are gathered into `found`, and counted for 16 rows at once: each lane is four
    counters of four bits. The last column of `found` is each vote's place in the dropout masks.
    """
    masks, size, first = net.masks[group], len(rows), rows.start
    length = len(masks) * net.reads // len(addresses)
    joined = 1 if net.relaxation == SUM else net.reads  # reads in one vote
    for start in range(tables.start * net.reads, tables.stop * net.reads, _NIBBLE * joined):
        count = min(_NIBBLE, (tables.stop * net.reads - start) // joined)
        table, read = divmod(start, net.reads)
        for vote in range(count):
            line, base = np.uint64(start + vote * joined), table * length
            for row in range(size):
                found[np.uint64(vote), row] = masks[np.uint64(base + addresses[line, np.uint64(first + row)])]
            for other in range(1, joined):
                line = np.uint64(start + vote * joined + other)
                for row in range(size):
                    found[np.uint64(vote), row] &= masks[np.uint64(base + addresses[line, np.uint64(first + row)])]
            found[vote, -1] = dropout_place(batch, len(net.masks), group, table)
            table, read = (table + 1, 0) if read + joined == net.reads else (table, read + 1)
        for row in range(0, size, LANES):
            bit0 = bit1 = bit2 = bit3 = splat(np.uint16(0), LANES)
            for vote in range(count):
                set_bits = load(found, vote * found.shape[1] + row, LANES)
                set_bits &= load(net.kept, (found[vote, -1] + row) & DROPOUT_MASKS - 1, LANES)
                bit0 += set_bits & 0x1111
                bit1 += set_bits >> 1 & 0x1111
                bit2 += set_bits >> 2 & 0x1111
                bit3 += set_bits >> 3 & 0x1111
            for lane in range(min(LANES, len(votes) - group * LANES)):
                counts = bit0 >> (lane & 12) & _NIBBLE
                bit0, bit1, bit2, bit3 = bit1, bit2, bit3, bit0
                at = (group * LANES + lane) * votes.shape[1] + row
                store(votes, at, load(votes, at, LANES) + convert(counts, np.int32))


@inline
def _errors(net: Filters, chunk: Chunk, batch: int, records: bool, errors: Array, active: Array, scores: Array) -> int:
    """List the rows that take part in `active`, with the loss's gradient by their votes in `errors`."""
    first, votes = batch * chunk.batch_size, chunk.votes[batch % 2]
    size, classes = min(chunk.batch_size, len(chunk.targets) - first), len(net.bias)
    count = 0
    for row in range(size):
        best, target = np.int32(-(2**31)), chunk.targets[first + row]
        for label in range(classes):
            score = np.int64(net.bias[label])
            for part in range(len(votes)):
                score += votes[part, label, row]
            scores[label] = score
            best = max(best, scores[label])
        normaliser = np.float32(0)
        for label in range(classes):
            errors[count, label] = net.exp_logits[min(best - scores[label], len(net.exp_logits) - 1)]
            normaliser += errors[count, label]
        if records:
            chunk.losses[first + row] = np.log(normaliser) + net.scale * (best - scores[target])
        errors[count, target] -= normaliser
        error_probability = -np.float64(errors[count, target]) / normaliser
        weight = update_weight(error_probability, net.sampled_below, chunk.batches_before + batch, row)
        if weight > 0:
            for label in range(classes):
                errors[count, label] *= np.float32(weight * net.scale / size) / normaliser
            active[count] = first + row
            count += 1
    return count


@inline
def _reached(net: Filters, addresses: Array, masks: Array, base: int, table: int, read: int, row: int) -> Any:
    """The classes whose gradient passes to one read of a Bloom filter."""
    others, line = 0xFFFF, table * net.reads
    for other in range(1, net.reads):
        others &= masks[np.uint64(base + addresses[np.uint64(line + other - (other <= read)), row])]
    if net.relaxation == PRODUCT:
        return others
    return others | ~np.int64(masks[np.uint64(base + addresses[np.uint64(line + read), row])])


@inline
def _update(
    net: Filters,
    chunk: Chunk,
    batch: int,
    tables: range,
    group: int,
    errors: Array,
    active: Array,
    gradients: Gradients,
) -> None:
    """One step of Adam on some tables, for a group of classes."""
    addresses, state, masks, reads = chunk.addresses, net.state[group], net.masks[group], net.reads
    length = len(masks) * reads // len(addresses)
    size, epsilon = corrected(chunk.rate, chunk.batches_before + batch + 1)
    crowded, gated = 2 * len(active) * reads >= length, net.dropout or net.relaxation != SUM
    for table in tables:
        used, ahead = 0, min(table + 2, tables.stop - 1)
        place = dropout_place(chunk.batches_before + batch, len(net.masks), group, table) - batch * chunk.batch_size
        for read in range(reads):
            line = np.uint64(table * reads + read)
            for index in range(0 if crowded else len(active)):
                fetch_entry(state, ahead * length + addresses[np.uint64(ahead * reads + read), active[index]])
            if not gated:
                for index in range(len(active)):
                    error = load(errors, index * errors.shape[1] + group * LANES, LANES)
                    add_gradient(gradients, addresses[line, active[index]], error)
                continue
            for index in range(len(active)):
                row = active[index]
                passes = np.int64(net.kept[np.uint64((place + row) & DROPOUT_MASKS - 1)])
                if net.relaxation != SUM:
                    passes &= _reached(net, addresses, masks, table * length, table, read, row)
                error = load(errors, index * errors.shape[1] + group * LANES, LANES)
                add_gradient(gradients, addresses[line, row], select(from_mask(np.uint16(passes)), error, 0))
        if crowded:
            for address in range(length):
                used = list_pending(gradients, used, np.uint32(address))
        else:
            for read in range(reads):
                for index in range(len(active)):
                    used = list_pending(gradients, used, addresses[np.uint64(table * reads + read), active[index]])
        descend(state, masks, table * length, gradients, used, size, epsilon, length * crowded)


@kernel
def train_filters(net: Filters, chunk: Chunk, barrier: Array, thread: int) -> None:
    """Learn a chunk, batch by batch. Every thread calls this with the same barrier."""
    size, count = chunk.batch_size, len(chunk.addresses) // net.reads
    batches = (len(chunk.targets) + size - 1) // size
    errors, scores = np.zeros((size, len(net.masks) * LANES), np.float32), np.empty(len(net.bias), np.int32)
    active = np.empty(size, np.uint32)
    found = np.zeros((_NIBBLE, chunk.votes.shape[3] + LANES), np.uint16)
    gradients = new_gradients(net.masks.shape[1] // count)
    while True:
        # Step s updates a part's tables from batch s - 1, then reads them for batch s.
        step, part = claim(barrier, thread, batches + 1)
        if step > batches:
            return
        tables = range(count * part // len(barrier), count * (part + 1) // len(barrier))
        taking_part = _errors(net, chunk, step - 1, part == 0, errors, active, scores) if step else 0
        rows, votes = range(step * size, min((step + 1) * size, len(chunk.targets))), chunk.votes[step % 2, part]
        votes[:] = 0
        for group in range(len(net.masks)):
            if taking_part:
                _update(net, chunk, step - 1, tables, group, errors, active[:taking_part], gradients)
            _count_votes(net, chunk.addresses, rows, tables, group, chunk.batches_before + step, found, votes)
        finish(barrier, step, part)


@kernel
def add_table_votes(net: Filters, addresses: Array, targets: Array, own: Array, every: Array) -> None:
    """Add up each table's votes, `[tables, classes]`: from the rows of the class, and from every row."""
    length, joined = net.masks.shape[1] // len(own), 1 if net.relaxation == SUM else net.reads
    sums = np.empty(LANES, np.int32)
    for group in range(len(net.masks)):
        for start in range(0, len(addresses), joined):
            table, votes = start // net.reads, splat(np.int32(0), LANES)
            for row in range(len(targets)):
                set_bits = 0xFFFF
                for line in range(start, start + joined):
                    set_bits &= net.masks[group, table * length + addresses[line, row]]
                votes += convert(from_mask(np.uint16(set_bits)), np.int32)
                if targets[row] // LANES == group:
                    own[table, targets[row]] += set_bits >> targets[row] % LANES & 1
            store(sums, 0, votes)
            for lane in range(min(LANES, own.shape[1] - group * LANES)):
                every[table, group * LANES + lane] += sums[lane]
