"""COIN's sparse training, against the dense binary network in PyTorch."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from lutsmith import CoinClassifier, LogicWisardClassifier, LutsmithError
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.coin.kernels import VARIANCE_FLOOR
from lutsmith.learn.wnn.coin.trainer import MintermTrainer
from lutsmith.learn.wnn.one_pass.counters import MintermCounter
from lutsmith.learn.wnn.reading import Epoch
from lutsmith.model import Bits
from lutsmith.torch.quantised import straight_through

from support.filters import examples_of

ROWS, LABELS = load_digits(return_X_y=True)
ROWS = ROWS.astype(np.uint8)
BITS, WIRES = Bits.on_columns(np.arange(64), np.full(64, 8)), np.random.default_rng(0).permutation(64).reshape(16, 4)


def setting(classes):
    """Examples, a trainer, and the rows-by-minterms matrix that the trainer never builds."""
    examples = examples_of(ROWS[:240], LABELS[:240] + 10 * (np.arange(240) % (classes // 10)))
    bank = MintermCounter.empty(BITS, WIRES, classes).plus(examples, 1, Progress(False)).bank(3)
    tuples = (ROWS[examples.rows] >= 8)[:, WIRES] @ (1 << np.arange(4))
    latents = np.random.default_rng(0).uniform(-0.5, 0.5, bank.entries.shape).astype(np.float32)
    return examples, MintermTrainer(BITS, bank, latents), tuples[:, bank.minterm_tables] == bank.minterms


def hinge(outputs, targets):
    signs = torch.nn.functional.one_hot(torch.tensor(targets).long(), outputs.shape[1]) * 2 - 1
    return (1 - signs * outputs).relu().square().mean()


@pytest.mark.parametrize("classes", [10, 20])
def test_a_step_follows_autograds_gradient_through_batch_normalisation(classes):
    examples, trainer, indicators = setting(classes)
    latents = torch.tensor(trainer.latents.astype(np.float64), requires_grad=True)
    norm = torch.zeros(classes + 1, dtype=torch.float64, requires_grad=True)
    sums = torch.tensor(indicators).double() @ straight_through(latents, latents.sign())
    centred = sums - sums.mean(dim=0)
    loss = hinge(
        norm[-1].exp() * centred / (centred.square().mean() + VARIANCE_FLOOR).sqrt() + norm[:-1], examples.targets
    )
    loss.backward()
    torch.optim.Adam([{"params": [latents], "lr": 0.1}, {"params": [norm], "lr": 0.01}]).step()

    ((_, reported),) = trainer.learn(Epoch(examples, np.arange(240), None, 0.1, 240), 0.01, 1)
    saved = trainer.saved()
    first_moments = saved["state"][:, :-1, 1].transpose(1, 0, 2).reshape(len(latents), -1)[:, :classes]
    assert reported == pytest.approx(loss.item())
    assert first_moments / 0.1 == pytest.approx(latents.grad.numpy(), abs=1e-7)
    assert trainer.latents == pytest.approx(latents.detach().numpy(), abs=2e-3)
    assert saved["norm"][1] / 0.1 == pytest.approx(norm.grad.numpy())
    assert saved["norm"][0] == pytest.approx(norm.detach().numpy())


def test_the_model_is_exactly_the_network_that_was_trained_last():
    examples, trainer, indicators = setting(10)
    for norm_rate in (0.03, 0.03, 0.03, None):
        list(trainer.learn(Epoch(examples, np.arange(240), None, 0.1, 40), norm_rate, 1))
    scale, bias = trainer.conversion()
    sums = indicators @ np.where(trainer.latents > 0, 1, -1) + bias
    ((_, loss),) = trainer.learn(Epoch(examples, np.arange(240), None, 0, 240), None, 1)
    assert loss == pytest.approx(hinge(torch.tensor(scale * sums), examples.targets).item())
    scores = examples.scores(trainer.network(examples))
    assert np.ptp(bias) and np.array_equal(scores - scores[:, :1], sums - sums[:, :1])


def test_training_beats_the_logicwisard_that_it_starts_from():
    settings, seen, unseen = {"bits": 4, "tuple_size": 8, "bleach": 8}, np.s_[:1200], np.s_[1200:]
    coin, start = CoinClassifier(epochs=25, **settings), LogicWisardClassifier(**settings)
    accuracies = [each.fit(ROWS[seen], LABELS[seen]).score(ROWS[unseen], LABELS[unseen]) for each in (coin, start)]
    assert accuracies[0] > accuracies[1] + 0.02 and coin.model_.banks[0].signed


@pytest.mark.parametrize("budget", [200, 3000])
def test_a_budget_is_never_passed(budget):
    assert (
        budget / 2 < CoinClassifier(table_size=budget, epochs=3).fit(ROWS, LABELS).model_.network.table_bytes <= budget
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table_size": 1}, "too small"),
        ({"bleach": 5000}, "no tuple occurs 5,000 times"),
        ({"device": "cuda"}, "no GPU kernels"),
        ({"batch_size": 1}, "not allowed"),
    ],
)
def test_impossible_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(LutsmithError, match=message):
        CoinClassifier(**settings).fit(ROWS, LABELS)
