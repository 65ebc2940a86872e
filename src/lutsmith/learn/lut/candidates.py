"""The bits that a table may be wired to. Many are offered, and a model keeps only those it wires."""

import numpy as np

from lutsmith.learn.base.column_kernels import cut_columns
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.thermometers import equality_bits
from lutsmith.model import Array, Bits, Inputs, Kind

_TABULAR_BITS = 2048  # thresholds on all the columns of tabular data, unless that leaves a column too few
_LEVELS = (6, 255)
_PAIRED_COLUMNS = 2000  # past this, finding correlated pairs costs more than it gives
_PAIRS = 128
_PAIR_LEVELS = 12
_PIXEL_LEVELS = 7
_CONTRAST_SHARES = (0.25, 0.65)
_NEIGHBOURS = ((0, 1), (1, 0), (0, 2), (2, 0))
_MOST_IMAGE_BITS = 1 << 19
_IMAGE_SAMPLE = 256


def candidate_bits(examples: Examples, sums: bool, rng: np.random.Generator) -> Bits:
    """Thresholds on columns, tests for categories and missing values and, if `sums`, thresholds on differences."""
    inputs = examples.inputs
    sample = examples.sample_codes()
    tests = equality_bits(inputs, sample)
    never = Bits.on_columns([0], inputs.highest[:1] + 1)  # so that even constant data has a candidate
    if examples.inputs.picture is not None and _shares_levels(inputs, sample, examples.inputs.picture[2]):
        return Bits.join(_image_bits(inputs, sample, examples.inputs.picture, sums, rng), tests, never)
    numeric = np.flatnonzero(inputs.kinds != Kind.CATEGORY)
    levels = int(np.clip(_TABULAR_BITS // max(1, len(numeric)), *_LEVELS))
    # Half of the sample has equally many rows of each class, so that rare classes get thresholds too.
    sizes = np.bincount(examples.targets)
    even = rng.choice(examples.rows, len(sample), p=1 / (sizes[examples.targets] * np.count_nonzero(sizes)))
    values = np.concatenate([sample, examples.codes[np.sort(even)]])[:, numeric]
    columns, thresholds = _thresholds(values, levels, inputs.high[numeric])
    parts = [Bits.on_columns(numeric[columns], thresholds), tests, never]
    if sums and 2 <= len(numeric) <= _PAIRED_COLUMNS:
        parts.append(_pair_bits(sample, numeric[~inputs.optional[numeric] & (inputs.precisions[numeric] == 0)]))
    return Bits.join(*parts)


def _shares_levels(inputs: Inputs, sample: Array, channels: int) -> bool:
    """Whether one set of thresholds serves every pixel. It does not if the lines are channels of unlike scales."""
    if inputs.are_bytes:
        return True
    values = sample[:: -(-len(sample) // _IMAGE_SAMPLE)].reshape(-1, len(inputs) // channels, channels)
    low, high = np.quantile(values, [0.02, 0.98], axis=0)
    widths = (high - low) / np.maximum(1, np.quantile(high, 0.95, axis=0) - np.quantile(low, 0.05, axis=0))
    return bool(not widths.any() or np.mean(widths[widths > 0] < 1 / _PIXEL_LEVELS) < 0.5)


def _thresholds(values: Array, levels: int, highs: Array | None = None) -> tuple[Array, Array]:
    """Up to `levels` thresholds for each column of `values`, as the column of each and the threshold itself."""
    ordered = np.sort(np.ascontiguousarray(values.T, np.int64))
    cuts, found = np.empty((len(ordered), levels), np.int64), np.empty(len(ordered), np.int64)
    cut_columns(ordered, ordered[:, -1].copy() if highs is None else highs.astype(np.int64), cuts, found)
    columns, places = np.nonzero(np.arange(levels) < found[:, None])
    return columns, cuts[columns, places]


def _pair_bits(sample: Array, numeric: Array) -> Bits:
    """Differences (or sums) of the columns that move together, where these show what neither column does alone."""
    values = sample[:, numeric].astype(np.float64)
    covariance = np.atleast_2d(np.cov(values, rowvar=False, bias=True)) if len(numeric) else np.empty((0, 0))
    first, second = np.triu_indices(len(numeric), 1)
    variances = covariance[first, first] + covariance[second, second]
    cancelled = 2 * np.abs(covariance[first, second]) / np.maximum(variances, 1e-9)
    best = np.argsort(-cancelled, kind="stable")[:_PAIRS]
    best = best[cancelled[best] > 0]
    columns = numeric[np.column_stack([first[best], second[best]])]
    signs = np.column_stack([np.ones(len(best), int), np.where(covariance[first, second][best] > 0, -1, 1)])
    levels = max(_PAIR_LEVELS, min(48, _TABULAR_BITS // 4 // max(1, len(best))))
    pairs, thresholds = _thresholds((sample[:, columns] * signs).sum(axis=2), levels)
    return Bits(columns[pairs], signs[pairs], np.zeros(len(pairs), bool), thresholds)


def _image_bits(
    inputs: Inputs, sample: Array, shape: tuple[int, int, int], sums: bool, rng: np.random.Generator
) -> Bits:
    """Bits on pixels and on differences between neighbours and between colours. Each kind shares its thresholds."""
    height, width, channels = shape
    pixels = np.arange(len(inputs)).reshape(shape)
    kinds = [pixels[..., channel].reshape(-1, 1) for channel in range(channels)]
    if sums and not inputs.optional.any():
        pairs = [
            (pixels[: height - down, : width - right], pixels[down:, right:])
            for down, right in _NEIGHBOURS
            if down < height and right < width
        ]
        pairs += [
            (pixels[..., channel - 1], pixels[..., channel])
            for channel in range(channels > 2, channels)
            if channels > 1
        ]
        kinds += [np.column_stack([one.ravel(), other.ravel()]) for one, other in pairs]
    sample = sample[:: -(-len(sample) // min(_IMAGE_SAMPLE, max(16, (1 << 22) // len(inputs))))].astype(np.int64)
    parts = []
    for columns in kinds:
        signs = np.array([1, -1][: columns.shape[1]])
        values = sample[:, columns] @ signs
        thresholds = _thresholds(values.reshape(-1, 1), _PIXEL_LEVELS)[1] if len(signs) == 1 else _contrasts(values)
        # Places where a threshold splits none of the sample, such as blank corners, are not offered.
        places, levels = np.nonzero(
            (values.min(axis=0)[:, None] < thresholds) & (values.max(axis=0)[:, None] >= thresholds)
        )
        parts.append(
            Bits(columns[places], np.tile(signs, (len(places), 1)), np.zeros(len(places), bool), thresholds[levels])
        )
    bits = Bits.join(*parts)
    return bits.take(np.sort(rng.permutation(len(bits))[:_MOST_IMAGE_BITS]))


def _contrasts(differences: Array) -> Array:
    """Thresholds for a faint and a strong edge, in either direction."""
    sizes = np.abs(differences[differences != 0])
    steps = np.unique(np.quantile(sizes, _CONTRAST_SHARES, method="lower")) if len(sizes) else sizes
    return np.concatenate([1 - steps[::-1], steps])
