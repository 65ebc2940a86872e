"""Fresh variations of the training rows: warps for images, and jitter for tabular data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lutsmith.jit.compile import DeviceArray, read_only
from lutsmith.learn.augment.jitter import Jitter, jitter_rows
from lutsmith.learn.augment.warps import warp_images
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array, Kind
from lutsmith.runtime.kernels.planes import BLOCK

_MESH = 5  # points along each side of the grid that describes a warp
_NEIGHBOURS = 8
_NEIGHBOUR_WORK = 1 << 31  # multiplications spent on finding neighbours
_NOISE = 1 << 16


@dataclass(frozen=True)
class Augmentation:
    """How much rows are varied. A strength of 1 is about as much as handwriting varies, or near neighbours do."""

    shift: float = 0.0
    slide: float = 0.0  # a shift along the first axis alone, which is time in a spectrogram
    warp: float = 0.0
    flip: bool = False
    jitter: float = 0.0
    blend: float = 0.0

    def __bool__(self) -> bool:
        return any(vars(self).values())


class Augmenter:
    """Varies the rows of one set of examples, and never looks at any others."""

    def __init__(self, examples: Examples) -> None:
        self.examples, self._codes = examples, examples.codes

    def on(self, examples: Examples) -> Self:
        """One for some of these examples, without a second copy of their codes on the device."""
        other = object.__new__(type(self))
        other.examples, other._codes = examples, self._codes
        return other

    def vary(self, chosen: Array, how: Augmentation, rng: np.random.Generator) -> tuple[DeviceArray, Array]:
        """Codes, and the rows of them that stand for the examples `chosen`, which fill whole blocks."""
        inputs, rows = self.examples.inputs, self.examples.rows[chosen]
        if not how:
            return self._codes, rows
        if (shape := self.examples.inputs.picture) is not None:
            # Interpolation blurs, which real images are not, and it would mix missing pixels into their neighbours.
            sharpness = 1.5 if how.warp and not inputs.optional.any() else 1e6
            meshes = _meshes(len(rows) // BLOCK, shape, how, rng)
            return self._warped(rows, shape, meshes, sharpness), np.arange(len(rows))
        others = self._neighbours[chosen[:, None], rng.integers(_NEIGHBOURS, size=(len(rows), 2))]
        ranges = np.array([inputs.low, np.where(inputs.kinds == Kind.CATEGORY, -1, inputs.high)], np.float64)
        jitter = Jitter(others, ranges, self._noise, rng.integers(_NOISE, size=len(rows)), how.jitter, how.blend)
        return self._jittered(rows, jitter), np.arange(len(rows))

    def _warped(self, rows: Array, *settings: Any) -> DeviceArray:
        return self._varied(warp_images, rows, *settings)

    def _jittered(self, rows: Array, how: Jitter) -> DeviceArray:
        return self._varied(jitter_rows, rows, how)

    def _varied(self, kernel: Any, rows: Array, *settings: Any) -> DeviceArray:
        varied = np.empty((len(rows), self._codes.shape[1]), self._codes.dtype)
        kernel(self._codes, rows, *settings, varied)
        return read_only(varied)

    @cached_property
    def _noise(self) -> Array:
        return np.random.default_rng(0).standard_normal(_NOISE + len(self.examples.inputs) + 2, np.float32)

    @cached_property
    def _neighbours(self) -> Array:
        """For each example, the rows of near examples of its class."""
        examples = self.examples
        sample = examples.sample_codes().astype(np.float32)
        low, high = np.quantile(sample, [0.01, 0.99], axis=0)
        spread = np.clip(sample, low, high).std(axis=0)
        scale = np.where(examples.inputs.kinds == Kind.CATEGORY, 0, 1 / np.where(spread > 0, spread, np.inf))

        def points(rows: Array) -> Array:
            return ((np.clip(examples.codes[rows], low, high) - low) * scale).astype(np.float32)

        neighbours = np.empty((len(examples), _NEIGHBOURS), np.intp)
        most = int(np.clip(_NEIGHBOUR_WORK // (len(examples) * max(64, len(scale))), 4 * _NEIGHBOURS, 4096))
        for label in np.unique(examples.targets):
            members = np.flatnonzero(examples.targets == label)
            offered = examples.rows[members[:most]]
            among = points(offered)
            count = min(_NEIGHBOURS, max(1, len(offered) - 1))
            for some in np.array_split(members, -(-len(members) * max(len(offered), len(scale)) // (1 << 22))):
                distances = (among**2).sum(axis=1) - 2 * points(examples.rows[some]) @ among.T
                distances[examples.rows[some, None] == offered] = np.inf
                nearest = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
                neighbours[some] = offered[nearest[:, np.arange(_NEIGHBOURS) % count]]
        return neighbours


def _meshes(count: int, shape: tuple[int, int, int], how: Augmentation, rng: np.random.Generator) -> Array:
    """Random affine maps with a gentle elastic part, as the places that a grid over the output reads from."""
    sides = np.array(shape[:2])
    grid = np.stack(np.meshgrid(*np.linspace(-0.5, 0.5, _MESH)[None] * (sides[:, None] - 1), indexing="ij"), axis=-1)
    linear = np.eye(2) + rng.normal(0, 0.08 * how.warp, (count, 2, 2)) * sides[:, None] / sides
    if how.flip:
        linear[:, :, 1] *= rng.choice([-1, 1], (count, 1))
    moves = rng.normal(0, (how.shift + np.array([how.slide, 0])) * np.maximum(0.03 * sides, 0.5), (count, 1, 1, 2))
    ripples = rng.normal(0, how.warp * 0.018 * sides, (count, _MESH, _MESH, 2))
    return np.einsum("nij,abj->nabi", linear, grid) + moves + ripples + (sides - 1) / 2
