import sys

import librosa.filters
import numpy as np
import pytest
import scipy.fft
import scipy.signal

from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.media import audio
from lutsmith.errors import LutsmithError, MissingTool

from support.samples import saved, sound_folder, tone, trained, wav_bytes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(load_dataset(sound_folder(tmp_path_factory.mktemp("sounds"))))


def reference_bands(frontend, samples):
    """The recipe's first steps, by SciPy and librosa."""
    window = scipy.signal.get_window("hann", frontend.frame)
    spectra = scipy.signal.stft(
        samples, 1, window, frontend.frame, frontend.frame - frontend.hop, frontend.fft, boundary=None, padded=False
    )[2]
    triangles = librosa.filters.mel(
        sr=frontend.rate, n_fft=frontend.fft, n_mels=frontend.bands, fmin=frontend.low_hz, fmax=frontend.high_hz,
        htk=True, norm=None, dtype=float,
    )  # fmt: skip
    return (triangles @ np.abs(spectra * window.sum()) ** 2).T


@pytest.mark.parametrize("rate", [8000, 11_025])
def test_mfccs_follow_their_recipe(rate):
    frontend = audio.for_words(rate)
    samples = np.concatenate([tone(500, 0.1, rate) / 100, tone(700, 0.2, rate), tone(1900, 0.1, rate), np.zeros(900)])
    bands = reference_bands(frontend, samples)
    loud = np.flatnonzero(10 * np.log10(bands.sum(axis=1) / bands.sum(axis=1).max() + 1e-30) >= -frontend.trim_db)
    bands = bands[loud[0] : loud[-1] + 1]
    levels = 10 * np.log10(bands + 1e-4 * bands.max() + 1e-10)
    mfccs = scipy.fft.dct((levels - levels.mean()) / (levels.std() + 0.001), norm="ortho")[:, : frontend.coefficients]
    steps = np.repeat(mfccs, frontend.steps, axis=0).reshape(frontend.steps, len(mfccs), -1).mean(axis=1)
    assert 20 < len(mfccs) < 36
    np.testing.assert_allclose(audio.features(frontend, samples), steps[None], atol=1e-5)


def test_log_mel_follows_its_recipe():
    frontend, samples = audio.for_machines(16_000, 1.0), tone(440, 2.2, 16_000)
    levels = 10 * np.log10(reference_bands(frontend, samples)[: 2 * frontend.span] + 1e-10)
    steps = np.repeat(levels, frontend.steps, axis=0).reshape(2, frontend.steps, frontend.span, -1).mean(axis=2)
    np.testing.assert_allclose(audio.features(frontend, samples), steps, atol=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        wav_bytes(tone(1520, rate=44_100), 44_100, "PCM_24"),
        wav_bytes(np.transpose([tone(1520), tone(1520, seed=1)])),
        wav_bytes(tone(1520) / 30, subtype="FLOAT"),
        wav_bytes(tone(1520), subtype="PCM_U8"),
        wav_bytes(np.pad(tone(1520), 4000)),
    ],
    ids=["44.1 kHz", "stereo", "quiet", "8 bits", "amid silence"],
)
def test_rate_channels_level_and_silence_do_not_change_the_word(tmp_path, model, content):
    assert model.predict(read_rows(model, saved(tmp_path / "a.WAV", content)).rows).tolist() == ["high"]


@pytest.mark.parametrize("samples", [np.zeros(3000), np.array([0.5])])
def test_silence_and_clicks_give_finite_rows(tmp_path, model, samples):
    assert np.isfinite(read_rows(model, saved(tmp_path / "a.wav", wav_bytes(samples))).rows).all()


def test_long_clips_are_machines_and_their_windows_share_a_group(tmp_path):
    dataset = load_dataset(sound_folder(tmp_path, 3, seconds=3.1))
    assert dataset.schema.frontend.coefficients == 0
    assert np.array_equal(dataset.train.groups, np.repeat(np.arange(6), 3))
    assert len(load_dataset(tmp_path, Options(features="mfcc")).train) == 6


def test_labels_and_speakers_may_be_parts_of_file_names(tmp_path):
    for path in list(sound_folder(tmp_path).glob("*/*")):
        path.rename(tmp_path / path.name)
    dataset = load_dataset(tmp_path, Options(target="1", group="2"))
    assert np.array_equal(dataset.train.groups, np.tile(np.repeat(np.arange(5), 2), 2))
    assert read_rows(trained(dataset), tmp_path, labelled=True).labels.tolist() == ["high"] * 10 + ["low"] * 10
    with pytest.raises(LutsmithError, match="has parts 1 to 3, not 'speaker'"):
        load_dataset(tmp_path, Options(target="1", group="speaker"))


@pytest.mark.parametrize("content", [b"RIFF", wav_bytes(np.zeros(0))], ids=["truncated", "empty"])
def test_a_bad_sound_is_named(tmp_path, model, content):
    with pytest.raises(LutsmithError, match=r"bad\.wav"):
        read_rows(model, saved(tmp_path / "bad.wav", content))


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    sound_folder(tmp_path, 2)
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(MissingTool, match=r"'audio' extra; run: .*soundfile"):
        load_dataset(tmp_path)
