import io
import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image

from lutsmith.data import Options, load_dataset, read_rows, read_training_rows
from lutsmith.errors import LutsmithError

from support.samples import picture_bytes, picture_folder, saved, trained

GREY = np.random.default_rng(0).integers(0, 256, (16, 24), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return picture_folder(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="module")
def grey_model(folder):
    return trained(load_dataset(folder, Options(colour=False)))


def test_small_pictures_keep_their_size_and_large_ones_shrink(tmp_path, folder):
    assert load_dataset(folder).train.rows.shape == (24, 16, 24, 3)
    assert load_dataset(folder, Options(size=(6, 4), colour=False)).train.rows.shape == (24, 4, 6)
    assert load_dataset(picture_folder(tmp_path, 2, size=(400, 100))).train.rows.shape == (4, 16, 64, 3)


def test_new_pictures_of_another_size_are_classified(tmp_path, grey_model):
    part = read_rows(grey_model, picture_folder(tmp_path, 4, seed=1, size=(30, 20)), labelled=True)
    assert grey_model.predict(part.rows).tolist() == part.labels.tolist() == ["left"] * 4 + ["right"] * 4
    assert part.files[0] == "left/0.PNG"
    assert read_rows(grey_model, tmp_path / "right", labelled=True).labels.tolist() == ["right"] * 4


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned a quarter clockwise
    return picture_bytes(np.rot90(GREY), exif=exif)


@pytest.mark.parametrize(
    "content",
    [
        picture_bytes(GREY),
        picture_bytes(np.dstack([GREY] * 3)),
        picture_bytes(GREY.astype(np.uint16) * 257),
        picture_bytes(np.dstack([0 * GREY, 255 - GREY])),  # black ink on a clear ground
        picture_bytes(GREY, "GIF"),
        picture_bytes(np.kron(GREY, np.ones((3, 3), np.uint8))),
        turned_by_exif(),
    ],
    ids=["grey", "rgb", "16 bits", "transparent", "palette", "enlarged", "turned"],
)
def test_a_picture_reads_as_it_looks(tmp_path, grey_model, content):
    assert np.array_equal(read_rows(grey_model, saved(tmp_path / "a.png", content)).rows, GREY[None])


def test_training_and_test_folders_are_the_two_parts(tmp_path):
    picture_folder(tmp_path / "set" / "Train", 5)
    picture_folder(tmp_path / "set" / "test", 2)
    for litter in (".DS_Store", "README.md", "labels.csv", "set/Train/left/._0.PNG", "__MACOSX/set/a.png"):
        saved(tmp_path / litter, "litter")
    dataset = load_dataset(tmp_path)
    model = trained(dataset)
    assert (len(dataset.train), len(dataset.test), model.labels) == (10, 4, ("left", "right"))
    assert (len(read_training_rows(model, tmp_path)), len(read_rows(model, tmp_path))) == (10, 4)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_reads_as_its_folder(tmp_path, folder, form):
    archive = shutil.make_archive(tmp_path / "pictures", form, folder)
    assert np.array_equal(load_dataset(archive).train.rows, load_dataset(folder).train.rows)


def test_an_archive_writes_nothing_and_its_links_are_not_followed(tmp_path, monkeypatch):
    inner = tmp_path / "inner"
    outside = saved(tmp_path / "outside.png", picture_bytes(GREY))
    inner.mkdir()
    monkeypatch.chdir(inner)
    with tarfile.open("a.tar", "w") as tar:
        for name in ("a/1.png", "b/1.png", "../escaped.png"):
            entry = tarfile.TarInfo(name)
            entry.size = outside.stat().st_size
            tar.addfile(entry, io.BytesIO(outside.read_bytes()))
        link = tarfile.TarInfo("b/link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
    assert load_dataset("a.tar").train.files.tolist() == ["a/1.png", "b/1.png"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "inner", "outside.png"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("left/bad.png", b"text", "left/bad.png is not a PNG"),
        ("left/cut.png", picture_bytes(GREY)[:100], "cannot read .*left/cut.png"),
        ("stray.png", picture_bytes(GREY), "stray.png is in no class's folder"),
    ],
    ids=["text", "truncated", "stray"],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    saved(picture_folder(tmp_path, 2) / name, content)
    with pytest.raises(LutsmithError, match=message):
        load_dataset(tmp_path)


def test_folders_that_are_not_classes_are_refused(tmp_path, folder):
    with pytest.raises(LutsmithError, match="a folder for each class"):
        load_dataset(folder / "left")
    with pytest.raises(LutsmithError, match="holds no"):
        load_dataset(tmp_path)
    with pytest.raises(LutsmithError, match="--features does not apply to a folder of images"):
        load_dataset(folder, Options(features="mfcc"))
