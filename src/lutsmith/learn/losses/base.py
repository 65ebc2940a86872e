"""What block coordinate descent needs of a loss.

A `Loss` turns a batch's scores into a *state*, a named tuple of arrays. Kernels read and update that state only through
the generic functions below, for which each loss registers helpers. `voted` lists the outputs that a table votes for,
and `outputs` is what the table says, one bit a row.
"""

from typing import Any, NamedTuple, Protocol

from lutsmith.jit.compile import DeviceArray, generic
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array

UNIT = 2.0**29  # weighted loss deltas are summed as integers; their absolute sum is at most 2


class Predictions(NamedTuple):
    values: DeviceArray  # float32[outputs, rows], in whatever form the loss keeps them
    losses: Array
    errors: Array  # from 0 to 1: how much there is to learn from each row


class Loss(Protocol):
    """The raw predictions are `scale * (scores + bias)`. A `margin` makes the targets harder to reach."""

    def initial_bias(self, examples: Examples) -> Array:
        """The best constant raw prediction."""

    def predict(self, scores: Array, bias: Array, targets: Array, scale: float, margin: float) -> Predictions:
        """From float32 `scores[outputs, rows]`, which it may overwrite."""

    def predict_on_cuda(
        self, scores: DeviceArray, bias: Array, targets: Array, scale: float, margin: float
    ) -> Predictions:
        """The same, for scores on the GPU."""

    def state(self, values: Array, targets: Array, weights: Array, bias: Array, scale: float) -> Any:
        """For a batch with these predictions, whose rows of `values` are padded. It may correct `bias` in place."""

    def validate(self, raw: Array, targets: Array, weights: Array) -> tuple[Array, Array, float]:
        """Each held-out row's loss and mistake, and the factor on `raw[rows, outputs]` that calibrates them."""


@generic
def find_deltas(loss: Any, weights: Array, outputs: Array, voted: Array, start: int, stop: int, deltas: Array) -> Any:
    """Each row's loss if the table says 1, less its loss if it says 0, weighted and in `UNIT`s.

    Returns their absolute sum, not in `UNIT`s.
    """


@generic
def switch_output(loss: Any, row: int, voted: Array, was_high: bool) -> None:
    """The table now says the opposite for one row."""


@generic
def find_derivatives(
    loss: Any, weights: Array, outputs: Array, start: int, stop: int, scratch: Array, derivatives: Array
) -> None:
    """The sums that `choose_votes` takes, over some rows. `scratch` is float32 `[2, at least so many rows]`."""


@generic
def apply_votes(loss: Any, outputs: Array, changes: Array, start: int, stop: int) -> None:
    """Each output's score gains `changes[0]` where the table says 1, and `changes[1]` everywhere."""


@generic
def refresh(loss: Any, start: int, stop: int) -> None:
    """Called every few tables, so that running values neither overflow nor drift."""


# A GPU's thread takes one row at a time. `votes` is a table's vote for each output.


@generic
def row_delta(loss: Any, row: int, votes: DeviceArray, is_high: bool) -> Any:
    """See `find_deltas`. It is neither weighted nor in `UNIT`s."""


@generic
def row_derivatives(loss: Any, row: int, output: int, weight: float) -> Any:
    """The weighted gradient and Hessian of the loss, by one raw prediction."""


@generic
def move_row(loss: Any, row: int, output: int, change: float) -> None:
    """One score changes. `refresh_row` follows before the row is read again."""


@generic
def refresh_row(loss: Any, row: int) -> None:
    """See `refresh`."""
