import tracemalloc

import numpy as np
import pandas as pd
import pytest

from lutsmith.data import Options, load_dataset, parts, read_rows, read_training_rows, stream_rows
from lutsmith.data.parts import hold_out
from lutsmith.errors import LutsmithError
from lutsmith.runtime import scratch

from support.samples import saved, trained

X = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
Y = (X[:, 0] > 0) * 10 + 10


def npz(tmp_path, **content):
    np.savez(tmp_path / "data.npz", **content)
    return tmp_path / "data.npz"


def test_training_uses_the_training_part_and_other_commands_the_test_part(tmp_path):
    path = npz(tmp_path, x_train=X[:40], y_train=Y[:40], x_test=X[40:], y_test=Y[40:], feature_names=list("abcd"))
    dataset = load_dataset(path)
    model = trained(dataset)
    assert model.labels == (10, 20) and model.inputs.names == tuple("abcd")
    for part in (dataset.train, read_training_rows(model, path)):
        assert np.array_equal(part.rows, X[:40])
    for part in (dataset.test, read_rows(model, path, labelled=True)):
        assert np.array_equal(part.rows, X[40:]) and np.array_equal(part.labels, Y[40:])
    assert np.array_equal(read_rows(model, path, limit=7).rows, X[40:47])


@pytest.mark.parametrize("labels", [Y[:, None] // 20, np.eye(2)[Y // 20]])
def test_labels_may_be_a_column_or_one_hot(tmp_path, labels):
    assert np.array_equal(load_dataset(npz(tmp_path, X=X, Y=labels)).train.labels, Y // 20)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("as_folder", [False, True])
def test_large_arrays_are_mapped_split_and_streamed_without_a_copy_in_memory(tmp_path, monkeypatch, order, as_folder):
    for module in ("arrays", "parts"):
        monkeypatch.setattr(f"lutsmith.data.{module}.BATCH_BYTES", 1 << 16)
    monkeypatch.setattr(parts, "_COPY_BYTES", 1 << 16)
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 1 << 16)
    x, y = np.asarray(np.random.default_rng(0).random((2000, 1000), np.float32), order=order), np.arange(2000) % 2
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    path = tmp_path if as_folder else npz(tmp_path, x=x, y=y)
    model = trained(load_dataset(saved(tmp_path / "few.csv", pd.DataFrame(x[:8]).assign(label=y[:8]))))
    tracemalloc.start()
    train, test = hold_out(load_dataset(path).train, 0.1, seed=0)
    batches = [len(part) for part in stream_rows(model, path)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5
    assert sum(batches) == len(x) and len(batches) > 50
    assert np.array_equal(np.sort(np.append(train.rows[:, 3], test.rows[:, 3])), np.sort(x[:, 3]))


def test_test_rows_are_scored_whatever_the_training_rows_are_called_but_only_with_labels(tmp_path):
    assert len(load_dataset(npz(tmp_path, x=X[:40], y=Y[:40], x_test=X[40:], y_test=Y[40:])).test) == 20
    assert load_dataset(npz(tmp_path, x_train=X[:40], y_train=Y[:40], x_test=X[40:])).test is None


def test_pictures_with_their_channels_first_are_recognised(tmp_path, caplog):
    pictures = np.random.default_rng(0).integers(256, size=(60, 3, 8, 6), dtype=np.uint8)
    grey = npz(tmp_path, x=pictures[:, :1], y=Y)
    model = trained(load_dataset(grey))
    assert model.inputs.shape == (8, 6) and len(model.predict(read_rows(model, grey).rows)) == 60
    load_dataset(npz(tmp_path, x=pictures, y=Y))
    assert "moveaxis" in caplog.text


def test_a_table_without_names_is_read_by_position(tmp_path):
    model = trained(load_dataset(npz(tmp_path, x=X, y=Y)))
    table = pd.DataFrame(X.astype(float), columns=list("pqrs"))
    for text in (table.to_csv(), table.assign(label=Y).to_csv(index=False), table.to_csv(index=False, header=False)):
        assert np.array_equal(read_rows(model, saved(tmp_path / "t.csv", text)).rows, X)
    with pytest.raises(LutsmithError, match="has 5 columns, but the model reads 4"):
        read_rows(model, saved(tmp_path / "t.csv", table.assign(t=1)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"data": X}, "no array 'x', only 'data'"),
        ({"x": X, "y": Y[:9]}, "there are 60 rows"),
        ({"x": X[:0], "y": Y[:0]}, "at least one row"),
        ({"x": X, "y": X[:, 0]}, "continuous"),
        ({"x": X, "y": np.where(Y == 10, np.nan, 1)}, "NaN"),
        ({"x": X.astype(object), "y": Y}, "pickled"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, :3], "y_test": Y}, r"shape \(3,\), but the model reads \(4,\)"),
        ({"x_train": X, "y_train": Y, "x_test": X, "y_test": Y + 1}, "never seen in training"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, content, message):
    with pytest.raises(LutsmithError, match=message):
        load_dataset(npz(tmp_path, **content))


def test_a_truncated_file_is_refused(tmp_path):
    path = npz(tmp_path, x=X, y=Y)
    with pytest.raises(LutsmithError, match="damaged"):
        load_dataset(saved(path, path.read_bytes()[:500]))


def test_groups_come_from_another_array(tmp_path):
    dataset = load_dataset(npz(tmp_path, x=X, y=Y, speaker=np.repeat(list("abc"), 20)), Options(group="speaker"))
    assert np.array_equal(dataset.train.groups, np.repeat([0, 1, 2], 20))
