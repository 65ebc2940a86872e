"""The real-valued parameters of a spectral model, and Adam's steps on them."""

import math

import numpy as np

from lutsmith.jit.threads import ForEach
from lutsmith.learn.augment.spectra import LANES, Batch
from lutsmith.learn.spectral.budget import THREE_PIN_SHARE
from lutsmith.learn.spectral.kernels import Parameters, Sums, add_gradients
from lutsmith.model import UNWIRED, Array, Projections, SlidingTables
from lutsmith.model.stages.projections import WEIGHT_RANGE
from lutsmith.model.stages.sliding_tables import LOG_BITS, PINS
from lutsmith.runtime.lowerings import counting

PIECES = 4  # of a batch, whatever the number of threads
_WHITENING, _NOISE = 0.2, 2.0  # a power of the variances, of which 0.5 is full whitening, and their floor
_RATES = {"directions": 0.012, "thresholds": 0.04, "votes": 1.2, "bias": 0.01}  # the votes share theirs
_BETA1, _BETA2, _RECENT = 0.9, 0.99, 0.05
_SMOOTHING = 0.05
_FURTHEST, _HIGH_SHARE, _HIGHEST_THRESHOLD = 10, 0.7, 1.5
_SCALES = (1.0, 1.15, 1.3, 1.5)  # at 1 no weight saturates


def drawn_tables(bits: int, count: int, frames: int, taps: int, rng: np.random.Generator) -> SlidingTables:
    """With no votes. Each looks for at least one bit that is set, so that it says little in silence."""
    is_wired = np.arange(PINS) < 2 + (rng.random((count, 1)) < THREE_PIN_SHARE)
    furthest = min(_FURTHEST, (frames - taps) // 3) * rng.random((count, 1))
    delays = (rng.random((count, PINS)) * (furthest + 1)).astype(int)
    delays = (delays - np.where(is_wired, delays, frames).min(axis=1, keepdims=True)) * is_wired
    patterns = ((rng.random((count, PINS)) < _HIGH_SHARE) | (np.arange(PINS) == 0)) & is_wired
    spans = np.column_stack([delays.max(axis=1) + taps - 1, np.full(count, frames)])
    wires = np.where(is_wired, rng.integers(bits, size=(count, PINS)), UNWIRED)
    return SlidingTables(wires, delays, patterns, spans, np.zeros((count, 1), int), np.zeros(count, int))


class Descent:
    """A projection is a direction among partly whitened frames, scaled so that its sum has variance 1."""

    def __init__(
        self, survey: Array, taps: int, bits: int, tables: int, classes: int, rng: np.random.Generator
    ) -> None:
        """`survey` is a spectrum's values, `[rows, frames, width]`."""
        self._frames, self._taps = survey.shape[1], taps
        recent = np.concatenate([survey[:, at : self._frames - taps + 1 + at] for at in range(taps)], axis=2)
        recent = recent.reshape(-1, recent.shape[2]).astype(np.float64)
        shares = (recent.max(axis=1) / max(1, recent.max())) ** 2 + 0.05  # loud frames say most
        self._centre = np.average(recent, axis=0, weights=shares).astype(np.float32)
        self._covariance = np.cov(recent.T, aweights=shares, bias=True) + np.eye(recent.shape[1]) / 12
        variances, axes = np.linalg.eigh(self._covariance)
        self._whitening = (axes * (variances + _NOISE) ** -_WHITENING).T.astype(np.float32)
        self._spreads = (variances * (variances + _NOISE) ** (-2 * _WHITENING)).astype(np.float32)
        start = rng.normal(size=(bits, len(variances))) * (variances / variances[-8:].min()).clip(max=1) ** 0.3
        self._values = {
            "directions": (start / np.linalg.norm(start, axis=1, keepdims=True)).astype(np.float32),
            "thresholds": rng.uniform(0, _HIGHEST_THRESHOLD, bits).astype(np.float32),
            "votes": np.zeros((tables, classes), np.float32),
            "bias": np.zeros(classes, np.float32),
        }
        self._moments = {name: np.zeros((2, *value.shape), np.float32) for name, value in self._values.items()}
        self._means, self._variances = np.zeros((2, tables), np.float32)
        self._steps = 0
        self._frozen: Projections | None = None
        self._wire(drawn_tables(bits, tables, self._frames, taps, rng))

    def _wire(self, tables: SlidingTables) -> None:
        positions, is_wired = self._frames - self._taps + 1, tables.is_wired
        places = (np.maximum(tables.wires, 0) * positions - tables.delays.astype(np.int64)) * LANES
        signs = np.hstack([np.where(tables.patterns, 1, -1) * is_wired, ~tables.patterns]).astype(np.float32)
        self.tables, self._wiring = tables, (places, signs, tables.spans[:, 0] - np.int64(self._taps - 1))

    @property
    def votes(self) -> Array:
        """Logits for each octave of a table's count."""
        return self._values["votes"]

    @property
    def bias(self) -> Array:
        return self._values["bias"] - self._means @ self.votes

    def log_counts(self, rows: Array) -> Array:
        """`[tables, rows]`, in octaves, with the projections rounded."""
        values, count = rows.reshape(len(rows), -1), counting(self.projections())
        logs = count(values, np.arange(len(rows)), self.tables.packed_pins(), self.tables.spans)
        return logs[:, : len(rows)] / np.float32(2**LOG_BITS)

    def _projected(self) -> tuple[Array, Array, Array]:
        """Weights, constants, and the spread by which each direction was divided."""
        directions = self._values["directions"]
        spreads = np.sqrt(directions**2 @ self._spreads)[:, None]
        weights = directions / spreads @ self._whitening
        return weights, weights @ self._centre + self._values["thresholds"], spreads

    def step(self, batch: Batch, rate: float, steepness: float, for_each: ForEach) -> float:
        """Gives the batch's mean loss."""
        weights, constants, spreads = self._projected()
        if (rounded := self._frozen) is not None:
            weights, constants, steepness = rounded.weights.astype(np.float32), rounded.constants - np.float32(0.5), 1
        given = Parameters(
            weights, constants.astype(np.float32), *self._wiring, self._means, self.votes, self._values["bias"]
        )
        rows = len(batch) // PIECES
        shapes = (rows // LANES, *weights.shape), (len(weights), LANES), self.votes.shape, self.votes.shape[1:]
        sums = Sums(*(np.zeros((PIECES, *shape), np.float32) for shape in (*shapes, (1,), (2, len(self.votes), LANES))))

        def work(piece: int) -> None:
            some, own = slice(piece * rows, (piece + 1) * rows), Sums(*(part[piece] for part in sums))
            add_gradients(
                batch.values(some), batch.targets[some], given, float(steepness), _SMOOTHING, not rounded, own
            )

        for_each(work, PIECES)
        shift, squares = sums.moments.sum(axis=0) @ np.full(LANES, 1 / len(batch), np.float32)
        gradients = {"votes": sums.votes.sum(axis=0), "bias": sums.bias.sum(axis=0)}
        if not rounded:
            directions, to_constants = self._values["directions"], sums.constants.sum(axis=(0, 2))
            to_unit = (sums.weights.sum(axis=(0, 1)) + np.outer(to_constants, self._centre)) @ self._whitening.T
            along = (to_unit * directions).sum(axis=1, keepdims=True) / spreads**2
            gradients |= {"directions": (to_unit - along * directions * self._spreads) / spreads}
            gradients |= {"thresholds": to_constants}
        # The first batch only finds the means, about which later ones are centred.
        if self._steps:
            self._update(gradients, rate)
        share = max(_RECENT, 1 / (self._steps + 1))
        self._means += share * shift
        self._values["bias"] += share * shift @ self.votes
        self._variances += share * (squares - shift**2 - self._variances)
        self._steps += 1
        return float(sums.loss.sum()) / len(batch)

    def _update(self, gradients: dict[str, Array], rate: float) -> None:
        for name, gradient in gradients.items():
            mean, square = self._moments[name]
            mean += (1 - _BETA1) * (gradient - mean)
            square += (1 - _BETA2) * (gradient * gradient + 1e-20 - square)
            size = rate * _RATES[name] * math.sqrt(1 - _BETA2**self._steps) / (len(mean) if name == "votes" else 1)
            self._values[name] -= size * mean / (np.sqrt(square) + 1e-8)
        self._values["directions"] /= np.linalg.norm(self._values["directions"], axis=1, keepdims=True)

    def keep_strongest(self, count: int) -> None:
        """The tables that move the scores most, in that order."""
        chosen = np.argsort(-self.votes.var(axis=1) * self._variances, kind="stable")[:count]
        self._values["votes"], self._moments["votes"] = self.votes[chosen], self._moments["votes"][:, chosen]
        self._means, self._variances = self._means[chosen], self._variances[chosen]
        self._wire(self.tables.take(chosen))

    def freeze(self) -> None:
        """From here on the bits are exactly the model's, and only the votes learn."""
        self._frozen = self.projections()

    def projections(self) -> Projections:
        if self._frozen:
            return self._frozen
        weights, constants, _ = self._projected()
        upper = np.linalg.cholesky(self._covariance).T
        scales = np.reshape(_SCALES, (-1, 1, 1)) * WEIGHT_RANGE[1] / np.abs(weights).max(axis=1, keepdims=True)
        errors = weights * scales
        whole = np.zeros(errors.shape)
        # Babai's nearest plane method: each weight makes up for the errors of those before it.
        for at in reversed(range(len(upper))):
            whole[..., at] = np.rint(errors[..., at:] @ upper[at, at:] / upper[at, at]).clip(*WEIGHT_RANGE)
            errors[..., at] -= whole[..., at]
        best = np.linalg.norm(errors / scales @ upper.T, axis=2).argmin(axis=0), np.arange(len(weights))
        constants = np.ceil(constants * scales[best][:, 0] - errors[best] @ self._centre)
        return Projections(self._frames, self._taps, whole[best].astype(int), constants.astype(int))
