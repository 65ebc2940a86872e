"""The plans behind the LUT count, and the count against Yosys."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lutsmith import export, synthesise
from lutsmith.lower.fpga.banks import VoteDigits
from lutsmith.lower.fpga.circuit import Circuit, lut_count
from lutsmith.lower.fpga.comparators import Comparators
from lutsmith.lower.fpga.counters import Heap, counter_luts, plan_counters
from lutsmith.lower.fpga.sharing import share_votes
from lutsmith.lower.fpga.tournament import plan_matches
from lutsmith.model import Bits, LutBank

from support.models import integer_inputs, model_of, random_model


def pixel_model(votes, thresholds):
    rng = np.random.default_rng(0)
    wires = np.array([rng.permutation(len(thresholds))[:6] for _ in votes])
    bank = LutBank(wires, rng.random((len(votes), 64)) < 0.5, votes)
    bits = Bits.on_columns(np.arange(len(thresholds)), thresholds)
    classes = votes.shape[1]
    return model_of(integer_inputs((len(thresholds),), 0, 255), bits, (bank,), [0] * classes, tuple(range(classes)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 12)), min_size=1, max_size=6))
def test_counters_take_only_bits_that_exist_and_leave_one_in_each_column(columns):
    plain, inverted = np.array(columns).T
    for level in plan_counters(Heap(tuple(plain.tolist()), tuple(inverted.tolist()))):
        made = np.zeros_like(plain)
        for column, counter in level:
            span = slice(column, column + len(counter.heights))
            plain[span] -= np.subtract(counter.heights, counter.inverted)
            inverted[span] -= counter.inverted
            made[column : column + counter.outputs] += 1
        assert min(plain.min(), inverted.min()) >= 0
        plain += made
    assert plain.max() <= 1 and not inverted.any()


@pytest.mark.parametrize("votes", [20, 50, 200, 5000])
def test_a_vote_costs_about_two_thirds_of_a_lut_and_depth_grows_slowly(votes):
    empty = (0,) * votes.bit_length()
    plan = plan_counters(Heap((votes, *empty[1:]), empty))
    assert counter_luts(plan) <= 0.72 * votes
    assert len(plan) <= 2 * votes.bit_length()


@pytest.mark.parametrize("classes", [2, 10, 40])
def test_every_vote_reaches_its_class_once_through_the_subtotals(classes):
    votes = np.random.default_rng(0).random((300, classes)) < 0.4
    sharing = share_votes(votes)
    counted = np.array([np.bincount(tables, minlength=len(votes)) for tables in sharing.tables])
    assert counted.sum() < 0.85 * votes.sum()
    for heap in reversed(range(classes, len(counted))):
        counted[list(sharing.joins[heap])] += counted[heap]
    np.testing.assert_array_equal(counted[:classes].T, votes)


def test_votes_that_classes_share_are_counted_once():
    alone, together = (pixel_model(np.tile(votes, (60, 1)), [128] * 8) for votes in ([1, 0, 0, 0, 0], [1, 1, 1, 1, 0]))
    assert Circuit(together.network).luts()["counting"] == Circuit(alone.network).luts()["counting"]


def test_signed_digits_spell_every_vote():
    votes = np.column_stack([np.arange(-128, 128), np.random.default_rng(0).integers(-128, 128, 256)])
    spelt = VoteDigits.of(LutBank(np.zeros((256, 1), int), np.tile([0, 1], (256, 1)), votes))
    for outputs in np.random.default_rng(1).integers(2, size=(5, 256)):
        built = (outputs ^ spelt.flipped)[:, None, None]
        heap = (spelt.digits > 0) * built + (spelt.digits < 0) * (1 - built)
        assert (heap.sum(axis=0) @ 2 ** np.arange(8) + spelt.constants == outputs @ votes).all()
    assert np.count_nonzero(spelt.digits[128 + 127, 0]) == 2


@pytest.mark.parametrize("classes", [2, 3, 4, 10, 27, 300])
def test_the_tournament_keeps_classes_in_order_and_is_shallow(classes):
    rounds = {range(index, index + 1): 0 for index in range(classes)}
    for match in plan_matches(range(classes)):
        assert [index for entrant in match.entrants for index in entrant] == list(match.classes)
        rounds[match.classes] = 1 + max(rounds.pop(entrant) for entrant in match.entrants)
    assert list(rounds) == [range(classes)]
    assert 3 ** (rounds[range(classes)] - 1) < classes


def test_round_thresholds_are_cheap():
    def bit_luts(inputs, bits):
        comparators = Comparators.of(bits, inputs.codes)
        return comparators.luts + comparators.adder_luts

    bytes_, words = integer_inputs((2,), 0, 255), integer_inputs((1,), -2048, 2047)
    assert bit_luts(bytes_, Bits.on_columns([0] * 6, [0, 128, 256, 64, 100, 101])).tolist() == [0, 0, 0, 1, 1, 2]
    assert bit_luts(words, Bits.on_columns([0] * 4, [0, -1024, 1, 0], [0, 0, 0, 1])).tolist() == [0, 1, 3, 3]
    assert bit_luts(bytes_, Bits([[0, 1]], [[1, -1]], [False], [0])).tolist() == [9]


def test_the_count_is_exactly_what_yosys_reports_for_a_plain_model(tmp_path):
    alone = np.eye(10, dtype=int)
    pairs = alone[::2] + alone[1::2]
    votes = np.vstack([alone.repeat(3, axis=0), pairs.repeat(6, axis=0)])  # every score needs all of its digits
    model = pixel_model(votes, np.arange(128, 160))
    export(model, tmp_path, "verilog", pipeline=99)
    measured = synthesise(tmp_path)
    assert {stage: used.luts for stage, used in measured.stages.items()} == Circuit(model.network).luts()
    assert measured.luts == lut_count(model.network)


@pytest.mark.parametrize(
    "model",
    [
        pixel_model(np.random.default_rng(0).choice([0, 0, 1, 1, -1, 2, -2, 4], (30, 3)), np.arange(1, 256, 9)),
        random_model(11, ["lut"], classes=2, tables=12),
    ],
    ids=["signed votes", "sums of wide inputs"],
)
def test_the_count_is_a_close_upper_bound(tmp_path, model):
    export(model, tmp_path, "verilog", pipeline=0)
    measured = synthesise(tmp_path)
    assert all(measured.stages[stage].luts <= luts for stage, luts in Circuit(model.network).luts().items())
    assert measured.luts >= 0.8 * lut_count(model.network)
