"""The multiplication-free networks that the papers compare with: FINN's binary network and DeepShift."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from msgspec import Meta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import thread_count
from lutsmith.learn.base.estimator import Count, Positive, Share, check_annotations
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.reading import Shift, usual_epochs
from lutsmith.model import Array
from lutsmith.sizes import parse_size
from lutsmith.torch.quantised import SHIFT_BITS, BinaryLinear, ScalarNorm, ShiftPS, ShiftQ, Sign

_PREDICTION_ROWS = 1024


@dataclass(eq=False, repr=False, kw_only=True)
class _Perceptron(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier around a stack of `layers` hidden layers, all `width` wide.

    With `table_size`, the width is the greatest at which the weights fit. As in the papers, biases and
    normalisation are not counted. `shift` moves images by up to so many pixels each way while training.
    """

    weight_bits: ClassVar[int]

    layers: Annotated[int, Meta(ge=1, le=16)] = 2
    width: Annotated[int, Meta(ge=1, le=1 << 14)] = 256
    table_size: str | int | None = None
    dropout: Share = 0.2
    shift: Shift = 0
    epochs: Count | None = None
    batch_size: Annotated[int, Meta(ge=2)] = 100
    learning_rate: Positive | None = None
    random_state: int = 0
    n_jobs: int | None = None
    verbose: bool | None = None

    def _network(self, sizes: list[int]) -> nn.Module:
        raise NotImplementedError

    def _optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def _prepared(self, rows: Tensor) -> Tensor:
        return (rows.flatten(1) - self._centre) / self._spread

    def check_parameters(self) -> None:
        check_annotations(self)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from an array of numbers or of images. No rows are held back, so `groups` has no effect."""
        self.check_parameters()
        try:
            X, y = validate_data(self, X, y, allow_nd=True, ensure_min_samples=2)
        except ValueError as error:
            raise LutsmithError(f"a baseline takes only numbers, with none missing: {error}") from None
        if self.shift and X.ndim < 3:
            raise LutsmithError("shift needs images; give X the shape [rows, height, width] or set shift=0")
        self.classes_, targets = np.unique(y, return_inverse=True)
        sizes = self._sizes(math.prod(X.shape[1:]), len(self.classes_))
        self.table_bytes_ = -(-self.weight_bits * _weight_count(sizes) // 8)
        self.epochs_ = self.epochs or usual_epochs(len(X))
        # Pixels share one scale, so that one that is nearly always dark is not blown up.
        sample, axis = X[:: -(-len(X) // 5000)].reshape(-1, sizes[0]), None if X.dtype == np.uint8 else 0
        self._centre = torch.tensor(sample.mean(axis), dtype=torch.float32)
        self._spread = torch.tensor(np.where(sample.std(axis), sample.std(axis), 1), dtype=torch.float32)
        threads = torch.get_num_threads()
        torch.set_num_threads(thread_count(self.n_jobs))
        try:
            with torch.random.fork_rng([]), Progress(self.verbose) as progress:
                torch.manual_seed(self.random_state)
                self.network_ = self._network(sizes)
                self._train(torch.tensor(X), torch.tensor(targets), progress)
        finally:
            torch.set_num_threads(threads)
        return self

    def _sizes(self, features: int, classes: int) -> list[int]:
        def sizes(width: int) -> list[int]:
            return [features, *[width] * self.layers, classes]

        if self.table_size is None:
            return sizes(self.width)
        room = 8 * parse_size(self.table_size) // self.weight_bits
        width = next(width for width in itertools.count() if _weight_count(sizes(width + 1)) > room)
        if not width:
            raise LutsmithError(f"table_size={self.table_size!r} is too small for one neuron in each layer")
        return sizes(width)

    def _train(self, rows: Tensor, targets: Tensor, progress: Progress) -> None:
        batches = max(1, len(rows) // self.batch_size)
        optimiser = self._optimiser()
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.epochs_ * batches)
        bounded = [layer for layer in self.network_.modules() if isinstance(layer, BinaryLinear | ShiftPS)]
        progress.stage("training", self.epochs_ * batches)
        for _ in range(self.epochs_):
            for batch in torch.randperm(len(rows)).tensor_split(batches):
                inputs = self._prepared(_shifted(rows[batch].float(), self.shift))
                loss = self._loss(self.network_(inputs), targets[batch])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                for layer in bounded:
                    layer.clamp_()
                progress.advance(1, loss.item())
        self.network_.eval()

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        rows = torch.tensor(validate_data(self, X, allow_nd=True, reset=False))
        with torch.no_grad():
            outputs = [self.network_(self._prepared(some.float())) for some in rows.split(_PREDICTION_ROWS)]
        return self.classes_[torch.cat(outputs).argmax(dim=1).numpy()]


@dataclass(eq=False, repr=False, kw_only=True)
class BinaryNetClassifier(_Perceptron):
    """FINN's perceptron: weights and hidden activations of one bit, batch normalisation, squared hinge loss.

    SFC is `layers=3, width=256` and LFC is `layers=3, width=1024`, both with `binary_input=True`, which cuts
    8-bit pixels at 128. Otherwise the first layer reads standardised values, as FINN's convolutional network
    does. `table_size` sets the width, and `table_bytes_` is the size of the weights.
    """

    weight_bits = 1

    binary_input: bool = False

    def _prepared(self, rows: Tensor) -> Tensor:
        return (rows.flatten(1) >= 128) * 2.0 - 1 if self.binary_input else super()._prepared(rows)

    def _network(self, sizes: list[int]) -> nn.Module:
        stack: list[nn.Module] = [nn.Dropout(self.dropout * self.binary_input)]
        for before, after in itertools.pairwise(sizes[:-1]):
            stack += [BinaryLinear(before, after), nn.BatchNorm1d(after), Sign(), nn.Dropout(self.dropout)]
        return nn.Sequential(*stack, BinaryLinear(*sizes[-2:]), ScalarNorm())

    def _optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network_.parameters(), self.learning_rate or 0.02, fused=True)

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        signs = nn.functional.one_hot(targets, outputs.shape[1]) * 2 - 1
        return (1 - signs * outputs).relu().square().mean()


@dataclass(eq=False, repr=False, kw_only=True)
class DeepShiftClassifier(_Perceptron):
    """DeepShift's perceptron: 5-bit weights that are signed powers of two, ReLU, and 16.16 fixed-point values.

    `variant="q"` rounds real weights, and "ps" learns shifts and signs. The published MNIST network is
    `layers=2, width=512`. `table_size` sets the width, and `table_bytes_` is the size of the weights.
    """

    weight_bits = SHIFT_BITS

    variant: Literal["q", "ps"] = "q"

    def _network(self, sizes: list[int]) -> nn.Module:
        linear = ShiftQ if self.variant == "q" else ShiftPS
        stack: list[nn.Module] = []
        for before, after in itertools.pairwise(sizes[:-1]):
            stack += [linear(before, after), nn.ReLU(), nn.Dropout(self.dropout)]
        return nn.Sequential(*stack, linear(sizes[-2], sizes[-1]))

    def _optimiser(self) -> torch.optim.Optimizer:
        if self.variant == "ps":
            return torch.optim.RAdam(self.network_.parameters(), self.learning_rate or 0.01)
        return torch.optim.Adam(self.network_.parameters(), self.learning_rate or 0.002, fused=True)

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, targets)


def _weight_count(sizes: list[int]) -> int:
    return sum(before * after for before, after in itertools.pairwise(sizes))


def _shifted(images: Tensor, shift: int) -> Tensor:
    """Each image moved by its own whole number of pixels. What comes in from outside is zero."""
    if not shift:
        return images
    count, height, width = images.shape[:3]
    padded = nn.functional.pad(images, (0, 0) * (images.ndim - 3) + (shift,) * 4)
    down, right = torch.randint(2 * shift + 1, (2, count, 1, 1))
    return padded[torch.arange(count)[:, None, None], down + torch.arange(height)[:, None], right + torch.arange(width)]
