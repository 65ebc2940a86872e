"""The estimator on signals."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.metrics import log_loss

from lutsmith import LUTClassifier, LutsmithError
from lutsmith.learn.augment.signals import axis_triples, rotated
from lutsmith.lower.fpga.circuit import lut_count
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.lower.mcu.stream import Stream
from lutsmith.model import SAMPLE_RANGE, Inputs, Kind

QUICK = {"effort": 0.1, "augment": False}


def bursts(count, seed, noise=0.3):
    """A rising or a falling ramp anywhere in a faint channel, beside one that is loud and says nothing."""
    rng = np.random.default_rng(seed)
    labels, signals = np.arange(count) % 2, rng.normal(0, noise, (count, 60, 2))
    for signal, label, start in zip(signals, labels, rng.integers(4, 48, size=count), strict=True):
        signal[start : start + 8, 0] += np.linspace(-2, 2, 8) * (2 * label - 1)
    return signals * [1e-3, 5e3] + [9.81, 1e5], labels


TRAIN, TEST = bursts(120, 0), bursts(300, 1)


def fit(X=TRAIN[0], y=TRAIN[1], **settings):
    return LUTClassifier(**{"axes": "time,channel"} | QUICK | settings).fit(X, y)


def test_a_pattern_is_found_wherever_it_lies_and_the_settings_make_it_again():
    estimator = fit(flash="4KiB", effort=0.2, augment=True, n_jobs=2)
    assert estimator.score(*TEST) > 0.95 and estimator.model_.network.slides
    again = LUTClassifier(**estimator.model_.training.settings, n_jobs=1).fit(TRAIN[0][::-1], TRAIN[1][::-1])
    assert np.array_equal(again.model_.scores(TEST[0]), estimator.model_.scores(TEST[0]))


def test_channels_may_come_first():
    first, last = fit(TRAIN[0].swapaxes(1, 2), axes="channel,time"), fit()
    turned = TEST[0].swapaxes(1, 2)
    for rows in (turned, turned.reshape(300, -1), list(turned)):
        assert np.array_equal(first.decision_function(rows), last.decision_function(TEST[0]))
    with pytest.raises(LutsmithError, match=r"2 channels, time\], not shape \(300, 60, 2\)"):
        first.predict(TEST[0])


def test_series_may_differ_in_length(caplog):
    X, y = TRAIN[0][..., 0], TRAIN[1]
    ragged = [series[: 60 - at % 5] for at, series in enumerate(X)]
    padded = np.array([np.pad(series, (0, 60 - len(series)), constant_values=np.nan) for series in ragged])
    estimator = fit(ragged, y, axes="time")
    assert estimator.score(TEST[0][..., 0], TEST[1]) > 0.9
    assert np.array_equal(estimator.decision_function(ragged), fit(padded, y, axes="time").decision_function(padded))
    short = estimator.decision_function([X[0, :50]])
    assert short == estimator.decision_function([np.pad(X[0, :50], (0, 10), "edge")]) and not caplog.text
    assert estimator.decision_function([np.tile(X[0], 2)]) == estimator.decision_function(X[:1])
    assert "only the first 60 time steps" in caplog.text


def test_a_still_column_is_used_beside_the_signal():
    def with_interval(X, y):
        intervals = np.random.default_rng(len(y)).uniform(0.5, 1.5, len(y))
        return np.dstack([X, intervals[:, None].repeat(60, axis=1)]), y + 2 * (intervals > 1)

    assert fit(*with_interval(*bursts(300, 2)), effort=0.3).score(*with_interval(*TEST)) > 0.9


@pytest.mark.parametrize(
    ("budget", "measure", "limit"),
    [
        ({"flash": 3500}, flash_bytes, 3500),
        ({"flash": 1800, "mcu": "cortex-m0"}, flash_bytes, 1800),
        ({"table_size": 100}, lambda network: network.table_bytes, 100),
        ({"ram": 900, "flash": "8KiB"}, ram_bytes, 900),
        ({"mcu": "atmega328p", "flash": "16KiB", "step_instructions": 50_000}, ram_bytes, 2048 - 384),
        ({"step_instructions": 700, "flash": "8KiB"}, lambda network: Stream.of(network).step_instructions, 700),
        ({"tables": 17}, lambda network: network.table_count, 17),
    ],
)
def test_each_budget_is_spent_and_never_passed(budget, measure, limit):
    assert 0.9 * limit <= measure(fit(**budget).model_.network) <= limit


def test_probabilities_are_honest_on_noisy_data():
    (X, y), (new, wanted) = bursts(400, 3, noise=1.6), bursts(2000, 4, noise=1.6)
    probabilities = fit(X, y).predict_proba(new)
    assert abs(probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(axis=1) == wanted)) < 0.05
    assert log_loss(wanted, probabilities) < np.log(2)


def test_rotation_turns_readings_and_not_their_samples():
    channels = Inputs(Kind.REAL, [10, 12, 8, 0], [0, 0, 2500, 0], *SAMPLE_RANGE, 0, (4,))
    samples = np.random.default_rng(0).integers(-999, 999, (200, 5, 4)).astype(np.int16)
    samples[..., 3] = 7
    turned = rotated(samples, axis_triples(samples), channels, 1, np.random.default_rng(0))
    before, after = channels.readings(samples)[..., :3], channels.readings(turned)[..., :3]
    lengths = np.linalg.norm(before, axis=2)
    assert np.linalg.norm(after, axis=2) == pytest.approx(lengths, abs=0.01) and (turned[..., 3] == 7).all()
    assert 8 < np.degrees(np.arccos(((before * after).sum(axis=2) / lengths**2).clip(max=1))).mean() < 12


@pytest.mark.parametrize("is_tilt", [True, False])
def test_rotation_is_chosen_unless_the_angle_is_the_class(is_tilt):
    """Otherwise the class is a swing along gravity or across it, and each wearer has the sensor at their own angle."""
    rng = np.random.default_rng(0)
    wearers, y = np.repeat(np.arange(4), 40), np.tile([0, 1], 80)
    swings = np.column_stack([np.ones(160), 0 * y, 0.5 * y * (not is_tilt)])[:, None] * rng.normal(size=(160, 24, 1))
    angles = (
        0.03 * y[:, None] * [1, 0, 0]
        if is_tilt
        else 0.25 * np.array([[1, 1, 0], [0, -1, 1], [-1, 0, 0], [0, 0, -1]])[wearers]
    )
    X = (0.2 * swings + [0, 0, 1] + rng.normal(0, 0.005, swings.shape)) @ Rotation.from_rotvec(angles).as_matrix()
    estimator = LUTClassifier(axes="time,channel", effort=0.2).fit(X, y, groups=wearers)
    assert estimator.model_.training.settings["rotate"] == (not is_tilt)


def test_class_weights_move_the_boundary():
    (X, y), new = bursts(200, 3, noise=2), bursts(500, 4, noise=2)[0]
    assert fit(X, y, class_weight={0: 1, 1: 20}).predict(new).mean() > fit(X, y).predict(new).mean() + 0.05


@pytest.mark.parametrize("X", [np.zeros((6, 9)), np.arange(12).reshape(6, 2), np.full((6, 5), np.nan)])
def test_the_least_of_signals_give_a_model(X):
    assert set(fit(X, [0, 0, 0, 1, 1, 1], axes="time", augment=True).predict(X)) <= {0, 1}


def test_a_budget_of_luts_trains_what_verilog_can_express():
    estimator = fit(luts=60, sharpness=2, differences=False)
    assert lut_count(estimator.model_.network) <= 60 and len(estimator.predict(TEST[0])) == 300


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"axes": "time"}, "give axes 'time,channel' or 'channel,time'"),
        ({"axes": "seconds"}, "give one of 'time'"),
        ({"flash": 900}, "flash of 900 bytes is too small.*minimum"),
        ({"ram": 300}, "RAM of 300 bytes is too small for windows of 60 x 2 samples"),
        ({"ram": "4KiB", "mcu": "atmega328p"}, "has 2,048 bytes of RAM"),
        ({"axes": None, "ram": 200}, "RAM of 200 bytes is too small.*120 inputs"),
        ({"axes": None, "penalty": 1}, "penalty is for tables that slide"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(settings, message):
    with pytest.raises(LutsmithError, match=message):
        fit(**settings)


def test_channels_that_are_read_as_a_picture_get_thresholds_of_their_own():
    rng = np.random.default_rng(0)
    levels, spreads = np.array([[0, 9.8, 25, 1013], [0.3, 0.3, 2, 3]])[..., None]
    X = levels + spreads * (rng.normal(size=(500, 4, 1)) + 0.1 * rng.normal(size=(500, 4, 8)))
    y = X[:, 2].mean(axis=1) > 26
    estimator = LUTClassifier(table_size=200, sharpness=3, augment=False).fit(X[:250], y[:250])
    assert estimator.score(X[250:], y[250:]) > 0.94
