"""The conversion that training chooses keeps what a column has to say."""

import numpy as np
import pandas as pd
import pytest

from lutsmith import LUTClassifier, WisardClassifier
from lutsmith.learn.base.columns import fit_inputs
from lutsmith.runtime.convert import from_codes, to_codes

RNG = np.random.default_rng(0)


def codes_of(values, new=None):
    inputs = fit_inputs(np.asarray(values)[:, None])
    return inputs, to_codes(inputs, np.asarray(values if new is None else new)[:, None])[:, 0]


@pytest.mark.parametrize("signs", [[1], [-1], [1, -1]])
def test_thirteen_decades_keep_their_order_and_two_digits(signs):
    values = np.sort(10 ** RNG.uniform(-10, 3, 600) * RNG.choice(signs, 600))
    inputs, codes = codes_of(values)
    assert (np.diff(codes) >= 0).all()
    assert from_codes(inputs, codes[:, None])[:, 0] == pytest.approx(values, rel=0.02, abs=1e-11)


@pytest.mark.parametrize("spread", [0, 0.05])
def test_rare_large_values_are_told_apart_and_so_are_the_common_ones(spread):
    rare = np.repeat([100, 1000], 20) * RNG.normal(1, spread, 40)
    _, codes = codes_of(np.append(RNG.uniform(0.1, 1, 5000), rare), new=[0.5, 0.502, 1, 90, 110, 900])
    assert (np.diff(codes) > 0).all()


@pytest.mark.parametrize("glitches", [[1e30], [-1e30, 1e9], [65_535] * 15])
def test_glitches_still_saturate_and_cost_no_width(glitches):
    inputs, _ = codes_of(np.append(RNG.uniform(0, 100, 2000), glitches))
    assert not inputs.is_companded and inputs.code_type == np.int16


def test_a_reading_and_its_float_get_one_code_unless_floats_are_too_coarse():
    ordinary, fine = RNG.normal(1013, 0.5, 100_000), 50.5 + RNG.uniform(0, 1e-4, 1000)
    inputs, codes = codes_of(ordinary)
    assert inputs.single.all() and np.array_equal(codes, to_codes(inputs, ordinary.astype(np.float32)[:, None])[:, 0])
    inputs, codes = codes_of(fine)
    assert not inputs.single.any() and len(np.unique(codes)) > 800


def test_a_thousand_categories_can_each_be_learned():
    parts, verdicts = np.arange(5000) % 1000, RNG.integers(2, size=1000)
    frame = pd.DataFrame({"part": [f"P{part}" for part in parts], "noise": RNG.normal(size=5000)})
    fitted = LUTClassifier(table_size="16KiB", sharpness=4, jitter=0.4, differences=False, effort=0.4).fit(
        frame, verdicts[parts]
    )
    assert fitted.score(frame.assign(noise=RNG.normal(size=5000)), verdicts[parts]) > 0.95


@pytest.mark.parametrize("thermometer", ["distributive", "gaussian", "linear", "ripple"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_one_threshold_splits_a_column_of_zeros_and_ones(thermometer, dtype, share):
    y = RNG.random(300) < share
    X = np.column_stack([y, RNG.random((300, 3)) < 0.3]).astype(dtype)
    assert WisardClassifier(bits=1, tuple_size=4, thermometer=thermometer, bleach=1).fit(X, y).score(X, y) == 1
