"""Small tables, pictures, sounds and recordings, as users' files, and the commands run on them."""

import csv
import io
import json

import numpy as np
import pandas as pd
import soundfile
from PIL import Image
from typer.testing import CliRunner

from lutsmith.cli.main import app
from lutsmith.learn.registry import make_estimator

QUICK = ("--model", "bthowen")
UNTUNED = {"sharpness": 4, "augment": False, "differences": False}  # leaves the default learner nothing to choose
UNTUNED_OPTIONS = tuple(f"--set={name}={value}" for name, value in UNTUNED.items())


def run(*arguments):
    """A command's standard output, in this process. Its errors are raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def figures(*arguments):
    return json.loads(run(*arguments, "--json"))


def predictions(*arguments):
    return list(csv.DictReader(io.StringIO(run("predict", *arguments), newline="")))


def trained(dataset):
    part = dataset.train
    return dataset.attach(make_estimator(QUICK[1]).fit(part.rows, part.labels, groups=part.groups).model_)


def readings(rows=120, seed=0):
    """A machine fails when it is hot, or when it is damp and fast."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "temp (°C)": rng.normal(60, 10, rows).round(2),
            "rpm": rng.integers(900, 3000, rows),
            "air": rng.choice(["dry", "damp", "wet, salty"], rows),
            "drift": rng.normal(0, 1, rows).round(3),
        }
    )
    fails = (table["temp (°C)"] > 64) | ((table.air == "damp") & (table.rpm > 2000))
    table["fault"] = np.where(fails, "bearing", "none")
    table.loc[5::17, "drift"] = np.nan
    return table


def saved(path, content):
    """Write text, bytes or a data frame, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.to_csv(index=False, lineterminator="\n") if isinstance(content, pd.DataFrame) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture_bytes(pixels, form="PNG", **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, form, **options)
    return content.getvalue()


def picture_folder(root, count=12, seed=0, size=(24, 16)):
    """Pictures that are bright on the `left` or on the `right`."""
    rng = np.random.default_rng(seed)
    width, height = size
    for label, half in (("left", np.s_[: width // 2]), ("right", np.s_[width // 2 :])):
        for index in range(count):
            pixels = rng.integers(0, 60, (height, width, 3), np.uint8)
            pixels[:, half] += 180
            form = ("PNG", "JPEG")[index % 2]
            saved(root / label / f"{index}.{form}", picture_bytes(pixels, form))
    return root


def tone(hertz, seconds=0.4, rate=8000, seed=0):
    times = np.arange(round(seconds * rate)) / rate
    return 0.3 * np.sin(2 * np.pi * hertz * times) + np.random.default_rng(seed).normal(0, 0.002, len(times))


def wav_bytes(samples, rate=8000, subtype="PCM_16"):
    content = io.BytesIO()
    soundfile.write(content, samples, rate, subtype, format="WAV")
    return content.getvalue()


def sound_folder(root, count=10, seconds=0.4):
    """`low` and `high` tones, named like `low_speaker2_7.wav`."""
    for label, hertz in (("low", 300), ("high", 1500)):
        for index in range(count):
            samples = tone(hertz + 5 * index, seconds, seed=index)
            saved(root / label / f"{label}_speaker{index % 5}_{index}.wav", wav_bytes(samples))
    return root


def word(label, rng, rate=8000):
    """A whistle that goes `up`, `down` or stays `flat`, for about half a second."""
    ramp = np.linspace(0, 1, round(rng.uniform(0.35, 0.6) * rate))
    hertz = (
        rng.uniform(0.9, 1.1) * {"up": 500 + 1500 * ramp, "down": 2000 - 1500 * ramp, "flat": 1100 + 0 * ramp}[label]
    )
    return rng.uniform(0.1, 0.6) * np.sin(np.pi * ramp) * np.sin(2 * np.pi * np.cumsum(hertz) / rate)


def word_folder(root, count=12):
    rng = np.random.default_rng(0)
    for label in ("up", "down", "flat"):
        for index in range(count):
            samples = np.pad(word(label, rng), rng.integers(2000, size=2))
            saved(
                root / label / f"{label}_speaker{index % 6}_{index}.wav",
                wav_bytes(samples + rng.normal(0, 1e-3, len(samples))),
            )
    return root


def recording(label, seed, samples=160):
    """Seconds, and two axes in g that are `still` or `shaken`."""
    axes = np.random.default_rng(seed).normal(0, 0.5 if label == "shaken" else 0.02, (2, samples)).round(4)
    return pd.DataFrame({"time": np.arange(samples) / 50, "x": axes[0], "z": axes[1] + 1})


def recording_folder(root, count=6):
    for label in ("still", "shaken"):
        for index in range(count):
            saved(root / label / f"{index}.csv", recording(label, index))
    return root
