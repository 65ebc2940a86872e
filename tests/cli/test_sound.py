"""From a folder of sounds to C that listens."""

import subprocess

import numpy as np
import pytest
import scipy.signal

import lutsmith
from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.model import AudioFrontend
from lutsmith.targets.base import Mismatch
from lutsmith.workflow.training import prepare

from support.samples import figures, predictions, run, saved, sound_folder, wav_bytes, word, word_folder
from support.tools import need

SAID = [(0.0, "up"), (1.83, "down"), (3.4, "down"), (6.01, "flat"), (9.3, "up")]
TRACK = "".join(f"{start}\t{start + 0.5}\t{label}\n" for start, label in SAID)
BOARD = """
#include <stdint.h>
#include <stdio.h>
struct { void begin(long) {} void println(const char *text) { puts(text); } } Serial;
struct {
    void (*heard)();
    int left;
    void onReceive(void (*callback)()) { heard = callback; }
    int begin(int channels, long rate) { return channels == 1 && rate == 16000; }
    int available() { return left; }
    int read(void *to, int most) { most = most < left ? most : left; left -= most; return fread(to, 1, most, stdin); }
} PDM;
void delay(int) {}
void setup(), loop();
int main() { for (setup(); !feof(stdin); loop()) PDM.left = 512, PDM.heard(); }
"""


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """A folder with the clips, in `words`, and their model."""
    root = tmp_path_factory.mktemp("words")
    lutsmith.train(word_folder(root / "words"), flash="7KiB", holdout=0, output=root / "m.lut")
    return root


def talk(rate=8000):
    rng = np.random.default_rng(5)
    samples = rng.normal(0, 0.003, round(9.95 * rate))
    for start, label in SAID:
        said = word(label, rng, rate)
        samples[round(start * rate) :][: len(said)] += said
    return samples


def pcm(samples):
    return np.rint(samples * 2**15).astype(np.int16)


def test_each_word_is_reported_once_at_its_time(words, tmp_path):
    path = saved(tmp_path / "talk.wav", wav_bytes(talk(44_100), 44_100))
    lines = predictions(words / "m.lut", path, "--timeline")
    assert [line["prediction"] for line in lines] == [label for _, label in SAID]
    assert np.allclose([float(line["start seconds"]) for line in lines], [start for start, _ in SAID], atol=0.15)
    assert [line["start"] for line in predictions(words / "m.lut", path)] == [line["start"] for line in lines]


@pytest.mark.parametrize("size", [0, 3, 300, 8000])
def test_silence_and_noise_are_no_word(words, size):
    white = np.random.default_rng(0).normal(size=200_000)
    rumble = scipy.signal.lfilter([0.25], [1, -0.97], white)
    hum = np.sin(2 * np.pi * 50 * np.arange(len(white)) / 8000) + 0.02 * white
    assert [lutsmith.load(words / "m.lut").listen((size * noise).round()) for noise in (white, rumble, hum)] == [[]] * 3


def test_a_silent_clip_is_pointed_out_and_opposite_phases_do_not_cancel(words, tmp_path, caplog):
    said = word("down", np.random.default_rng(1))
    for name, samples in {"a": np.c_[said, -said], "b": 0 * said, "c": [0.1], "d": np.pad(said, 5000)}.items():
        saved(tmp_path / f"{name}.wav", wav_bytes(samples))
    found = [line["prediction"] for line in predictions(words / "m.lut", tmp_path)]
    assert found == ["down", "background", "background", "down"]
    assert "no sound in 'b.wav', 'c.wav';" in caplog.text


@pytest.mark.parametrize(
    ("name", "track", "wanted"),
    [
        ("talk.txt", TRACK, (5, 0, 0)),
        ("talk.txt", TRACK.replace(".", ",").replace("\n", "\r\n\\\t-1\t4000\r\n").encode("utf-16"), (5, 0, 0)),
        ("talk.csv", "start,end,label\n" + TRACK.replace("\t", ",").replace("flat", "UP") + "8,8,down", (6, 2, 1)),
        ("other.txt", TRACK, (0, 0, 5)),
    ],
    ids=["Audacity", "commas and frequencies", "wrong marks", "no track"],
)
def test_evaluate_counts_misses_and_false_alarms(words, tmp_path, name, track, wanted):
    saved(tmp_path / name, track)
    found = figures("evaluate", words / "m.lut", saved(tmp_path / "talk.wav", wav_bytes(talk())))
    assert (found["words"], found["misses"], found["false_alarms"]) == wanted
    assert found["false_alarms_an_hour"] == pytest.approx(wanted[2] * 3600 / 9.95)


def test_a_timeline_serves_as_a_track(words, tmp_path):
    path = saved(tmp_path / "talk.wav", wav_bytes(talk()))
    run("predict", words / "m.lut", path, "--timeline", "-o", tmp_path / "talk.csv")
    found = figures("evaluate", words / "m.lut", path)
    assert (found["words"], found["misses"], found["false_alarms"]) == (5, 0, 0)


@pytest.mark.parametrize(("track", "cause"), [("1\t2\tup\n3\tup\n", "line 2 of"), ("800\t4000\tup", "in seconds")])
def test_a_bad_track_is_named(words, tmp_path, track, cause):
    saved(tmp_path / "talk.txt", track)
    with pytest.raises(LutsmithError, match=cause):
        run("evaluate", words / "m.lut", saved(tmp_path / "talk.wav", wav_bytes(talk())))


def test_clips_are_scored_by_their_folders_and_the_other_commands_work(words, tmp_path):
    assert figures("evaluate", words / "m.lut", words / "words")["accuracy"] == 1
    assert "a second of sound" in run("info", words / "m.lut")
    run("report", words / "m.lut", words / "words", "-o", tmp_path / "report.html")
    with pytest.raises(LutsmithError, match=r"spectrum stage, which Verilog cannot express.*--luts"):
        run("export", words / "m.lut", "--to", "verilog", "-o", tmp_path / "rtl")


def test_the_c_hears_wav_files_as_python_does_within_its_bounds(words, tmp_path):
    need("cc", "arm-none-eabi-gcc", "qemu-system-arm")
    model, path = lutsmith.load(words / "m.lut"), saved(tmp_path / "talk.wav", wav_bytes(talk()))
    folder = lutsmith.export(model, tmp_path / "c").folder
    assert "87,600 of them yours" in run("verify", words / "m.lut", folder, "--data", path, "--rows", 8)
    found = figures("profile", folder, "--mcu", "cortex-m4", "--data", path, "--rows", 20)
    assert found["sketch_bytes"] <= flash_bytes(model.network) <= 7 << 10
    assert 0 <= ram_bytes(model.network) - found["ram_bytes"] < 100
    assert found["mean_cycles"] == pytest.approx(figures("info", words / "m.lut")["step_instructions"], rel=0.15)
    with pytest.raises(LutsmithError, match="32 bits"):
        run("profile", folder, "--mcu", "atmega328p")
    saved(folder / "model.c", (folder / "model.c").read_text().replace("state->heard > 5", "state->heard > 2"))
    with pytest.raises(Mismatch, match="pushes"):
        run("verify", words / "m.lut", folder, "--data", path, "--rows", 8)


def test_the_sketch_prints_what_a_microphone_hears(words, tmp_path):
    need("c++")
    library = lutsmith.export(lutsmith.load(words / "m.lut"), tmp_path / "library", to="arduino").folder
    saved(tmp_path / "PDM.h", BOARD)
    sources = [library / "examples/Classify/Classify.ino", library / "src/model.c"]
    command = ["c++", "-Wall", "-Werror", "-I", tmp_path, "-I", library / "src", "-x", "c++", *sources]
    subprocess.run([*command, "-o", tmp_path / "sketch"], check=True)
    # Without the sketch's filter, this whine would fold down over the words.
    samples = np.pad(talk(16_000), (0, 16_000))
    samples += 0.3 * np.sin(2 * np.pi * 6900 * np.arange(len(samples)) / 16_000)
    printed = subprocess.run(tmp_path / "sketch", input=pcm(samples).tobytes(), capture_output=True, check=True).stdout
    assert printed.decode().split() == [label for _, label in SAID]


def test_a_folder_of_noise_is_the_background_and_is_cut_into_windows(tmp_path):
    for path in list(word_folder(tmp_path).glob("*/*")):
        path.rename(tmp_path / path.name)
    for folder in ("_background_noise_", "silence"):
        saved(tmp_path / folder / "fan.wav", wav_bytes(np.random.default_rng(len(folder)).normal(0, 0.1, 32_000)))
    dataset = prepare(tmp_path, target=1, group=2).dataset
    assert dataset.schema.labels == ("_background_noise_", "down", "flat", "up")
    assert dataset.schema.frontend.unreported == ("_background_noise_",)
    assert np.count_nonzero(dataset.train.labels == "_background_noise_") == 8
    assert len(np.unique(dataset.train.groups)) == 6 + 2


def test_steady_sounds_are_answered_window_by_window(tmp_path):
    model = lutsmith.train(sound_folder(tmp_path / "motor", 3, 3.1), effort=0.2, holdout=0, output=tmp_path / "m.lut")
    assert model.labels == ("high", "low") and not model.network.spectrum.has_level
    (line,) = predictions(tmp_path / "m.lut", tmp_path / "motor/low/low_speaker0_0.wav", "--timeline")
    assert (line["prediction"], line["end seconds"]) == ("low", "3")


@pytest.mark.parametrize("options", [{"flash": "2KiB"}, {"mcu": "atmega328p"}, {"luts": 300}, {"model": "soon"}])
def test_what_has_no_room_for_a_spectrum_starts_at_float_features_and_says_so(words, options, caplog):
    assert isinstance(prepare(words / "words", **options).dataset.schema.frontend, AudioFrontend)
    assert "starts at float features" in caplog.text
    with pytest.raises(LutsmithError, match=r"spectrum|no circuit"):
        prepare(words / "words", features="words", **options)
