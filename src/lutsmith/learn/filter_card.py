"""Running the filters' training kernels on a GPU. Only row numbers, shifts and losses cross to and from the card."""

from collections.abc import Iterator, Sequence

import numpy as np

from lutsmith.kernels.adam import latents_of
from lutsmith.kernels.cuda import card
from lutsmith.kernels.cuda.filters import TABLES_PER_COUNT, hash_rows, train_filters
from lutsmith.kernels.filter_training import Filters
from lutsmith.kernels.filters import class_masks
from lutsmith.learn.examples import Examples
from lutsmith.learn.reading import Lesson, background_code
from lutsmith.learn.tuples import Wiring
from lutsmith.model.arrays import Array
from lutsmith.model.banks import UNWIRED
from lutsmith.model.bits import Bits

_CHUNK_READS = 1 << 25  # in one launch: enough to hide Python, and soon enough over for Ctrl-C


class OnCard:
    """`codes` are the examples' codes, already on the card."""

    def __init__(self, codes: card.CardArray, net: Filters, bits: Bits, wirings: Sequence[Wiring]) -> None:
        self._codes, self._net, self._bits, self._wirings = codes, net, bits, wirings
        self._arrays = [card.upload(array) for array in (net.state, net.kept, net.bias, net.odds)]
        self._sums = card.upload(np.full((net.state.shape[1], len(net.bias)), np.nan, np.float32))

    def net(self) -> Filters:
        state = card.download(self._arrays[0])
        return self._net._replace(state=state, masks=class_masks(latents_of(state, len(self._net.bias)) > 0))

    def learn(self, lesson: Lesson, batches_before: int) -> Iterator[Array]:
        net, (examples, order, shifts, rate, size) = self._net, lesson
        image = _image(examples)
        pins = card.upload(np.concatenate(_pins(self._bits, self._wirings, image[1] * image[2]), axis=2))
        lines, classes = pins.shape[2], len(net.bias)
        step = min(len(order), max(1, _CHUNK_READS // (lines * size)) * size)
        rows, targets = card.upload(examples.rows[order]), card.upload(examples.targets[order])
        moves = card.upload(np.zeros((len(order), 2), np.int16) if shifts is None else shifts)
        addresses, losses = card.allocate((step, lines), np.uint16), card.allocate(step, np.float32)
        votes = card.upload(np.zeros((size, classes), np.int32))
        scratch = votes, card.allocate((size, classes), np.float32), card.allocate(size, np.bool_), self._sums
        tables = lines // net.reads
        busiest = classes * max(tables, size * -(-tables // TABLES_PER_COUNT))
        for start in range(0, len(order), step):
            some, count = slice(start, start + step), min(step, len(order) - start)
            card.launch(
                hash_rows, card.blocks(count * lines), self._codes, rows[some], moves[some], image, pins, addresses
            )
            settings = (net.reads, net.relaxation), (net.scale, net.slight)
            chunk = addresses, targets[some], batches_before + start // size, rate
            card.launch_together(
                train_filters, card.blocks(busiest), *self._arrays, *settings, *chunk, *scratch, losses
            )
            yield card.download(losses)[:count]


def _image(examples: Examples) -> tuple[int, int, int, int]:
    """Rows that are not images are one line of pixels."""
    height, width, channels = examples.image_shape or (1, len(examples.inputs), 1)
    return int(height), int(width), int(channels), background_code(examples)


def _pins(bits: Bits, wirings: Sequence[Wiring], line: int) -> list[Array]:
    """For each bank, the `pins` of `hash_rows`. Unwired pins, and those that pad narrow tuples, hash to 0."""
    top = np.iinfo(np.int32).max
    least, most = np.minimum(bits.constants, top), np.where(bits.equals, bits.constants, top)
    tests = np.stack([*np.divmod(bits.columns[:, 0], line), least, np.where(bits.constants > top, -1, most)])
    widest, banks = max(wiring.wires.shape[1] for wiring in wirings), []
    for wires, hashes, _ in wirings:
        pins = np.zeros((widest, 5, len(wires), len(hashes)), np.int32)
        pins[: wires.shape[1], :4] = tests[:, wires].transpose(2, 0, 1)[..., None]
        pins[: wires.shape[1], 4] = (wires.T != UNWIRED)[:, :, None] * hashes.T[:, None]
        banks.append(pins.reshape(widest, 5, -1))
    return banks
