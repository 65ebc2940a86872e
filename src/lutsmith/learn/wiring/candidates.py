"""The bits that a table may be wired to. Many are offered, and a model keeps only those it wires."""

import numpy as np

from lutsmith.learn.examples import Examples
from lutsmith.learn.thermometers import equality_bits
from lutsmith.model.arrays import Array
from lutsmith.model.bits import Bits
from lutsmith.model.inputs import Inputs, Kind

_TABLE_BITS = 2048  # thresholds on all the columns of a table, unless that leaves a column too few
_LEVELS = (6, 255)
_CATEGORY_BITS = 256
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
    tests = equality_bits(inputs, sample, _CATEGORY_BITS)
    never = Bits.on_columns([0], inputs.highest[:1] + 1)  # so that even constant data has a candidate
    if examples.image_shape is not None:
        return Bits.join(_image_bits(inputs, sample, examples.image_shape, sums, rng), tests, never)
    numeric = np.flatnonzero(inputs.kinds != Kind.CATEGORY)
    levels = int(np.clip(_TABLE_BITS // max(1, len(numeric)), *_LEVELS))
    # Half of the sample has equally many rows of each class, so that rare classes get thresholds too.
    sizes = np.bincount(examples.targets)
    even = rng.choice(examples.rows, len(sample), p=1 / (sizes[examples.targets] * np.count_nonzero(sizes)))
    columns = np.concatenate([sample, examples.codes[np.sort(even)]]).T[numeric]
    found = [cut_points(values[values <= inputs.high[at]], levels) for at, values in zip(numeric, columns, strict=True)]
    parts = [_with_thresholds(numeric[:, None], np.ones((len(numeric), 1), int), found), tests, never]
    if sums and 2 <= len(numeric) <= _PAIRED_COLUMNS:
        parts.append(_pair_bits(sample, numeric[~inputs.optional[numeric]]))
    return Bits.join(*parts)


def cut_points(values: Array, levels: int) -> Array:
    """Up to `levels` thresholds that split `values`, each as round in binary as its place allows.

    Round thresholds need fewer gates, and one in the middle of a gap is safest for values not yet seen.
    """
    distinct, counts = np.unique(values, return_counts=True)
    distinct = distinct.astype(np.int64)
    if len(distinct) < 2:
        return np.empty(0, np.int64)
    # No value counts for more than one level, or a column that is mostly zero would get few thresholds.
    shares = np.cumsum(np.minimum(counts, max(1, len(values) // levels)))[:-1]
    marks = (np.arange(levels) + 0.5) / levels * shares[-1]
    reach = shares[-1] / levels / 2
    if len(distinct) <= levels + 1:
        first = last = np.arange(len(distinct) - 1)
    else:
        first, last = np.searchsorted(shares, marks - reach), np.searchsorted(shares[:-1], marks + reach)
    below, above = distinct[first], distinct[last + 1]
    return np.unique(_roundest(below + (distinct[first + 1] - below) // 4, above - (above - distinct[last]) // 4))


def _roundest(below: Array, above: Array) -> Array:
    """The integer in `below + 1 .. above` with the most trailing zeros."""
    zeros = np.frexp((below ^ above).astype(np.float64))[1].astype(np.int64) - 1
    return np.where((below < 0) & (above >= 0), 0, above >> zeros << zeros)


def _with_thresholds(columns: Array, signs: Array, thresholds: list[Array]) -> Bits:
    counts = [len(some) for some in thresholds]
    constants = np.concatenate([np.empty(0, np.int64), *thresholds])
    return Bits(columns.repeat(counts, axis=0), signs.repeat(counts, axis=0), np.zeros(len(constants), bool), constants)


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
    levels = max(_PAIR_LEVELS, min(48, _TABLE_BITS // 4 // max(1, len(best))))
    found = [
        cut_points(sample[:, pair].astype(np.int64) @ sign, levels) for pair, sign in zip(columns, signs, strict=True)
    ]
    return _with_thresholds(columns, signs, found)


def _image_bits(
    inputs: Inputs, sample: Array, shape: tuple[int, int, int], sums: bool, rng: np.random.Generator
) -> Bits:
    """Bits on pixels, and on differences between neighbours and between colours, with thresholds shared by each kind."""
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
        thresholds = cut_points(values.ravel(), _PIXEL_LEVELS) if len(signs) == 1 else _contrasts(values)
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
