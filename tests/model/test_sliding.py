from dataclasses import replace

import numpy as np
import pytest

from lutsmith import load
from lutsmith.errors import InvalidModel
from lutsmith.model.interpreter import interpret
from lutsmith.model.stages.sliding_tables import log_count

from support.models import random_signals, sliding_model


def by_hand(network, window):
    """One position at a time, in Python's unbounded integers."""
    bits, tables = network.sliding

    def difference(at, order, time, channel):
        if order == 0:
            return int(window[time, channel])
        earlier = difference(at, order - 1, time - int(bits.lags[at]), bits.subtrahends[at])
        return difference(at, order - 1, time, channel) - earlier

    def bit(wire, time):
        at = bits.sums[wire]
        assert time - bits.reaches[at] >= 0
        terms = [difference(at, bits.orders[at], time - back, bits.sources[at]) for back in range(bits.widths[at])]
        return sum(map(abs, terms) if bits.rectified[at] else terms) >= bits.constants[wire]

    scores = network.head.bias.astype(int)
    for wires, delays, patterns, span, votes, shift in zip(*(a.tolist() for a in vars(tables).values()), strict=True):
        pins = [pin for pin in zip(wires, delays, patterns, strict=True) if pin[0] >= 0]
        number = 1 + sum(all(bit(wire, time - delay) == value for wire, delay, value in pins) for time in range(*span))
        octave = number.bit_length() - 1
        scores += np.array(votes) * (32 * octave + 32 * (number - 2**octave) // 2**octave) * 2**shift
    return scores


@pytest.mark.parametrize("seed", range(8))
def test_the_stages_mean_what_the_format_says(seed):
    network = sliding_model(seed, length=40, tables=8).network
    windows = random_signals(4, *network.inputs.shape, seed)
    assert np.array_equal(interpret(network, windows.reshape(4, -1)), [by_hand(network, each) for each in windows])


def test_the_logarithm_never_falls_and_is_near_the_true_one():
    counts = np.arange(16_385)
    shortfalls = 32 * np.log2(1 + counts) - log_count(counts)
    assert (np.diff(log_count(counts)) >= 0).all() and shortfalls.min() >= 0 and shortfalls.max() < 3.8


def test_the_longest_sums_of_the_largest_samples_do_not_overflow():
    model = sliding_model(1, length=16_384, channels=1, tables=3, bits=1)
    bits, tables = model.network.sliding
    bits = replace(bits, orders=[3], lags=[1], rectified=[True], widths=[4096], constants=[4 * 65_535 * 4096])
    tables = replace(tables, delays=0 * tables.delays, patterns=tables.is_wired, spans=[[5000, 16_384]] * 3)
    network, zigzag = replace(model.network, stages=(bits, tables)), np.resize(np.int16([-32768, 32767]), (1, 16_384))
    wanted = network.head.bias + log_count(11_384) * tables.weights.sum(axis=0)
    assert np.array_equal(type(model)(network).compiled.scores(zigzag, 1), [wanted])


def test_a_saved_model_comes_back_whole(tmp_path):
    model = sliding_model(5, rate=12.5)
    model.save(tmp_path / "m.lut")
    loaded, rows = load(tmp_path / "m.lut"), random_signals(9, *model.inputs.shape)
    assert loaded.frontend == model.frontend and np.array_equal(loaded.scores(rows), model.scores(rows))


@pytest.mark.parametrize(
    ("stage", "name", "value"),
    [
        *((0, name, value) for name in ("sources", "subtrahends", "orders", "lags", "widths") for value in (-1, 999)),
        (0, "sums", 5),
        (0, "constants", -(2**31)),
        (1, "wires", -1),
        (1, "wires", 99),
        (1, "delays", 32),
        (1, "spans", -1),
        (1, "spans", 51),
        (1, "votes", 8),
        (1, "shifts", 8),
    ],
)
def test_nothing_unchecked_reaches_a_kernel(stage, name, value):
    network = sliding_model(2, length=50, bits=9).network
    stages = list(network.stages)
    with pytest.raises(InvalidModel):
        stages[stage] = replace(stages[stage], **{name: np.full(getattr(stages[stage], name).shape, value)})
        replace(network, stages=tuple(stages))


def test_a_table_may_not_read_from_before_its_window():
    network = sliding_model(2, length=50, bits=9).network
    bits, tables = network.sliding
    firsts = ((bits.reaches[bits.sums[tables.wires]] + tables.delays) * tables.is_wired).max(axis=1)
    spans = np.column_stack([firsts, 0 * firsts + 50])
    replace(network, stages=(bits, replace(tables, spans=spans)))
    spans[firsts.argmax(), 0] -= 1
    with pytest.raises(InvalidModel, match="before its window"):
        replace(network, stages=(bits, replace(tables, spans=spans)))
