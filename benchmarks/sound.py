"""Words and vibration through a spectrum, with default settings and a budget.

    python benchmarks/sound.py FOLDER [words] [commands] [digits] [bearings] [speed] [--seeds 3] [--validation]

docs/sound.md says what FOLDER holds. --validation scores the parts on which the defaults were chosen.
"""

import argparse
import io
import subprocess
import sys
import tarfile
import time
import zlib
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from filters import print_row

from lutsmith import export, profile, train
from lutsmith.data import read_rows
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.runtime.clips import loud_span
from lutsmith.workflow.listening import Detection

BUDGET = {"flash": "24KiB", "mcu": "cortex-m4"}
COMMANDS = "speech_commands_v0.02_test.tar.gz"


@cache
def clips_in(archive):
    with tarfile.open(archive) as tar:
        contents = {each.name: tar.extractfile(each).read() for each in tar if each.name.endswith(".wav")}
    return {PurePosixPath(name): soundfile.read(io.BytesIO(data), dtype="int16")[0] for name, data in contents.items()}


def write(folder, clips, labels, is_test, rate):
    for number, (clip, label, tested) in enumerate(zip(clips, labels, is_test, strict=True)):
        (own := folder / ("test" if tested else "train") / str(label)).mkdir(parents=True, exist_ok=True)
        soundfile.write(own / f"{number}.wav", clip, rate)


def runs(data, seeds, **options):
    """Each seed's accuracy, seconds and model."""
    for seed in range(seeds):
        start = time.perf_counter()
        model = train(data, seed=seed, **options)
        seconds, test = time.perf_counter() - start, read_rows(model, data, labelled=True)
        yield np.mean(model.predict(test.rows) == test.labels), seconds, model


def spread(scores):
    return f"{np.median(scores):.1%} ({min(scores):.1%} to {max(scores):.1%})"


def report(name, found):
    """Prints a row, and gives the model of median accuracy."""
    scores, seconds, models = zip(*found, strict=True)
    sizes = (f"{max(size(model.network) for model in models):,}" for size in (flash_bytes, ram_bytes))
    print_row(name, spread(scores), *sizes, f"{np.median(seconds):.0f}")
    return models[np.argsort(scores)[len(scores) // 2]]


def recorded_noise(folder, rate, validation):
    """The clips of Speech Commands' `_silence_`: a tap, dishes, a bicycle, a voice, and white and pink noise."""
    clips = [clip for path, clip in sorted(clips_in(folder / COMMANDS).items()) if path.parent.name == "_silence_"]
    clips = [soxr.resample(clip.astype(float), 16_000, rate) for clip in (clips[:200] if validation else clips[200:])]
    return np.array([clip / clip.std() for clip in clips if clip.std() > 1])


def as_pcm(samples):
    return np.rint(samples).clip(-32768, 32767).astype(np.int16)


def streamed(model, clips, labels, noise, decibels):
    """The clips in random order, up to a second apart, in noise that lies so far under the median clip."""
    rng, rate, pieces, marks, at = np.random.default_rng(0), model.frontend.rate, [], [], 0
    for index in rng.permutation(len(clips)):
        pieces += [clips[index], np.zeros(rng.integers(rate), np.int16)]
        start, end = loud_span(clips[index], rate)
        marks += [((at + start) / rate, (at + end) / rate, labels[index])] * (
            labels[index] not in model.frontend.unreported
        )
        at += len(pieces[-2]) + len(pieces[-1])
    level = np.median(clips.std(axis=1)) * 10 ** (-decibels / 20)
    detection, samples = Detection(), as_pcm(np.concatenate(pieces) + level * np.resize(noise, at))
    detection.add(model.listen(samples), marks, at, rate)
    alone = len(model.listen(as_pcm(level * noise.ravel())))
    print(
        f"\nStreamed in noise at {decibels} dB: {detection.misses} of {detection.words} words missed, and "
        f"{detection.false_alarms} false alarms in {detection.seconds:.0f} s; "
        f"{alone} in {len(noise)} s of the noise alone."
    )


def words(folder, seeds, validation):
    data = np.load(folder / "signals/arabic_words.npz")
    kept = np.isin(data["split"], (0, 1 if validation else 2))
    companded = data["x"][kept] / 127
    clips = as_pcm(32767 * np.sign(companded) * (256 ** np.abs(companded) - 1) / 255)
    labels, is_test = data["y"][kept].astype(str), data["split"][kept] > 0
    with TemporaryDirectory() as name:
        write(Path(name), clips, labels, is_test, 8000)
        model = report("Arabic words", found := list(runs(name, seeds, **BUDGET)))
    clips, labels, rng = clips[is_test], labels[is_test], np.random.default_rng(0)
    recorded = recorded_noise(folder, 8000, validation)
    for kind, noise in (("recorded", rng.choice(recorded, len(clips))), ("white", rng.normal(size=clips.shape))):
        noisy = as_pcm(clips + noise * clips.std(axis=1, keepdims=True) / 10**0.5)
        print_row(f"in {kind} noise at 10 dB", spread([np.mean(each.predict(noisy) == labels) for *_, each in found]))
    print(f"\nMean probability of the answer: {model.predict_proba(clips).max(axis=1).mean():.1%}.")
    streamed(model, clips, labels.tolist(), recorded, 25)
    for colour, power in (("white", 0), ("pink", 0.5), ("brown", 1)):
        bins = np.fft.rfft(rng.normal(size=1200 * 8000))
        noise = np.fft.irfft(bins * (np.arange(len(bins)) + 1200 * 40.0) ** -power)
        print(
            f"20 minutes of {colour} noise at -20 dBFS: {len(model.listen(as_pcm(3277 * noise / noise.std())))} words."
        )


def commands(folder, seeds, validation):
    """A fifth of the speakers are the test part, and another fifth the validation part."""
    paths, clips = zip(*clips_in(folder / COMMANDS).items(), strict=True)
    fifths = np.array([zlib.crc32(path.name.split("_nohash")[0].split("_")[-1].encode()) % 5 for path in paths])
    kept = np.flatnonzero(fifths >= validation)
    with TemporaryDirectory() as name:
        labels = [paths[at].parent.name for at in kept]
        write(Path(name, "data"), [clips[at] for at in kept], labels, fifths[kept] == validation, 16_000)
        model = report("Speech Commands", runs(Path(name, "data"), seeds, **BUDGET, ram="8KiB"))
        test = read_rows(model, Path(name, "data"), labelled=True)
        print(f"\nMean probability of the answer: {model.predict_proba(test.rows).max(axis=1).mean():.1%}.")
        export(model, Path(name, "c"))
        speech = test.rows[np.random.default_rng(0).permutation(len(test))].reshape(-1, 1)
        for mcu in ("cortex-m4", "cortex-m0"):
            found = profile(Path(name, "c"), mcu, recordings=[speech])
            print(
                f"{mcu}: {found.sketch_bytes:,} bytes of flash, {found.ram_bytes:,} of RAM, "
                f"{found.mean_cycles * 16_000:,} instructions a second, and {found.cycles:,} in the slowest push."
            )


def speed(folder, seeds, validation):
    """The whole command, with no test part, so it fits twice."""
    paths, clips = zip(*clips_in(folder / COMMANDS).items(), strict=True)
    kept = np.random.default_rng(0).permutation(len(clips))[:4000]
    with TemporaryDirectory() as name:
        write(Path(name), [clips[at] for at in kept], [paths[at].parent.name for at in kept], [False] * 4000, 16_000)
        jobs = {
            "Training on 4,000 clips": ["train", f"{name}/train", "--flash", "24KiB", "-o", f"{name}/m.lut"],
            "Hearing an hour of sound": ["predict", f"{name}/m.lut", f"{name}/hour.wav"],
        }
        soundfile.write(f"{name}/hour.wav", np.concatenate(clips)[: 3600 * 16_000], 16_000)
        for job, arguments in jobs.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "lutsmith", *arguments], check=True, capture_output=True)
            print(f"{job} takes {time.perf_counter() - start:.1f} s.")


def digits(folder, seeds, validation):
    """Takes 25 to 49 are the validation part. Of the speaker who is left out, the others are scored."""
    paths, clips = zip(*clips_in(folder / "fsdd.tar.gz").items(), strict=True)
    labels, speakers, takes = np.array([path.stem.split("_") for path in paths]).T
    is_later, by_speaker = takes.astype(int) >= 25, []
    for speaker in np.unique(speakers):
        kept = np.flatnonzero(is_later if validation else (speakers != speaker) | ~is_later)
        with TemporaryDirectory() as name:
            write(Path(name), [clips[at] for at in kept], labels[kept], speakers[kept] == speaker, 8000)
            by_speaker += runs(name, 1, **BUDGET)
    report("Spoken digits, by speaker", by_speaker)
    print(f"\nMean over the speakers: {np.mean([score for score, *_ in by_speaker]):.1%}.")


def bearings(folder, seeds, validation):
    """The nine faults, in windows of 2,048 samples. Training is at a load of 1, and validation at 0."""
    data, arrays = dict(np.load(folder / "signals/bearings.npz")), {}
    takes = [
        take[: len(take) // 2048 * 2048].reshape(-1, 2048) for take in np.split(data["signal"], data["start"][1:-1])
    ]
    for part, loads in (("train", [1]), ("test", [0] if validation else [2, 3])):
        chosen = np.flatnonzero(np.isin(data["load_hp"], loads) & (data["y"] > 0))
        arrays[f"x_{part}"] = np.concatenate([takes[at] for at in chosen])
        arrays[f"y_{part}"] = data["y"][chosen].repeat([len(takes[at]) for at in chosen])
    with TemporaryDirectory() as name:
        np.savez(path := Path(name, "bearings.npz"), **arrays)
        report("Bearings", runs(path, seeds, axes="time", rate=12_000, flash="6KiB"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (words, commands, digits, bearings, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        print_row("Data", "Accuracy: median (range)", "Flash", "RAM", "Seconds", heads=True)
        parts[part](arguments.folder, arguments.seeds, arguments.validation)
        print()
