"""The binary and shift networks are what they claim to be, and learn."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split

from lutsmith import LutsmithError
from lutsmith.torch import BinaryNetClassifier, DeepShiftClassifier

TRAIN, TEST, LABELS, ANSWERS = train_test_split(*load_wine(return_X_y=True), random_state=0)
POWERS = {0.0, *(2.0 ** -np.arange(16))}


@pytest.mark.parametrize(
    ("estimator", "sizes"),
    [
        (BinaryNetClassifier(), {1.0}),
        (DeepShiftClassifier(variant="q"), POWERS - {0.0}),
        (DeepShiftClassifier(variant="ps", learning_rate=0.05), POWERS - {2.0**-15}),
    ],
)
def test_a_baseline_learns_within_its_budget_with_only_the_weights_that_it_may_have(estimator, sizes):
    estimator.set_params(layers=1, table_size=430, epochs=40, batch_size=32, n_jobs=1).fit(TRAIN, LABELS)
    layers = [layer for layer in estimator.network_.modules() if hasattr(layer, "weights")]
    weights = torch.cat([layer.weights().ravel() for layer in layers])
    assert set(weights.abs().tolist()) <= sizes and 2 * len(sizes - {0.0}) + (0.0 in sizes) <= 2**estimator.weight_bits
    assert 400 < len(weights) * estimator.weight_bits / 8 <= estimator.table_bytes_ <= 430
    assert estimator.score(TEST, ANSWERS) > 0.9


@pytest.mark.parametrize(
    ("estimator", "kibibytes"),
    [
        (BinaryNetClassifier(layers=3, width=256, binary_input=True), 40.8),
        (BinaryNetClassifier(layers=3, width=1024, binary_input=True), 355.25),
        (DeepShiftClassifier(layers=2, width=512), 408.1),
    ],
)
def test_the_published_mnist_networks_have_their_published_sizes(estimator, kibibytes):
    images = np.random.default_rng(0).integers(0, 256, (10, 28, 28), np.uint8)
    estimator.set_params(epochs=1, shift=1, n_jobs=1).fit(images, np.arange(10))
    assert estimator.table_bytes_ / 1024 == pytest.approx(kibibytes, abs=0.05)


def test_a_seed_fixes_the_fit_and_leaves_pytorchs_own_generator_alone():
    digits, before = load_digits(), torch.get_rng_state()
    estimator = BinaryNetClassifier(width=16, epochs=1, shift=1, n_jobs=1)
    first, second = (estimator.fit(digits.images, digits.target).predict(digits.images) for _ in range(2))
    assert np.array_equal(first, second) and torch.equal(before, torch.get_rng_state())


def test_what_a_baseline_cannot_take_is_refused_with_the_reason():
    with pytest.raises(LutsmithError, match="too small for one neuron"):
        DeepShiftClassifier(table_size=4).fit(TRAIN, LABELS)
    for column in (["dry", "wet"], [0.5, np.nan]):
        with pytest.raises(LutsmithError, match="only numbers"):
            BinaryNetClassifier().fit(pd.DataFrame({"air": column}), [0, 1])
