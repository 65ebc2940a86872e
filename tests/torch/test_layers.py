"""The PyTorch layers, in a researcher's own loop."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine

from lutsmith import LutsmithError, load
from lutsmith.torch import Filters, Thermometer, to_model

ROWS, LABELS = load_wine(return_X_y=True)


@pytest.mark.parametrize("relaxation", ["soon", "min", "product"])
def test_layers_train_and_convert_to_a_model_with_the_same_scores(relaxation, tmp_path):
    torch.manual_seed(0)
    rows = ROWS.copy()
    rows[::9, 2] = np.nan
    thermometer = Thermometer(rows, 6, "gaussian")
    layers = torch.nn.ModuleList(Filters(thermometer.out_bits, 3, n, 16, 2, relaxation, 0.1) for n in (4, 7))
    optimiser, bits = torch.optim.Adam(layers.parameters(), 0.1), thermometer(torch.tensor(rows))
    for _ in range(40):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(sum(layer(bits) for layer in layers) / 4, torch.tensor(LABELS)).backward()
        optimiser.step()
        for layer in layers:
            layer.clamp_()
    to_model(thermometer, *layers.eval(), labels=["a", "b", "c"], bias=[0, 1, 0]).save(tmp_path / "m.lut")
    model = load(tmp_path / "m.lut")
    assert np.mean(model.predict(rows) == np.array(["a", "b", "c"])[LABELS]) > 0.95

    step = 2.0**-model.inputs.exponents
    probes = np.concatenate(
        [rows, rows + step / 2, rows - step, *(np.full((1, 13), x) for x in (np.nan, 1e30, -np.inf))]
    )
    for typed in (probes, probes.astype(np.float32)):
        scores = sum(layer(thermometer(torch.tensor(typed))) for layer in layers) + torch.tensor([0, 1, 0])
        assert np.array_equal(model.scores(typed), scores.detach())


def test_gradients_with_three_hashes_are_the_papers_table():
    least = ["111", "110", "101", "100", "011", "010", "001", "111"]
    product = ["000", "000", "000", "100", "000", "010", "001", "111"]
    for name, table in {"min": least, "product": product, "soon": ["111"] * 8}.items():
        latents = (torch.tensor(list(itertools.product((0, 1), repeat=3))) - 0.5).requires_grad_()
        Filters(4, 2, 2, 4, 3, name).combine(latents).sum().backward()
        assert ["".join(str(int(slope)) for slope in row) for row in latents.grad] == table


def test_a_state_dict_carries_thresholds_wires_and_hashes():
    def network(rows):
        return torch.nn.Sequential(Thermometer(rows, 4), Filters(52, 3, 5, 16))

    first, second = network(ROWS), network(ROWS[:40] * 3)
    second.load_state_dict(first.state_dict())
    assert torch.equal(first(torch.tensor(ROWS)), second(torch.tensor(ROWS)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Filters(52, 3, 5, 24), "not a power of two"),
        (lambda: Filters(4, 3, 5, 16), "wider than the 4 bits"),
        (lambda: Filters(52, 3, 5, 16, relaxation="mean"), "choose one of soon, min, product"),
        (lambda: Filters(10**6, 100, 2, 65536), "table entries"),
        (lambda: Filters(52, 3, 5, 16)(torch.ones(2, 51)), r"read \[batch, 52\]"),
        (lambda: Thermometer(ROWS, 4)(torch.ones(2, 12)), "13 values"),
        (lambda: to_model(Thermometer(ROWS, 4), Filters(51, 3, 5, 16)), "thermometer's 52 bits"),
        (lambda: to_model(Thermometer(ROWS, 4), Filters(52, 3, 5, 16), bias=[0, 0.5, 1]), "whole numbers"),
    ],
)
def test_mistakes_are_refused_with_the_reason(mistake, message):
    with pytest.raises(LutsmithError, match=message):
        mistake()


class Edges(Thermometer):
    def forward(self, rows):
        return super().forward(rows).roll(1, 1)


class Doubled(Filters):
    def combine(self, latents, dim=-1):
        return 2 * super().combine(latents, dim)


@pytest.mark.parametrize(("encoder", "layer"), [(Edges, Filters), (Thermometer, Doubled)])
def test_a_layer_that_computes_something_else_is_refused(encoder, layer):
    thermometer = encoder(np.random.default_rng(0).integers(200, size=(200, 8)), bits=8)
    with pytest.raises(LutsmithError, match="do not compute what their thresholds and tables say"):
        to_model(thermometer, layer(thermometer.out_bits, classes=3, tuple_size=8, entries=64))


def test_columns_of_any_range_convert_as_in_the_model_and_training_mode_is_kept():
    rng = np.random.default_rng(0)
    rows = np.column_stack([10 ** rng.uniform(-10, 3, 300), rng.normal(1e9, 1, 300), rng.normal(size=300)])
    thermometer = Thermometer(rows, bits=8)
    layer = Filters(thermometer.out_bits, classes=3, tuple_size=4, entries=16, dropout=0.5)
    model = to_model(thermometer, layer)
    assert layer.dropout.training and model.inputs.is_companded
    assert np.array_equal(model.scores(rows), layer.eval()(thermometer(torch.tensor(rows))).detach())
