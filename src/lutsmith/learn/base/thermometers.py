"""The papers' encodings: a fixed number of thresholds on every column."""

from typing import Literal

import numpy as np
from scipy.special import ndtri

from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array, Bits, Inputs, Kind

Thermometer = Literal["distributive", "gaussian", "linear", "ripple"]

_COMMONEST = 256  # categories of a column that get a bit, however rare
_LEARNABLE_ROWS = 3  # that any other category needs for one


def thermometer_bits(examples: Examples, levels: int, kind: Thermometer) -> Bits:
    """`levels` bits for each numeric column, in column order, then the bits for categories and missing values.

    Equal thresholds are kept, as in the papers, so that the number of bits depends only on the columns.
    """
    inputs, sample = examples.inputs, examples.sample_codes()
    numeric = np.flatnonzero(inputs.kinds != Kind.CATEGORY)
    thresholds = np.clip(
        _thresholds(inputs, numeric, sample, levels, kind),
        inputs.low[numeric, None],
        inputs.high[numeric, None] + 1.0,
    )
    # Where none of a column's thresholds falls among its values, as in one of mostly ones, the first is moved there.
    least, most = sample.min(axis=0)[numeric, None], np.minimum(sample.max(axis=0), inputs.high)[numeric, None]
    is_blind = (least < most) & ~((least < thresholds) & (thresholds <= most)).any(axis=1, keepdims=True)
    thresholds[:, :1] = np.where(is_blind, np.clip(thresholds[:, :1], least + 1.0, most), thresholds[:, :1])
    graded = Bits.on_columns(np.repeat(numeric, levels), thresholds.astype(np.int64))
    return Bits.join(graded, equality_bits(inputs, sample))


def equality_bits(inputs: Inputs, sample: Array) -> Bits:
    """A bit for each column that can be missing, and for each category that there are rows to learn from."""
    tests = [(column, inputs.blank[column]) for column in np.flatnonzero(inputs.optional).tolist()]
    for column, names in inputs.categories.items():
        counts = np.bincount(sample[:, column], minlength=len(names) + 1)[: max(1, len(names))]
        kept = max(_COMMONEST, np.count_nonzero(counts >= _LEARNABLE_ROWS))
        tests += [(column, code) for code in np.sort(np.argsort(-counts, kind="stable")[:kept])]
    columns, codes = np.array(tests, np.int64).reshape(-1, 2).T
    return Bits.on_columns(columns, codes, equals=True)


def sorted_columns(inputs: Inputs, columns: Array, sample: Array) -> tuple[Array, Array]:
    """Each column's codes in rising order with missing values last, and how many are not missing (at least 1)."""
    ordered = np.sort(sample.T[columns], axis=1, kind="stable" if sample.dtype == np.uint8 else None)
    return ordered, np.maximum(1, (ordered <= inputs.high[columns, None]).sum(axis=1))


def _thresholds(inputs: Inputs, numeric: Array, sample: Array, levels: int, kind: Thermometer) -> Array:
    steps = np.arange(1, levels + 1)
    if kind == "ripple":
        # COIN's reverse ripple thermometer: powers of two, evenly spread over the column's binary digits.
        digits = np.ceil(np.log2(inputs.high[numeric] + 2.0) - 0.5)
        return np.ceil(2 ** (digits[:, None] * steps / levels - 1))
    ordered, counts = sorted_columns(inputs, numeric, sample)
    shares = steps / (levels + 1)
    if kind == "distributive":
        return np.take_along_axis(ordered, (counts[:, None] * shares).astype(np.intp), axis=1) + 1.0
    # Without the outermost thousandth, one glitch cannot stretch the thresholds.
    ends = np.take_along_axis(ordered, np.column_stack([counts // 1000, counts - 1 - counts // 1000]), axis=1)
    least, most = ends[:, :1].astype(np.float64), ends[:, 1:].astype(np.float64)
    if kind == "linear":
        return np.maximum(np.ceil(least + shares * (most - least)), least + 1)
    values, present = np.clip(ordered, least, most), np.arange(ordered.shape[1]) < counts[:, None]
    mean, spread = (
        values.mean(axis=1, where=present, keepdims=True),
        values.std(axis=1, where=present, keepdims=True),
    )
    # Skewed columns get bits that are always set. BTHOWeN's and ULEEN's published tuple sizes allow for those.
    return np.ceil(mean + spread * ndtri(shares))
