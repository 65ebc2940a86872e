"""Named data sets, from a server on this machine that has small files in the official layouts."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.metadata import version

import numpy as np
import pytest

from lutsmith.data import load_dataset, read_rows
from lutsmith.data.datasets import downloads, named
from lutsmith.errors import LutsmithError

from support.samples import picture_bytes, saved, tone, trained, wav_bytes

RNG = np.random.default_rng(0)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Offers a file for download, and makes its checksum the expected one."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "server"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("LUTSMITH_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("LUTSMITH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "SHA256", {})

    def offer(name, file, content):
        path = saved(tmp_path / "server" / name / file, content)
        downloads.SHA256.setdefault(name, {})[file] = hashlib.sha256(path.read_bytes()).hexdigest()
        return path

    yield offer
    server.shutdown()
    server.server_close()


def tarred(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def unix_compressed(text):
    """The `.Z` format with every byte as its own 9-bit code, which is valid for under 256 of them."""
    codes = sum(byte << 9 * at for at, byte in enumerate(text.encode()))
    return b"\x1f\x9d\x90" + codes.to_bytes(-(-9 * len(text) // 8), "little")


@pytest.mark.parametrize("name", ["mnist", "fashion-mnist"])
def test_idx_files_download_once(serve, name):
    x, y = RNG.integers(0, 256, (9, 28, 28), np.uint8), np.arange(9, dtype=np.uint8) % 3
    paths = []
    for prefix, rows in (("train", np.s_[:6]), ("t10k", np.s_[6:])):
        for kind, array in (("images-idx3", x[rows]), ("labels-idx1", y[rows])):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            paths.append(serve(name, f"{prefix}-{kind}-ubyte.gz", gzip.compress(header + array.tobytes())))
    dataset = load_dataset(name)
    assert np.array_equal(dataset.train.rows, x[:6]) and np.array_equal(dataset.train.labels, y[:6])
    for path in paths:
        path.unlink()
    assert np.array_equal(read_rows(trained(dataset), name).rows, x[6:])


def test_cifar_planes_become_channels(serve):
    x = RNG.integers(0, 256, (6, 32, 32, 3), np.uint8)
    records = [bytes([index % 2]) + image.transpose(2, 0, 1).tobytes() for index, image in enumerate(x)]
    files = {f"cifar-10-batches-bin/data_batch_{index + 1}.bin": records[index] for index in (3, 0, 4, 1, 2)}
    serve("cifar10", "cifar-10-binary.tar.gz", tarred(files | {"cifar-10-batches-bin/test_batch.bin": records[5]}))
    dataset = load_dataset("cifar10")
    assert np.array_equal(dataset.train.rows, x[:5]) and np.array_equal(dataset.test.rows, x[5:])
    assert dataset.train.labels.tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "files", "line"),
    [
        ("iris", ["iris.data"], "{0},0.5,Iris-{1}"),
        ("ecoli", ["ecoli.data"], "AAT_ECOLI   {0}  0.5   c{1}"),
        ("letter", ["letter-recognition.data"], "L{1},{0},.5"),
        ("wine", ["wine.data"], "{1},{0},.5"),
        ("vowel", ["vowel-context.data"], "0  3 1 {0} 0.5 {1}"),
        ("vehicle", [f"xa{letter}.dat" for letter in "abcdefghi"], "{0} 0.5 van{1} "),
    ],
)
def test_uci_sets_without_a_split_get_the_published_one(serve, name, files, line):
    for file, rows in zip(files, np.split(np.arange(18), len(files)), strict=True):
        serve(name, file, "".join(line.format(row, row % 2) + "\n" for row in rows) + "\n")
    dataset, order = load_dataset(name), np.random.RandomState(123).permutation(18)
    assert dataset.test.rows.tolist() == [[row, 0.5] for row in order[:6]]
    assert dataset.train.rows[:, 0].tolist() == order[6:].tolist()
    assert [int(str(label)[-1]) for label in dataset.train.labels] == (order[6:] % 2).tolist()


@pytest.mark.parametrize(
    ("name", "train", "test"), [("satimage", "sat.trn", "sat.tst"), ("shuttle", "shuttle.trn.Z", "shuttle.tst")]
)
def test_uci_sets_with_a_split_keep_it(serve, name, train, test):
    text = "50 -4 1\n55 0 7\n"
    serve(name, train, unix_compressed(text) if train.endswith(".Z") else text)
    serve(name, test, "51 2 7\n")
    dataset = load_dataset(name)
    assert (dataset.train.rows.tolist(), dataset.test.labels.tolist()) == ([[50, -4], [55, 0]], [7])


def test_keywords_leave_out_the_listed_clips_and_add_silence(serve):
    clip, noise = wav_bytes(tone(500, 0.8, 16_000), 16_000), wav_bytes(tone(50, 3.1, 16_000), 16_000)
    clips = ("yes/aa_nohash_0", "yes/bb_nohash_0", "no/aa_nohash_0", "no/cc_nohash_0", "cat/dd_nohash_0")
    files = {f"./{name}.wav": clip for name in clips}
    files |= {f"./_background_noise_/{name}": noise for name in ("running_tap.wav", "white_noise.wav", "README.md")}
    files |= {"./validation_list.txt": b"yes/bb_nohash_0.wav\n", "./testing_list.txt": b"no/cc_nohash_0.wav\n"}
    serve("kws", "speech_commands_v0.02.tar.gz", tarred(files))
    tests = {f"./{name}.wav": clip for name in ("_silence_/a", "_unknown_/cat_ee_nohash_0", "no/cc_nohash_0")}
    serve("kws", "speech_commands_test_set_v0.02.tar.gz", tarred(tests))
    dataset = load_dataset("kws")
    assert dataset.train.labels.tolist() == ["unknown", "no", "yes", *["silence"] * 5]
    assert dataset.train.groups[1] == dataset.train.groups[2] != dataset.train.groups[0]
    assert (dataset.test.rows.shape, dataset.test.labels.tolist()) == ((3, 49, 10), ["silence", "unknown", "no"])


def test_toy_car_is_split_by_clip(serve):
    content, clip = io.BytesIO(), wav_bytes(tone(500, 2.1, 16_000), 16_000)
    with zipfile.ZipFile(content, "w") as archive:
        for kind in ("test/normal", "test/anomaly", "train/normal"):
            for index in range(6):
                archive.writestr(f"ToyCar/{kind}_id_01_{index:08}.wav", clip)
    serve("toyadmos", "dev_data_ToyCar.zip", content.getvalue())
    dataset = load_dataset("toyadmos")
    assert (len(dataset.train), len(dataset.test), dataset.schema.labels) == (16, 8, ("anomaly", "normal"))
    assert not set(dataset.train.files) & set(dataset.test.files)


def test_wake_words_hold_out_a_tenth(serve):
    picture = picture_bytes(RNG.integers(0, 256, (96, 96, 3), np.uint8), "JPEG")
    names = [f"vw_coco2014_96/{kind}/COCO_val2014_{n:012}.jpg" for kind in ("person", "non_person") for n in range(10)]
    serve("vww", "vw_coco2014_96.tar.gz", tarred(dict.fromkeys(names, picture)))
    dataset = load_dataset("vww")
    assert (dataset.train.rows.shape, len(dataset.test)) == ((18, 96, 96), 2)
    assert dataset.schema.labels == ("non_person", "person")


def test_a_failed_download_keeps_nothing_and_says_where_the_file_belongs(serve, tmp_path):
    with pytest.raises(LutsmithError, match=r"HTTP 404.*cache/iris/iris\.data by hand"):
        load_dataset("iris")
    serve("iris", "iris.data", "1,2,a\n").write_text("1,3,a\n")
    with pytest.raises(LutsmithError, match="wrong checksum"):
        load_dataset("iris")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_the_cache_can_be_filled_by_hand(serve, tmp_path):
    saved(tmp_path / "cache" / "wine" / "wine.data", "1,2,3\n2,4,5\n" * 3)
    np.savez(tmp_path / "cache" / "iris.npz", x=np.eye(9), y=np.arange(9) % 2)
    assert (len(load_dataset("wine").train), len(load_dataset("Iris").test)) == (4, 3)
    saved(tmp_path / "cache" / "wine" / "wine.data", "<html>Not found</html>")
    with pytest.raises(LutsmithError, match="cannot read the files in"):
        load_dataset("wine")


def test_every_name_has_a_source_and_a_misspelt_one_gets_a_hint():
    assert set(named.LOADERS) == set(downloads.FOLDERS)
    with pytest.raises(LutsmithError, match="did you mean cifar10"):
        load_dataset("cifar-10")


def test_a_download_says_who_asks(serve, monkeypatch):
    agents, answer = [], SimpleHTTPRequestHandler.do_GET
    monkeypatch.setattr(
        SimpleHTTPRequestHandler, "do_GET", lambda self: (agents.append(self.headers["User-Agent"]), answer(self))
    )
    serve("iris", "iris.data", "1,a\n")
    downloads.fetch("iris", "iris.data")
    assert agents == [f"lutsmith/{version('lutsmith')}"]
