"""The WiSARD family, against dictionaries and loops."""

import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import load_digits

from lutsmith import BloomWisardClassifier, BthowenClassifier, LogicWisardClassifier, LutsmithError, WisardClassifier
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.one_pass.bleaching import choose_threshold
from lutsmith.learn.wnn.one_pass.counters import FilterCounter, MintermCounter
from lutsmith.learn.wnn.tuples import Wiring
from lutsmith.model import Bits

from support.filters import examples_of

KINDS = [WisardClassifier, LogicWisardClassifier, BloomWisardClassifier, BthowenClassifier]
ROWS, LABELS = load_digits(return_X_y=True)
ROWS = ROWS.astype(np.uint8)
BITS = Bits.on_columns(np.arange(64), np.full(64, 8))
WIRES = np.random.default_rng(0).permutation(64).reshape(8, 8)


def tuples_of(rows, bits, wires):
    values = np.pad(rows[:, bits.columns[:, 0]] >= bits.constants, ((0, 0), (0, 1)))
    return [[tuple(pins) for pins in row] for row in values[:, wires].tolist()]


def counted_scores(train, labels, test, threshold):
    counts = Counter((label, *item) for row, label in zip(train, labels, strict=True) for item in enumerate(row))
    return np.array(
        [[sum(counts[label, *item] >= threshold for item in enumerate(row)) for label in range(10)] for row in test]
    )


@pytest.mark.parametrize(("tuple_size", "bleach"), [(7, 1), (7, 5), (40, 1), (64, 1)])
def test_a_wisard_scores_the_tables_that_have_seen_the_tuple_often_enough(tuple_size, bleach):
    model = WisardClassifier(bits=2, tuple_size=tuple_size, bleach=bleach).fit(ROWS[:500], LABELS[:500]).model_
    tuples = tuples_of(ROWS[:600], model.bits, model.banks[0].wires)
    assert np.array_equal(model.scores(ROWS[400:600]), counted_scores(tuples[:500], LABELS[:500], tuples[400:], bleach))


@pytest.mark.parametrize("conservative", [False, True])
def test_counting_filters_raise_all_their_counters_or_only_the_lowest(conservative):
    examples, hashes = examples_of(ROWS[:300], LABELS[:300]), np.random.default_rng(0).integers(16, size=(3, 8))
    empty = FilterCounter(BITS, Wiring(WIRES, hashes, 16), np.zeros((10, 8, 16), np.uint32), conservative)
    expected = np.zeros((10, 8, 16), int)
    for row, label in zip(tuples_of(ROWS[examples.rows], BITS, WIRES), examples.targets, strict=True):
        for counts, pins in zip(expected[label], row, strict=True):
            reached = np.unique(np.bitwise_xor.reduce(hashes * pins, axis=1))
            counts[reached[counts[reached] == counts[reached].min()] if conservative else reached] += 1
    assert np.array_equal(empty.plus(examples, 2, Progress(False)).counts, expected) and not empty.counts.any()


@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_the_threshold_is_the_best_on_held_rows_or_the_highest_that_is_nearly(tolerance):
    examples = examples_of(ROWS[:500], LABELS[:500])
    seen, held = examples.take(np.arange(300)), examples.take(np.arange(300, 500))
    counter = MintermCounter.empty(BITS, WIRES, 10).plus(seen, 1, Progress(False))
    tuples = tuples_of(ROWS[examples.rows], BITS, WIRES)
    scores = (counted_scores(tuples[:300], seen.targets, tuples[300:], bleach) for bleach in range(1, 26))
    accuracies = np.array([np.mean(some.argmax(axis=1) == held.targets) for some in scores])
    threshold, accuracy = choose_threshold(counter, held, 1, tolerance, 1)
    assert accuracy == accuracies[threshold - 1] >= accuracies.max() - (tolerance or 1.5 / 200)
    assert not tolerance or accuracies[threshold:].max() < accuracies.max() - tolerance


def test_logicwisard_gives_up_accuracy_for_size():
    wisard = WisardClassifier(tuple_size=12).fit(ROWS, LABELS).model_
    logic = LogicWisardClassifier(tuple_size=12, tolerance=0.05).fit(ROWS, LABELS).model_
    assert logic.network.table_bytes < wisard.network.table_bytes / 2
    assert logic.training.validation_accuracy >= wisard.training.validation_accuracy - 0.055


@pytest.mark.parametrize("kind", [WisardClassifier, BloomWisardClassifier])
def test_rows_in_batches_count_as_rows_all_at_once(kind):
    settings = {"bits": 8, "thermometer": "ripple", "tuple_size": 12, "bleach": 2}
    settings |= {"entries": 256} if kind is BloomWisardClassifier else {}
    batched = kind(**settings)
    for batch in np.array_split(np.argsort(LABELS), 7):
        batched = pickle.loads(pickle.dumps(batched.partial_fit(ROWS[batch], LABELS[batch], classes=range(10))))
    whole = kind(**settings).fit(ROWS, LABELS)
    assert np.array_equal(batched.decision_function(ROWS), whole.decision_function(ROWS))
    assert batched.model_.training.class_counts == whole.model_.training.class_counts


@pytest.mark.parametrize("kind", KINDS)
def test_more_batches_make_a_better_model_and_fit_starts_afresh(kind):
    estimator, unseen = kind(), (ROWS[1400:], LABELS[1400:])
    first = estimator.partial_fit(ROWS[:60], LABELS[:60]).score(*unseen)
    for start in range(60, 1400, 335):
        rows = ROWS[start : start + 335].copy()
        estimator.partial_fit(rows, LABELS[start : start + 335])
        rows[:] = 0  # the caller may reuse its buffer
    assert estimator.score(*unseen) > max(first + 0.05, 0.8)
    assert estimator.fit(ROWS[:60], LABELS[:60]).score(*unseen) == first


def test_a_bad_batch_is_refused_and_leaves_the_model_able_to_go_on():
    estimator = BthowenClassifier().partial_fit(ROWS[LABELS < 5], LABELS[LABELS < 5])
    with pytest.raises(LutsmithError, match="label 5 is new"):
        estimator.partial_fit(ROWS, LABELS)
    with pytest.raises(LutsmithError, match="63 features"):
        estimator.partial_fit(ROWS[:5, 1:], LABELS[:5])
    with pytest.raises(LutsmithError, match="first call"):
        estimator.partial_fit(ROWS[:5], LABELS[:5], classes=range(10))
    assert sum(estimator.partial_fit(ROWS[:5], LABELS[:5]).model_.training.class_counts) == (LABELS < 5).sum() + 5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("budget", [300, 4000])
def test_a_budget_is_never_passed(kind, budget):
    assert budget / 3 < kind(table_size=budget).fit(ROWS, LABELS).model_.network.table_bytes <= budget


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (BthowenClassifier(entries=1000), "not a power of two"),
        (BloomWisardClassifier(bits=4000, tuple_size=2, entries=65536), "bytes of memory for counters"),
        (BloomWisardClassifier(table_size=8), "too small"),
        (WisardClassifier(table_size=1), "too small"),
        (WisardClassifier(bits=1, tuple_size=40), "wider than the 32 bits"),
    ],
)
def test_impossible_settings_are_refused_with_the_reason(estimator, message):
    with pytest.raises(LutsmithError, match=message):
        estimator.fit(ROWS[:, :32], LABELS)
