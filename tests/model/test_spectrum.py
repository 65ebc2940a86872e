"""The spectrum against floats, its fast path against its meaning, and the reports of words."""

import numpy as np
import pytest
import scipy.signal

from lutsmith.errors import InvalidModel, LutsmithError
from lutsmith.model import Spectrum, WordHead
from lutsmith.model.interpreter import interpret
from lutsmith.runtime.listening import stream_scores
from lutsmith.runtime.spectra import window_logs

from support.models import random_signals, spectral_model

DB_A_STEP = 20 * np.log10(2) / 8


def one_frame(frame):
    return Spectrum(frame, 1, frame, frame, np.linspace(1, frame // 2, 12).round().astype(int))


def float_logs(spectrum, frames):
    window = scipy.signal.get_window("hann", spectrum.frame)
    magnitudes = np.abs(np.fft.rfft(np.diff(frames.astype(float), prepend=0) * window))
    bins, corners = np.arange(magnitudes.shape[1]), np.lib.stride_tricks.sliding_window_view(spectrum.edges, 3)
    triangles = np.array([np.interp(bins, three, [0, 1, 0]) for three in corners])
    return 16 + 8 * np.log2(magnitudes @ (triangles / triangles.sum(axis=1, keepdims=True)).T + 1e-9)


def hardest(frame):
    """Full-scale waves at every bin, clipped and not, and single clicks."""
    waves = np.sin(2 * np.pi * np.outer(np.arange(frame // 2 + 1), np.arange(frame)) / frame + 0.7)
    clicks = np.eye(frame)[:: frame // 32] * 2 - 1
    return (32767.5 * np.concatenate([waves, np.sign(waves), clicks]) - 0.5).round().astype(np.int16)


@pytest.mark.parametrize("frame", [32, 256, 1024])
@pytest.mark.parametrize("size", [1, 30, 100_000], ids=["quiet", "middling", "full scale"])
def test_noise_of_any_level_is_within_a_decibel_and_a_half_of_floats(frame, size):
    spectrum, rng = one_frame(frame), np.random.default_rng(0)
    frames = (size * rng.normal(size=(100, frame))).round().clip(-32768, 32767).astype(np.int16)
    wanted = float_logs(spectrum, frames)
    errors = (spectrum.evaluate(frames) - wanted)[wanted > np.maximum(8, wanted.max(axis=1, keepdims=True) - 50)]
    assert len(errors) > 900 and np.abs(errors + 0.8).max() * DB_A_STEP < 1.5  # rounding down loses 0.8 on average


@pytest.mark.parametrize("frame", [32, 512, 1024])
def test_the_loudest_inputs_do_not_overflow_32_bits(frame):
    spectrum, frames = one_frame(frame), hardest(frame)
    exact, wanted = spectrum.evaluate(frames), float_logs(spectrum, frames)  # the first is worked out in 64 bits
    assert np.array_equal(window_logs(spectrum, frames, np.arange(len(frames)))[:, 0], exact)
    is_loud = wanted > np.maximum(100, wanted.max(axis=1, keepdims=True) - 30)
    assert np.abs(exact - wanted)[is_loud].max() * DB_A_STEP < 2.5


def test_the_level_rises_at_once_and_falls_slowly_to_its_floor():
    spectrum = Spectrum(32, 1, 32, 32, [1, 4, 8, 16], floor=50, decay=24, depth=40)
    logs = np.array([[20, 5], [56, 30], [30, 0], [30, 0], [30, 0], [30, 0], [30, 0]], np.int16)
    assert spectrum.levelled(logs).tolist() == [[10, 0], [40, 14], [16, 0], [17, 0], [19, 0], [20, 0], [20, 0]]


@pytest.mark.parametrize("seed", range(6))
def test_fast_prediction_equals_the_stages_meaning(seed):
    model = spectral_model(seed)
    rows = random_signals(21, *model.inputs.shape, seed)
    assert np.array_equal(model.scores(rows), interpret(model.network, rows.reshape(21, -1)))


def test_a_stream_never_looks_ahead_and_starts_as_a_row_does():
    model = spectral_model(1, words=True, frames=20, tables=40, bits=16)
    length, hop = model.frontend.length, model.frontend.hop
    samples = random_signals(8, length, 1).ravel()
    scores = stream_scores(model.network, samples, 1)
    early = model.network.lead_in // hop
    assert len(scores) == 1 + early + 7 * length // hop and len(np.unique(scores, axis=0)) > 3
    assert np.array_equal(scores[: early + 4], stream_scores(model.network, samples[: length + 3 * hop], 1))
    assert np.array_equal(scores[:1], model.scores(np.pad(samples, (early * hop, 0))[None, :length]))


def test_the_clearest_find_is_reported_once_and_background_never():
    head = WordHead([0, 0, 0], ("yes", "no", "background"), unreported=(2,), lead=3, wait=1, rest=2)
    yes, no, quiet, unsure = [5, 0, 0], [0, 9, 0], [0, 0, 50], [2, 0, 0]
    scores = np.array([quiet, unsure, yes, no, no, no, yes, quiet, quiet, quiet, unsure, no])
    assert [found.tolist() for found in head.reports(scores)] == [[3, 7], [3, 6]]


@pytest.mark.parametrize("change", [{"frame": 48}, {"edges": [1, 2, 3, 200]}, {"edges": [1, 2, 70, 71]}, {"hop": 1}])
def test_a_spectrum_that_could_overflow_or_read_outside_is_refused(change):
    with pytest.raises(InvalidModel):
        Spectrum(**{"length": 999, "channels": 1, "frame": 256, "hop": 99, "edges": [1, 2, 3, 4]} | change)


def test_floats_from_a_sound_library_are_not_taken_for_silence():
    model = spectral_model(1, words=True)
    samples = np.sin(np.arange(model.frontend.length))
    for hear in (model.listen, lambda clip: model.predict([clip])):
        with pytest.raises(LutsmithError, match="multiply them by 32768"):
            hear(samples)
