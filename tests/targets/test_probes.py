import numpy as np
import pytest

from lutsmith.model import Bits, LutBank, MintermBank
from lutsmith.model.interpreter import interpret
from lutsmith.runtime.convert import from_codes, to_codes
from lutsmith.targets.probes import probe_codes

from support.models import integer_inputs, model_of, random_model


def pixels_model(bank):
    rng = np.random.default_rng(0)
    bits = Bits.on_columns(np.arange(200), rng.integers(1, 256, 200))
    return model_of(integer_inputs((200,), 0, 255), bits, (bank,), np.zeros(3, int), (0, 1, 2))


def tuples(model, codes):
    pins = model.bits.evaluate(codes)[:, model.banks[0].wires]
    return (pins << np.arange(pins.shape[2])).sum(axis=2)


@pytest.mark.parametrize("count", [1, 7, 200])
def test_probes_are_codes_that_raw_rows_can_give(count):
    for seed in range(10):
        model = random_model(seed)
        codes = probe_codes(model.network, count)
        assert len(codes) == count
        np.testing.assert_array_equal(to_codes(model.inputs, from_codes(model.inputs, codes)), codes)


def test_every_column_takes_its_ends_and_its_blank():
    model = random_model(3, columns=12)
    codes = probe_codes(model.network, 64)
    for value in (model.inputs.low, model.inputs.high, model.inputs.blank):
        assert (codes == value).any(axis=0).all()


def test_every_sum_is_tried_at_and_beside_its_constant():
    rng = np.random.default_rng(0)
    columns = np.array([rng.permutation(9)[:3] for _ in range(60)])
    bits = Bits(columns, np.tile([1, -1, 1], (60, 1)), np.zeros(60, bool), rng.integers(-9000, 19000, 60))
    model = model_of(integer_inputs((9,), 0, 10_000), bits, (), np.zeros(2, int), (0, 1))
    sums = (probe_codes(model.network, 512).astype(int)[:, columns] * bits.signs).sum(axis=2)
    for step in (-1, 0, 1):
        assert (sums == bits.constants + step).any(axis=0).all()


def test_every_table_entry_is_reached_and_ties_occur():
    rng = np.random.default_rng(1)
    wires = np.array([rng.permutation(200)[:6] for _ in range(300)])
    model = pixels_model(LutBank(wires, rng.random((300, 64)) < 0.5, rng.integers(-4, 4, (300, 3))))
    codes = probe_codes(model.network, 4096)
    assert all(len(set(reached)) == 64 for reached in tuples(model, codes).T)
    best = np.sort(interpret(model.network, codes))[:, -2:]
    assert (best[:, 0] == best[:, 1]).sum() > 60


def test_minterms_too_long_for_chance_are_matched():
    rng = np.random.default_rng(2)
    minterms = np.sort(rng.integers(2**40, size=(5, 100)))
    entries = rng.random((500, 3)) < 0.5
    model = pixels_model(
        MintermBank(np.arange(200).reshape(5, 40), np.arange(6) * 100, minterms.ravel(), entries, True)
    )
    assert np.isin(minterms, tuples(model, probe_codes(model.network, 1024))).all()
