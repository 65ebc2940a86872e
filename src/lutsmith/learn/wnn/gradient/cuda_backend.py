"""Running the filters' training kernels on a GPU. Only row numbers, shifts and losses cross to and from the GPU."""

from collections.abc import Iterator, Sequence

import numpy as np

from lutsmith.jit.cuda import device
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.adam import latents_of
from lutsmith.learn.wnn.gradient.cpu_kernels import Filters
from lutsmith.learn.wnn.gradient.cuda_kernels import DeviceFilters, hash_rows, train_filters
from lutsmith.learn.wnn.reading import Epoch, background_code
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.model import UNWIRED, Array, Bits
from lutsmith.runtime.kernels.filters import class_masks

_CHUNK_READS, _CHUNK_BATCHES = 1 << 25, 1 << 12  # in one launch: enough to hide Python, and soon over for Ctrl-C


class CudaBackend:
    """`codes` are the examples' codes, already on the GPU."""

    def __init__(self, codes: device.DeviceArray, net: Filters, bits: Bits, wirings: Sequence[Wiring]) -> None:
        self._codes, self._net, self._bits, self._wirings = codes, net, bits, wirings
        self._pins: device.DeviceArray = None
        state, bias, kept, exp_logits = map(device.upload, (net.state, net.bias, net.kept, net.exp_logits))
        tables = sum(len(wiring.wires) for wiring in wirings)
        sums = device.upload(np.zeros((net.state.shape[1], len(net.bias)), np.int64))
        self._held = DeviceFilters(
            state, bias, kept, exp_logits, net.reads, net.relaxation, net.scale, net.sampled_below, tables, sums
        )

    def net(self) -> Filters:
        state = device.download(self._held.state)
        return self._net._replace(state=state, masks=class_masks(latents_of(state, len(self._net.bias)) > 0))

    def learn(self, epoch_rows: Epoch, batches_before: int) -> Iterator[Array]:
        net, (examples, order, shifts, rate, size) = self._held, epoch_rows
        image = _image(examples)
        if self._pins is None:
            self._pins = device.upload(np.concatenate(_pins(self._bits, self._wirings, image[1] * image[2]), axis=2))
        lines, classes = net.tables * net.reads, len(net.bias)
        batches = max(1, min(_CHUNK_READS // (max(lines, classes) * size), _CHUNK_BATCHES))
        step = min(len(order), batches * size)
        rows, targets = device.upload(examples.rows[order]), device.upload(examples.targets[order])
        moves = device.upload(np.zeros((len(order), 2), np.int16) if shifts is None else shifts)
        addresses, losses = device.allocate((step, lines), np.uint16), device.allocate(step, np.float32)
        scratch = device.allocate((step, classes), np.int32), device.allocate((batches, 2), np.float32)
        for start in range(0, len(order), step):
            some, count = slice(start, start + step), min(step, len(order) - start)
            reading = self._codes, rows[some], moves[some], image, self._pins
            device.launch(hash_rows, device.blocks(count * lines), *reading, addresses)
            chunk = addresses, targets[some], size, rate, batches_before + start // size
            device.launch_together(train_filters, net.tables, net, *chunk, *scratch, losses)
            yield device.download(losses)[:count]


def _image(examples: Examples) -> tuple[int, int, int, int]:
    """Rows that are not images are one line of pixels."""
    height, width, channels = examples.inputs.picture or (1, len(examples.inputs), 1)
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
