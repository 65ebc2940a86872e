"""Learning through a spectrum."""

import numpy as np
import pytest
import torch

from lutsmith import LUTClassifier
from lutsmith.data import Options
from lutsmith.data.loading import read_dataset
from lutsmith.errors import LutsmithError
from lutsmith.format.container import to_bytes
from lutsmith.learn.spectral.descent import Descent
from lutsmith.learn.spectral.design import mel_spectrum
from lutsmith.learn.spectral.kernels import LANES, SLOPE_REACH, Parameters, Sums, add_gradients
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.model import SignalFrontend

from support.samples import saved, tone, wav_bytes

FAST = SignalFrontend(channels=("x",), length=512, hop=512, rate=4000.0)


def hums(count, seed=0):
    """A faint tone of one of three pitches, in noise."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    tones = np.sin((0.9 + 0.5 * labels[:, None]) * np.arange(512) + rng.uniform(0, 7, (count, 1)))
    return tones + rng.normal(size=tones.shape), labels


def fitted(rows, labels, **settings):
    return LUTClassifier(**{"axes": "time", "frontend": FAST, "effort": 0.3} | settings).fit(rows, labels).model_


class Ramp(torch.autograd.Function):
    @staticmethod
    def forward(context, heights):
        context.save_for_backward(heights)
        return (2 * heights + 0.5).clamp(0, 1)

    @staticmethod
    def backward(context, gradient):
        return gradient * (1 - context.saved_tensors[0].abs() / SLOPE_REACH).clamp(min=0) / SLOPE_REACH


def test_the_gradients_are_autograds():
    rng, (rows, frames, width, taps, bits, count, classes) = np.random.default_rng(0), (16, 14, 4, 3, 5, 30, 3)
    values, targets = rng.normal(size=(rows, frames, width)).astype("f"), rng.integers(classes, size=rows, dtype="i")
    descent = Descent(np.abs(values), taps, bits, count, classes, rng)
    shapes = (bits, taps * width), (bits,), (count, classes), (classes,)
    weights, constants, votes, bias = learned = [0.3 * rng.normal(size=shape).astype("f") for shape in shapes]
    shapes = (2, *weights.shape), (bits, LANES), votes.shape, bias.shape, (1,), (2, count, LANES)
    sums = Sums(*(np.zeros(shape, "f") for shape in shapes))
    lanes = np.ascontiguousarray(np.moveaxis(values.reshape(2, LANES, frames, width), 1, 3))
    given = Parameters(weights, constants, *descent._wiring, np.zeros(count, "f"), votes, bias)
    add_gradients(lanes, targets, given, 2.0, 0.1, True, sums)

    weights, constants, votes, bias = learned = [torch.tensor(each, requires_grad=True) for each in learned]
    recent = torch.tensor(values).flatten(1).unfold(1, taps * width, width)
    ramps, tables, counts = Ramp.apply(recent @ weights.T - constants), descent.tables, []
    for wires, delays, patterns, (start, stop) in zip(
        tables.wires, tables.delays, tables.patterns, tables.spans - taps + 1, strict=True
    ):
        pins = [
            (ramps[:, start - d : stop - d, w], p) for w, d, p in zip(wires, delays, patterns, strict=True) if w >= 0
        ]
        counts.append(1 + torch.stack([pin if is_set else 1 - pin for pin, is_set in pins]).prod(0).sum(1))
    counts = torch.stack(counts, 1)
    fractions, octaves = torch.frexp(counts.detach())
    logs = counts.log2() + (octaves + 2 * fractions - 2 - counts.log2()).detach()  # drawn straight, with a smooth slope
    loss = torch.nn.functional.cross_entropy(
        logs @ votes + bias, torch.tensor(targets).long(), reduction="sum", label_smoothing=0.1
    )
    loss.backward()
    for found, wanted in zip((sums.weights.sum(0), sums.constants.sum(1), sums.votes, sums.bias), learned, strict=True):
        np.testing.assert_allclose(found, wanted.grad, rtol=1e-3, atol=1e-3)


def test_a_fast_signal_gets_a_spectrum_within_its_budgets_whatever_the_threads():
    model, (rows, labels) = fitted(*hums(150), flash="4KiB", ram=800, n_jobs=2), hums(300, 1)
    assert model.network.spectrum and np.mean(model.predict(rows) == labels) > 0.97
    assert flash_bytes(model.network) <= 4096 and ram_bytes(model.network) <= 800
    again = LUTClassifier(**model.training.settings, frontend=FAST, n_jobs=1).fit(*hums(150)).model_
    assert to_bytes(again.network) == to_bytes(model.network)


def test_a_spectrum_loses_where_only_the_sign_tells():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    rows = (2 * labels[:, None] - 1) * rng.exponential(size=(200, 512))
    assert fitted(rows, labels, effort=0.1).network.spectrum is None


@pytest.mark.parametrize(
    ("settings", "cause"), [({"mcu": "atmega328p"}, "32 bits"), ({"flash": 2000}, "too small for a spectrum")]
)
def test_a_spectrum_that_is_asked_for_and_cannot_fit_is_refused(settings, cause):
    with pytest.raises(LutsmithError, match=cause):
        fitted(*hums(30), spectrum=True, **settings)


@pytest.mark.parametrize("rate", [4000, 6000, 8000, 11_025, 12_000, 16_000])
@pytest.mark.parametrize("seconds", [0.3, 1.2, 1.9])
def test_words_of_any_rate_and_length_get_a_spectrum_that_fits_their_hop(rate, seconds, tmp_path):
    for label in "ab":
        saved(tmp_path / label / "0.wav", wav_bytes(np.pad(tone(500, seconds, rate), rate // 4), rate))
    dataset = read_dataset(tmp_path, Options(), None, slides=True)
    sound = dataset.schema.frontend
    spectrum = mel_spectrum(sound, dataset.train.rows)
    assert sound.longest_clip and sound.length >= seconds * rate
    assert sound.hop % spectrum.hop == 0 and 30 <= spectrum.frames <= 36
