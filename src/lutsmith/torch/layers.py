"""Thermometers and hashed filters as PyTorch modules, written straight from the Soon Filter paper."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from lutsmith.errors import LutsmithError
from lutsmith.learn.base import thermometers
from lutsmith.learn.base.columns import fit_inputs
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.wnn.gradient.trainer import Relaxation
from lutsmith.learn.wnn.tuples import check_entries, random_hashes, random_tuples, table_count
from lutsmith.limits import MAX_ENTRIES, MAX_HASHES, MAX_MODEL_BYTES, MAX_TUPLE_SIZE, check_limit
from lutsmith.model import Bits, ClassHead, FilterBank, Inputs, Label, Network
from lutsmith.model.axes import usual_axes
from lutsmith.model.passes import tidy
from lutsmith.runtime.convert import from_codes, to_codes
from lutsmith.runtime.model import Model
from lutsmith.targets.probes import probe_codes
from lutsmith.torch.quantised import straight_through

_CHECKED_ROWS = 256
_CONVERSION = ("kinds", "exponents", "offsets", "low", "high", "blank", "single", "precisions")


class Thermometer(nn.Module):
    """Raw values `[batch, ...]` to booleans `[batch, out_bits]`, exactly as a `Model` computes them.

    Thresholds are fitted to `rows`, an array or tensor of numbers: `bits` of them for each column, placed as
    `kind` says (distributive, gaussian, linear or ripple). Everything is kept in integer buffers, so it travels
    in `state_dict()` and no change of floating-point type can round it.
    """

    kinds: Tensor
    exponents: Tensor
    offsets: Tensor
    low: Tensor
    high: Tensor
    blank: Tensor
    single: Tensor
    precisions: Tensor
    columns: Tensor
    constants: Tensor
    equals: Tensor

    def __init__(self, rows: Any, bits: int, kind: thermometers.Thermometer = "distributive") -> None:
        super().__init__()
        _check_choice("kind", kind, thermometers.Thermometer)
        rows = np.asarray(rows.detach().cpu() if isinstance(rows, Tensor) else rows)
        if rows.dtype.kind not in "biuf" or rows.ndim < 2 or rows.size == 0 or bits < 1:
            raise LutsmithError("a Thermometer needs rows of numbers, [rows, ...], and at least one bit")
        inputs, unlabelled = fit_inputs(rows), np.zeros(len(rows), int)
        examples = Examples.of(inputs, (), to_codes(inputs, rows), unlabelled, None, np.arange(len(rows)))
        tests = thermometers.thermometer_bits(examples, bits, kind)
        self.shape, self.out_bits = inputs.shape, len(tests)
        arrays = {name: getattr(inputs, name) for name in _CONVERSION}
        arrays |= {"columns": tests.columns[:, 0], "constants": tests.constants, "equals": tests.equals}
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array.astype(np.int64)))

    def forward(self, rows: Tensor) -> Tensor:
        if rows.shape[1:].numel() != len(self.low):
            raise LutsmithError(f"this thermometer reads rows of {len(self.low)} values, not {list(rows.shape[1:])}")
        values = rows.flatten(1).double()
        scaled = torch.where(self.single.bool(), values.float().double(), values) * 2.0 ** self.exponents.double()
        octaves = ((scaled.frexp().exponent - 1 - self.precisions).clamp(min=0) * (self.precisions > 0)).double()
        codes = (scaled / 2.0**octaves).round() + scaled.sign() * octaves * 2.0**self.precisions - self.offsets
        codes = torch.where(values.isnan(), self.blank, codes.clamp(self.low, self.high))[:, self.columns]
        return torch.where(self.equals.bool(), codes == self.constants, codes >= self.constants)

    def inputs(self) -> Inputs:
        conversion = {name: getattr(self, name).cpu().numpy() for name in _CONVERSION}
        return Inputs(**conversion, shape=self.shape, axes=usual_axes(self.shape))

    def bits(self) -> Bits:
        return Bits.on_columns(self.columns.cpu(), self.constants.cpu(), self.equals.cpu().bool())


class Filters(nn.Module):
    """Bits `[batch, in_bits]` to votes `[batch, classes]`, through randomly wired, hashed one-bit tables.

    `relaxation` is "soon" (the sum of the reads), or "min" or "product" (a Bloom filter's AND, with that
    gradient). Gradients reach `latents`, `[classes, tables, entries]`, whose signs are the tables. Call
    `clamp_()` after each optimiser step. Wiring, hashes and latents are drawn from PyTorch's generator.
    """

    wires: Tensor
    hashes: Tensor

    def __init__(
        self,
        in_bits: int,
        classes: int,
        tuple_size: int,
        entries: int,
        hashes: int = 2,
        relaxation: Relaxation = "soon",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        _check_choice("relaxation", relaxation, Relaxation)
        for name, value, least, most in [
            ("tuple_size", tuple_size, 1, MAX_TUPLE_SIZE),
            ("entries", entries, 2, MAX_ENTRIES),
            ("hashes", hashes, 1, MAX_HASHES),
        ]:
            if not least <= value <= most:
                raise LutsmithError(f"{name}={value} is not allowed: it must be from {least} to {most:,}")
        check_entries(entries)
        tables, rng = table_count(in_bits, tuple_size), np.random.default_rng(int(torch.randint(2**62, ())))
        check_limit(classes * tables * entries, MAX_MODEL_BYTES, "table entries", "lower entries")
        self.in_bits, self.relaxation, self.dropout = in_bits, relaxation, nn.Dropout(dropout)
        self.register_buffer("wires", torch.tensor(random_tuples(in_bits, tuple_size, tables, rng)))
        self.register_buffer("hashes", torch.tensor(random_hashes(hashes, tuple_size, entries, rng)))
        self.latents = nn.Parameter(torch.rand(classes, tables, entries) * 2 - 1)

    def addresses(self, bits: Tensor) -> Tensor:
        """`[batch, tables, hashes]`."""
        if bits.shape[1:] != (self.in_bits,):
            raise LutsmithError(f"these filters read [batch, {self.in_bits}] bits, not {list(bits.shape)}")
        pins = nn.functional.pad(bits > 0, (0, 1))[:, self.wires]  # an unwired pin, -1, reads the padding
        addresses = pins.new_zeros((*pins.shape[:2], len(self.hashes)), dtype=torch.int64)
        for pin in range(pins.shape[2]):
            addresses ^= pins[:, :, pin, None] * self.hashes[:, pin]
        return addresses

    def forward(self, bits: Tensor) -> Tensor:
        addresses = self.addresses(bits)
        batch, tables, hashes = addresses.shape
        places = addresses.transpose(0, 1).reshape(1, tables, -1).expand(len(self.latents), -1, -1)
        latents = self.latents.gather(2, places).view(len(self.latents), tables, batch, hashes)
        return self.dropout(self.combine(latents)).sum(dim=1).T

    def combine(self, latents: Tensor, dim: int = -1) -> Tensor:
        """Each filter's output, from the latent entries that it read along `dim`."""
        reads = straight_through(latents, (latents > 0).to(latents.dtype))
        if self.relaxation == "soon":
            return reads.sum(dim)
        if self.relaxation == "product":
            return reads.prod(dim)
        # The paper gives the whole gradient to every read that equals the minimum; `amin` would divide it.
        least = reads.detach().amin(dim, keepdim=True)
        return straight_through((reads * (reads == least)).sum(dim), least.squeeze(dim))

    def clamp_(self) -> None:
        """Keep the latent entries within [-1, 1]."""
        with torch.no_grad():
            self.latents.clamp_(-1, 1)

    def bank(self) -> FilterBank:
        wires, hashes, entries = (part.cpu().numpy() for part in (self.wires, self.hashes, self.latents > 0))
        return FilterBank(wires, hashes, entries.transpose(1, 2, 0), "sum" if self.relaxation == "soon" else "and")


def to_model(
    thermometer: Thermometer,
    *filters: Filters,
    labels: Sequence[Label] | None = None,
    bias: Any = None,
    logit_scale: float = 1.0,
) -> Model:
    """The model whose scores are exactly `bias + sum(f(thermometer(rows)) for f in filters)` in `eval()` mode.

    `bias` has one whole number for each class. `labels` default to 0, 1, 2 and so on. The layers are run
    beside the model, so one that computes anything else, through an override or a hook, is refused.
    """
    if not filters or any(layer.in_bits != thermometer.out_bits for layer in filters):
        raise LutsmithError(f"give one or more Filters that read the thermometer's {thermometer.out_bits} bits")
    classes = len(filters[0].latents)
    offsets = torch.zeros(classes) if bias is None else torch.as_tensor(bias).detach().cpu()
    if (offsets % 1 != 0).any():
        raise LutsmithError("a model's bias is whole numbers; round it, and check the accuracy with it rounded")
    names = tuple(range(classes) if labels is None else np.asarray(labels).tolist())
    banks = tuple(layer.bank() for layer in filters)
    network = Network(
        thermometer.inputs(), (thermometer.bits(), *banks), ClassHead(offsets.long().numpy(), names, logit_scale)
    )
    _check_layers(Model(network), thermometer, filters)
    return Model(tidy(network))


def _check_layers(model: Model, thermometer: Thermometer, filters: Sequence[Filters]) -> None:
    rows = from_codes(model.inputs, probe_codes(model.network, _CHECKED_ROWS))
    modes = {part: part.training for layer in (thermometer, *filters) for part in layer.modules()}
    try:
        for part in modes:
            part.training = False
        with torch.no_grad():
            batches = torch.tensor(rows, device=thermometer.low.device).view(-1, *model.inputs.shape).split(32)
            votes = torch.cat([sum(layer(thermometer(batch)).double() for layer in filters) for batch in batches])  # type: ignore[misc]
    finally:
        for part, mode in modes.items():
            part.training = mode
    expected = model.scores(rows) - model.bias
    if votes.shape != expected.shape or (np.abs(votes.cpu().numpy() - expected) > 0.01).any():
        layers = ", ".join(dict.fromkeys(type(layer).__name__ for layer in (thermometer, *filters)))
        raise LutsmithError(
            f"these layers ({layers}) do not compute what their thresholds and tables say, so a model of them would "
            "be another network; remove any override or hook that changes their output in eval() mode"
        )


def _check_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise LutsmithError(f"{name}={value!r} is not allowed: choose one of {', '.join(get_args(choices))}")
