"""SULEEN and ULEEN, against PyTorch's autograd on the paper's formulas."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits

from lutsmith import LutsmithError, SoonClassifier, UleenClassifier
from lutsmith.learn.base.thermometers import thermometer_bits
from lutsmith.learn.wnn.gradient.cpu_kernels import DROPOUT_MASKS
from lutsmith.learn.wnn.gradient.jitter import in_copies, jittered_copies
from lutsmith.learn.wnn.gradient.patches import patch_tuples
from lutsmith.learn.wnn.gradient.trainer import FilterTrainer, Objective, backends_on, dropout_masks
from lutsmith.learn.wnn.reading import Epoch, shifted_images
from lutsmith.learn.wnn.tuples import Wiring, random_tuples
from lutsmith.torch import Filters, Thermometer

from support.filters import examples_of

DIGITS = load_digits()
IMAGES, LABELS = DIGITS.images.astype(np.uint8), DIGITS.target
TRAIN, TEST = (IMAGES[:1200], LABELS[:1200]), (IMAGES[1200:], LABELS[1200:])


def trainer_like(layer, thermometer, examples, objective, bias):
    wiring = Wiring(layer.wires.numpy(), layer.hashes.numpy(), layer.latents.shape[2])
    latents = layer.latents.detach().numpy().transpose(1, 2, 0)
    return FilterTrainer(thermometer.bits(), [wiring], latents, bias, objective, backends_on("cpu", examples.codes, 1))


def setting(classes, hashes, relaxation, entries=16, rows=100):
    torch.manual_seed(0)
    values = np.random.default_rng(0).normal(size=(rows, 24))
    examples, thermometer = examples_of(values, np.arange(rows) % classes), Thermometer(values, 4)
    layer = Filters(thermometer.out_bits, classes, 5, entries, hashes, relaxation)
    return examples, thermometer, layer, thermometer(torch.tensor(values[examples.rows]))


@pytest.mark.parametrize(
    ("relaxation", "hashes", "classes", "entries"),
    [("soon", 2, 3, 16), ("soon", 4, 19, 512), ("min", 2, 5, 16), ("min", 3, 19, 256), ("product", 3, 4, 16)],
)
def test_updates_are_adam_on_autograds_gradients(relaxation, hashes, classes, entries):
    """The kernels leave alone the entries that a batch did not read, as PyTorch's sparse Adam does."""
    examples, thermometer, layer, bits = setting(classes, hashes, relaxation, entries)
    bias, targets = np.arange(classes) % 3, torch.tensor(examples.targets).long()
    trainer = trainer_like(layer, thermometer, examples, Objective(relaxation, 0.3, sampled_below=0), bias)
    losses = np.concatenate(list(trainer.learn(Epoch(examples, np.arange(100), None, 0.1, 24))))

    optimiser, expected = torch.optim.Adam([layer.latents], 0.1), []
    for batch in torch.arange(100).split(24):
        logits = 0.3 * (layer(bits[batch]) + torch.tensor(bias))
        expected.append(torch.nn.functional.cross_entropy(logits, targets[batch], reduction="none"))
        optimiser.zero_grad()
        expected[-1].mean().backward()
        unread = torch.ones(layer.latents.shape[1:], dtype=bool)
        unread.scatter_(1, layer.addresses(bits[batch]).transpose(0, 1).flatten(1), False)
        state = optimiser.state[layer.latents]
        before = [state.get(name, torch.zeros_like(layer.latents)).clone() for name in ("exp_avg", "exp_avg_sq")]
        before.append(layer.latents.detach().clone())
        optimiser.step()
        layer.clamp_()
        for new, old in zip((state["exp_avg"], state["exp_avg_sq"], layer.latents.data), before, strict=True):
            new[:, unread] = old[:, unread]
    assert losses == pytest.approx(torch.cat(expected).detach().numpy(), abs=1e-4)
    assert trainer.latents == pytest.approx(layer.latents.detach().numpy().transpose(1, 2, 0), abs=2e-3)


@pytest.mark.parametrize("relaxation", ["soon", "min"])
def test_dropout_hides_the_same_votes_from_the_loss_and_from_the_gradient(relaxation):
    examples, thermometer, layer, bits = setting(3, 2, relaxation)
    trainer = trainer_like(
        layer, thermometer, examples, Objective(relaxation, 0.3, 0.4, sampled_below=0), np.zeros(3, int)
    )
    (losses,) = trainer.learn(Epoch(examples, np.arange(100), None, 0.1, 100))

    places = (10_127 * np.arange(len(layer.wires))[:, None] + np.arange(100)) % DROPOUT_MASKS
    kept = torch.tensor(dropout_masks(0.4)[places] >> np.arange(3)[:, None, None] & 1)
    layer.dropout.forward = lambda outputs: outputs * kept / 0.6
    loss = torch.nn.functional.cross_entropy(0.3 * layer(bits), torch.tensor(examples.targets).long())
    loss.backward()
    assert kept.float().mean() == pytest.approx(0.6, abs=0.02)
    assert losses.mean() == pytest.approx(loss.item(), abs=1e-5)
    first_moments = trainer.saved()["moments"][0, :, 0, :3].reshape(trainer.latents.shape)
    assert first_moments / 0.1 == pytest.approx(layer.latents.grad.numpy().transpose(1, 2, 0), abs=1e-6)


def test_sampling_the_rows_that_are_sure_of_their_class_keeps_the_gradient_on_average():
    examples, thermometer, layer, _ = setting(2, 2, "soon", entries=2, rows=20_000)
    epoch_rows, moments = Epoch(examples, np.flatnonzero(examples.targets == 0), None, 0.1, 10_000), []
    for sampled_below in (0, 0.25):
        trainer = trainer_like(
            layer, thermometer, examples, Objective("soon", 0.05, 0, sampled_below), np.array([60, 0])
        )
        (losses,) = trainer.learn(epoch_rows)
        moments.append(trainer.saved()["moments"][0, :, 0, :2])
    assert losses.max() < 0.25 and not np.array_equal(*moments)
    assert np.abs(moments[1] - moments[0]).mean() < 0.04 * np.abs(moments[0]).mean()


def three_filters(hashes):
    shared = {"hashes": hashes, "epochs": 3, "table_size": "2KiB"}
    filters = [SoonClassifier(**shared), *(UleenClassifier(relaxation=name, **shared) for name in ("min", "product"))]
    return [estimator.fit(*TRAIN).decision_function(IMAGES) for estimator in filters]


def test_with_one_hash_the_three_filters_are_the_same_model():
    soon, least, product = three_filters(1)
    assert np.array_equal(soon, least) and np.array_equal(soon, product)


def test_with_two_hashes_min_and_product_differ_only_where_both_reads_are_clear():
    gradients = {}
    for name, reads in itertools.product(("min", "product"), itertools.product((0, 1), repeat=2)):
        latents = (torch.tensor(reads) - 0.5).requires_grad_()
        output = Filters(4, 2, 2, 4, 2, name).combine(latents)
        output.backward()
        assert output == all(reads)
        gradients[name, reads] = latents.grad.tolist()
    for reads, gradient in {(0, 1): [1, 0], (1, 0): [0, 1], (1, 1): [1, 1]}.items():
        assert gradients["min", reads] == gradients["product", reads] == gradient
    assert (gradients["min", (0, 0)], gradients["product", (0, 0)]) == ([1, 1], [0, 0])
    _, least, product = three_filters(2)
    assert not np.array_equal(least, product)


@pytest.mark.parametrize("kind", [SoonClassifier, UleenClassifier])
@pytest.mark.parametrize("ensemble", ["joint", "separate"])
def test_pruned_ensembles_keep_their_share_of_tables_and_still_learn(kind, ensemble):
    estimator = kind(bits=6, tuple_size=[6, 8], entries=[16, 32], prune=0.25, ensemble=ensemble, epochs=12)
    model = estimator.fit(*TRAIN).model_
    assert [bank.entries.shape for bank in model.banks] == [(48, 16, 10), (36, 32, 10)]
    assert len(model.training.losses) == 4 + 12 and model.bias.any()
    assert estimator.score(*TEST) > 0.85


def test_pruning_keeps_the_tables_that_see_the_class():
    rows = np.random.default_rng(0).normal(size=(600, 40))
    estimator = SoonClassifier(bits=1, tuple_size=1, hashes=1, prune=0.96, epochs=6)
    model = estimator.fit(rows, (rows[:, 7] > 0) + 2 * (rows[:, 31] > 0)).model_
    assert model.bits.columns.ravel().tolist() == [7, 31]


@pytest.mark.parametrize("budget", [40, 700, 5000])
def test_a_budget_is_filled_and_never_passed(budget):
    model = SoonClassifier(table_size=budget, epochs=2).fit(*TRAIN).model_
    assert 0.9 * budget <= model.network.table_bytes <= budget


@pytest.mark.parametrize("kind", [SoonClassifier, UleenClassifier])
def test_any_number_of_threads_trains_the_same_tables(kind, monkeypatch):
    monkeypatch.setattr("lutsmith.jit.threads.core_count", lambda: 3)
    estimator = kind(tuple_size=[6, 7], table_size="8KiB", dropout=0.2, shift=1, prune=0.2, epochs=2)
    one, three = (estimator.set_params(n_jobs=jobs).fit(*TRAIN).decision_function(IMAGES) for jobs in (1, 3))
    assert np.array_equal(one, three)


def test_rows_are_drawn_by_their_weight():
    rows, labels = np.zeros((300, 2)), np.arange(300) % 3 == 0
    rows[:, 0] = np.random.default_rng(0).integers(0, 2, 300)
    assert not SoonClassifier(epochs=30).fit(rows, labels).predict(rows).any()
    assert SoonClassifier(epochs=30, class_weight={True: 9, False: 1}).fit(rows, labels).predict(rows).all()


def test_shifts_move_whole_pixels_and_bring_in_zeros():
    images = np.random.default_rng(0).integers(1, 256, (25, 5, 6, 3), np.uint8)
    shifts = np.array(list(itertools.product(range(-2, 3), repeat=2)), np.int16)
    moved = shifted_images(examples_of(images, np.arange(25) % 2), np.arange(25), shifts).reshape(images.shape)
    for image, (down, right), result in zip(images, shifts, moved, strict=True):
        padded = np.pad(image, ((2, 2), (2, 2), (0, 0)))
        assert np.array_equal(result, padded[2 - down : 7 - down, 2 - right : 8 - right])


def test_training_on_shifts_helps_with_moved_images():
    moved = np.roll(TEST[0], 1, axis=2)
    plain, shifted = (SoonClassifier(shift=shift, epochs=12).fit(*TRAIN).score(moved, TEST[1]) for shift in (0, 1))
    assert shifted > plain + 0.15


def test_jitter_moves_rows_by_less_than_the_gap_between_classes():
    labels = np.arange(200) % 2
    examples = examples_of(np.random.default_rng(0).normal(size=(200, 3)) + 100 * labels[:, None], labels)
    rng = np.random.default_rng(0)
    copies, own = jittered_copies(examples, 1.0, rng), examples.codes[examples.rows].astype(int)
    first, second = (copies[in_copies(examples, copies, rng).rows] - own for _ in range(2))
    assert (first != 0).mean() > 0.8 and (first != second).mean() > 0.8
    assert np.abs(first).max() < 0.1 * np.ptp(own, axis=0).min()


def test_random_tuples_read_every_bit_once_before_any_twice():
    wires = random_tuples(13, 4, 8, np.random.default_rng(0))
    assert [sorted(some.ravel()) for some in np.split(wires, 2)] == [[-1] * 3 + list(range(13))] * 2


def test_a_patch_holds_distinct_values_from_one_square_and_avoids_constant_pixels():
    images = np.random.default_rng(0).integers(0, 256, (50, 9, 12, 2), np.uint8)
    images[:, :, :5] = 0
    wires = patch_tuples(examples_of(images, np.arange(50) % 2), 3, 4, 6, 200, np.random.default_rng(0))
    down, across, _ = np.unravel_index(wires // 3, (9, 12, 2))
    assert np.ptp(down, axis=1).max() == np.ptp(across, axis=1).max() == 3 and across.min() == 5
    assert all(len(set(columns)) == 6 for columns in wires // 3) and set(wires.ravel() % 3) == {0, 1, 2}


@pytest.mark.parametrize(
    ("kind", "thresholds"),
    [("linear", [25, 50, 75]), ("distributive", [7, 26, 57]), ("gaussian", [13, 34, 54]), ("ripple", [4, 21, 128])],
)
def test_thermometers_place_their_thresholds_by_the_papers_formulas(kind, thresholds):
    values = (np.linspace(0, 10, 101) ** 2).astype(np.uint8)[:, None]
    assert thermometer_bits(examples_of(values, np.arange(101) % 2), 3, kind).constants.tolist() == thresholds


@pytest.mark.parametrize(("levels", "thresholds"), [(8, 2 ** np.arange(8)), (4, [2, 8, 32, 128]), (2, [8, 128])])
def test_the_reverse_ripple_thermometer_is_coins(levels, thresholds):
    examples = examples_of(np.arange(256, dtype=np.uint8)[:, None], np.arange(256) % 2)
    assert np.array_equal(thermometer_bits(examples, levels, "ripple").constants, thresholds)


def test_categories_and_missing_values_have_bits_of_their_own():
    table = pd.DataFrame({"air": ["dry", "damp", "wet"] * 40, "drift": [0.5, np.nan] * 60})
    labels = (table.air == "damp") ^ table.drift.isna()
    assert SoonClassifier(bits=2, epochs=60).fit(table, labels).score(table, labels) == 1


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"entries": 100}, IMAGES, "not a power of two.*64 or 128"),
        ({"tuple_size": 65}, IMAGES, "tuple_size=65 is not allowed"),
        ({"tuple_size": 9, "bits": 1}, IMAGES[:, 0], "wider than the 8 bits"),
        ({"tuple_size": [4, 5], "entries": [4, 8, 16]}, IMAGES, "make them agree"),
        ({"tuple_size": 2, "bits": 200, "entries": 65536}, IMAGES, "bytes of memory"),
        ({"table_size": 10, "entries": 64}, IMAGES, "too small.*80 bytes"),
        ({"shift": 1}, DIGITS.data, "shift needs images"),
        ({"shift": 8}, IMAGES, "out of sight"),
        ({"patch": 3}, DIGITS.data, "patch needs images"),
        ({"patch": 3, "tuple_size": 10}, IMAGES, "holds 9 values"),
        ({"jitter": 0.5}, IMAGES, "jitter is for tabular data"),
        ({"dropout": 1}, IMAGES, "dropout=1 is not allowed"),
    ],
)
def test_impossible_settings_are_refused_with_the_reason(settings, rows, message):
    with pytest.raises(LutsmithError, match=message):
        SoonClassifier(**settings).fit(rows, LABELS)
