"""Public data sets, by name, read from their official downloads."""

import gzip
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lutsmith.data.arrays import Arrays, array_dataset
from lutsmith.data.datasets.downloads import cache_folder, fetch
from lutsmith.data.labels import classes_of
from lutsmith.data.media import audio
from lutsmith.data.media.decoding import mono
from lutsmith.data.media.folders import read_files
from lutsmith.data.parts import Dataset, Options, Part, Schema, group_keys
from lutsmith.data.sources import File, files_in, reading
from lutsmith.data.tabular.records import split_records
from lutsmith.model import Array, AudioFrontend, Frontend, ImageFrontend

_IDX_FILES = {
    "x_train": "train-images-idx3-ubyte.gz",
    "y_train": "train-labels-idx1-ubyte.gz",
    "x_test": "t10k-images-idx3-ubyte.gz",
    "y_test": "t10k-labels-idx1-ubyte.gz",
}
_KEYWORDS = ("down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes")
# MLPerf Tiny's framing: 49 frames of 10 coefficients a second.
_KWS = AudioFrontend(
    rate=16_000, frame=480, hop=320, fft=512, bands=40, low_hz=20, high_hz=4000, coefficients=10, span=49, steps=49
)  # fmt: skip


def load_named(name: str) -> Dataset:
    """`NAME.npz` in the cache folder, if it is there, stands in for the download."""
    saved = cache_folder() / f"{name}.npz"
    if saved.is_file():
        return _from_arrays(name, dict(Arrays(saved)))
    with reading(f"the files in {cache_folder() / name}", ValueError, IndexError):
        return LOADERS[name](name)


def _test_mask(count: int, share: int = 3) -> Array:
    """One row in `share`, as BTHOWeN chose them. Published results on the UCI sets use this split."""
    return np.isin(np.arange(count), _shuffled(count)[: count // share])


def _shuffled(count: int) -> Array:
    return np.random.RandomState(123).permutation(count)


def _from_arrays(name: str, arrays: dict[str, Array]) -> Dataset:
    if "x" in arrays and "y" in arrays:
        test, train = np.split(_shuffled(len(arrays["x"])), [len(arrays["x"]) // 3])
        for key in "xy":
            whole = arrays.pop(key)
            arrays |= {f"{key}_train": whole[train], f"{key}_test": whole[test]}
    return array_dataset(arrays, name, Options())


def _idx(name: str) -> Dataset:
    arrays = {}
    for key, file in _IDX_FILES.items():
        content = gzip.decompress(fetch(name, file).read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4).tolist()
        arrays[key] = np.frombuffer(content, np.uint8, math.prod(shape), 4 + 4 * len(shape)).reshape(shape)
    return _from_arrays(name, arrays | {key: arrays[key].astype(np.int64) for key in ("y_train", "y_test")})


def _cifar10(name: str) -> Dataset:
    with files_in(fetch(name, "cifar-10-binary.tar.gz")) as files:
        batches = {file.path.name: file.read() for file in files if file.suffix == ".bin"}
    arrays = {}
    for part, prefix in (("train", "data_batch"), ("test", "test_batch")):
        content = b"".join(batches[key] for key in sorted(batches) if key.startswith(prefix))
        records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)  # a label, then three planes
        arrays[f"x_{part}"] = np.moveaxis(records[:, 1:].reshape(-1, 3, 32, 32), 1, 3).copy()
        arrays[f"y_{part}"] = records[:, 0].astype(np.int64)
    return _from_arrays(name, arrays)


def _uci(
    name: str, train: Sequence[str], test: Sequence[str] = (), inputs: slice = slice(-1), label: int = -1
) -> Dataset:
    arrays = {}
    for suffix, files in ({"_train": train, "_test": test} if test else {"": train}).items():
        text = b"\n".join(_uncompressed(fetch(name, file)) for file in files).decode()
        cells = np.array(list(filter(None, split_records(text.replace(",", " "), " ")[0])))
        labels = cells[:, label]
        arrays["x" + suffix] = cells[:, inputs].astype(np.float32)
        arrays["y" + suffix] = labels.astype(np.int64) if np.char.isdigit(labels).all() else labels
    return _from_arrays(name, arrays)


def _uncompressed(path: Path) -> bytes:
    import unlzw3

    return unlzw3.unlzw(path.read_bytes()) if path.suffix == ".Z" else path.read_bytes()


def _from_parts(name: str, train: Part, test: Part, frontend: Frontend, description: str) -> Dataset:
    assert train.labels is not None
    schema = Schema(train.rows.shape[1:], classes_of(train.labels, name, "download it again"), frontend)
    return Dataset(train, test, schema, description)


def _resplit(files: list[File], label: Callable[[File], str], frontend: Frontend, share: int) -> list[Part]:
    """Training and test parts, divided by file, for a set that has no labelled split of its own."""
    files = sorted(files, key=lambda file: file.path)
    labels = np.array([label(file) for file in files])
    whole = read_files(files, frontend, Options(), labels)
    places = {str(file.path): at for at, file in enumerate(files)}
    tested = _test_mask(len(files), share)[[places[name] for name in whole.files]]  # type: ignore[union-attr]
    return [whole.take(np.flatnonzero(mask)) for mask in (~tested, tested)]


def _wake_words(name: str) -> Dataset:
    frontend = ImageFrontend(height=96, width=96, colour=False)
    with files_in(fetch(name, "vw_coco2014_96.tar.gz")) as files:
        pictures = [file for file in files if file.suffix == ".jpg"]
        train, test = _resplit(pictures, lambda file: file.path.parent.name, frontend, share=10)
    return _from_parts(name, train, test, frontend, "96 x 96 grey pixels")


def _toy_car(name: str) -> Dataset:
    """Only the test folder has anomalies to learn from, so it alone is used."""
    frontend = audio.for_machines(16_000, 1.0)
    with files_in(fetch(name, "dev_data_ToyCar.zip")) as files:
        clips = [file for file in files if file.suffix == ".wav" and file.path.parent.name == "test"]
        train, test = _resplit(clips, lambda file: file.path.name.split("_")[0], frontend, share=3)
    return _from_parts(name, train, test, frontend, audio.describe(frontend))


def _keywords(name: str) -> Dataset:
    def spoken(files: list[File]) -> Part:
        clips = sorted((file for file in files if file.suffix == ".wav"), key=lambda file: file.path)
        words = [file.path.parent.name.strip("_") for file in clips]
        labels = np.array([word if word in (*_KEYWORDS, "silence") else "unknown" for word in words])
        speakers = group_keys([file.path.name.split("_")[0] for file in clips])
        return replace(read_files(clips, _KWS, Options(), labels, speakers), files=None, starts=None)

    def silence(file: File, group: int) -> Part:
        samples = mono(file, _KWS.rate)
        rows = np.concatenate([audio.features(_KWS, samples[start:]) for start in (0, _KWS.rate // 2)])
        return Part(rows, np.full(len(rows), "silence"), np.full(len(rows), group))

    with files_in(fetch(name, "speech_commands_v0.02.tar.gz")) as files:
        lists = [file for file in files if file.path.name in ("validation_list.txt", "testing_list.txt")]
        unused = {line for file in lists for line in file.read().decode().split()}
        unused.add("_background_noise_/running_tap.wav")
        files = [file for file in files if "/".join(file.path.parts[-2:]) not in unused]
        noises = [file for file in files if file.path.parent.name == "_background_noise_"]
        parts = [spoken([file for file in files if file not in noises])]
        parts += [silence(file, -1 - at) for at, file in enumerate(noises) if file.suffix == ".wav"]
    with files_in(fetch(name, "speech_commands_test_set_v0.02.tar.gz")) as files:
        test = spoken(files)
    return _from_parts(name, Part.join(parts), test, _KWS, audio.describe(_KWS))


LOADERS: dict[str, Callable[[str], Dataset]] = {
    "mnist": _idx,
    "fashion-mnist": _idx,
    "cifar10": _cifar10,
    "ecoli": partial(_uci, train=["ecoli.data"], inputs=slice(1, -1)),
    "iris": partial(_uci, train=["iris.data"]),
    "letter": partial(_uci, train=["letter-recognition.data"], inputs=slice(1, None), label=0),
    "satimage": partial(_uci, train=["sat.trn"], test=["sat.tst"]),
    "shuttle": partial(_uci, train=["shuttle.trn.Z"], test=["shuttle.tst"]),
    "vehicle": partial(_uci, train=[f"xa{letter}.dat" for letter in "abcdefghi"]),
    "vowel": partial(_uci, train=["vowel-context.data"], inputs=slice(3, -1)),
    "wine": partial(_uci, train=["wine.data"], inputs=slice(1, None), label=0),
    "kws": _keywords,
    "toyadmos": _toy_car,
    "vww": _wake_words,
}
