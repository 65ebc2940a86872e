"""The layers of the baselines."""

import torch
from torch import Tensor, nn

SHIFT_BITS = 5  # of a DeepShift weight: a sign, and a shift
_DEEPEST_SHIFT = 1 - 2 ** (SHIFT_BITS - 1)
_FIXED_POINT = 2.0**16


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(context: object, latent: Tensor, value: Tensor) -> Tensor:
        return value.view_as(value)

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0], None


def straight_through(latent: Tensor, value: Tensor) -> Tensor:
    """`value` going forward, with the gradient passed unchanged to `latent`."""
    return _StraightThrough.apply(latent, value.detach())


def _sign(latent: Tensor) -> Tensor:
    return straight_through(latent, torch.copysign(latent.new_ones(()), latent.detach()))


def _fixed_point(values: Tensor) -> Tensor:
    whole = (values.detach() * _FIXED_POINT).floor().clamp(-(2.0**31), 2.0**31 - 1)
    return straight_through(values, whole / _FIXED_POINT)


class Sign(nn.Module):
    """+1 or -1, with the gradient of a hard tanh."""

    def forward(self, values: Tensor) -> Tensor:
        return _sign(nn.functional.hardtanh(values))


class BinaryLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.latents = nn.Parameter(torch.rand(outputs, inputs) * 2 - 1)

    def weights(self) -> Tensor:
        return _sign(self.latents)

    def forward(self, values: Tensor) -> Tensor:
        return values @ self.weights().T

    def clamp_(self) -> None:
        self.latents.detach().clamp_(-1, 1)


class ScalarNorm(nn.BatchNorm1d):
    """Batch normalisation with one mean, variance, gain and offset for all outputs."""

    def __init__(self) -> None:
        super().__init__(1)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values[:, None])[:, 0]


class _Shift(nn.Linear):
    def weights(self) -> Tensor:
        raise NotImplementedError

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(_fixed_point(values), self.weights(), _fixed_point(self.bias))


class ShiftQ(_Shift):
    """Real weights, rounded to signed powers of two."""

    def weights(self) -> Tensor:
        shifts = self.weight.detach().abs().clamp_(2.0**_DEEPEST_SHIFT, 1).log2_().round_()
        return straight_through(self.weight, shifts.exp2_().copysign_(self.weight.detach()))


class ShiftPS(_Shift):
    """`weight` holds latent signs, which round to -1, 0 or 1, and `shifts` holds latent exponents."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        nn.init.uniform_(self.weight, -1, 1)
        self.shifts = nn.Parameter(torch.rand(outputs, inputs) * (_DEEPEST_SHIFT + 1))

    def weights(self) -> Tensor:
        sizes = straight_through(self.shifts, self.shifts.detach().round()).exp2()
        weights = self.weight.detach().round().sign_() * sizes
        # A sign's gradient is that of its weight, not scaled by the weight's size.
        return weights + (self.weight - self.weight.detach())

    def clamp_(self) -> None:
        self.shifts.detach().clamp_(_DEEPEST_SHIFT + 1, 0)
