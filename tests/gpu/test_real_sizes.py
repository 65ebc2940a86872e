"""Whole fits on many blocks at once, which only a real GPU can run."""

import os
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numba import cuda
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_classification

from lutsmith import LUTClassifier, SoonClassifier, UleenClassifier
from lutsmith.jit.cuda import device
from lutsmith.learn.base import checkpoint

pytestmark = pytest.mark.skipif(not cuda.is_available(), reason="needs an NVIDIA GPU; these are too large to simulate")

HELD_OUT = 8000


@cache
def images():
    """Noisy digits in three colours, each somewhere in a frame of 9 x 11."""
    rng, digits = np.random.default_rng(0), load_digits()
    chosen, X = rng.integers(len(digits.target), size=29_001), np.zeros((29_001, 9, 11, 3))
    for image, digit, (top, left) in zip(X, digits.images[chosen], rng.integers((2, 4), size=(len(X), 2)), strict=True):
        image[top : top + 8, left : left + 8] = digit[..., None]
    return (10 * X + rng.integers(90, size=X.shape)).astype(np.uint8), digits.target[chosen]


@cache
def gaps():
    """Two classes, with a category and missing values."""
    X, y = make_classification(19_003, 13, n_informative=7, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(x0=pd.cut(frame.x0, 5, labels=list("abcde"))), y


@cache
def many_classes():
    return make_blobs(14_007, 11, centers=131, cluster_std=3, random_state=0)


CASES = {
    "soon": (images, SoonClassifier(shift=1, epochs=3)),
    "soon, long tables": (
        gaps,
        SoonClassifier(tuple_size=17, entries=65_536, hashes=1, bits=8, batch_size=1, epochs=3),
    ),
    "soon, many classes": (many_classes, SoonClassifier(batch_size=33, epochs=4, dropout=0.1)),
    "uleen, pruned": (images, UleenClassifier(tuple_size=[9, 14], ensemble="separate", prune=0.3, epochs=3)),
    "uleen, gaps": (gaps, UleenClassifier(hashes=3, jitter=0.3, relaxation="product", batch_size=1001, epochs=9)),
    "lut": (images, LUTClassifier(table_size="6KiB", sharpness=4, differences=True, effort=0.3)),
    "lut, gaps": (gaps, LUTClassifier(flash=3001, sharpness=3)),
    "lut, many classes": (many_classes, LUTClassifier(table_size="12KiB", sharpness=8, augment=False, effort=0.3)),
}


def fitted(case, **settings):
    data, estimator = CASES[case]
    X, y = data()
    return clone(estimator).set_params(n_jobs=2, **settings).fit(X[HELD_OUT:], y[HELD_OUT:])


@cache
def cuda_backend(case):
    return fitted(case, device="cuda")


def saved(estimator, path):
    estimator.model_.save(path)
    return path.read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_accuracy_is_the_cpus_within_noise(case):
    X, y = (part[:HELD_OUT] for part in CASES[case][0]())
    ours, theirs = cuda_backend(case).predict(X) == y, fitted(case).predict(X) == y
    print(f"{case}: {ours.mean():.2%} on the GPU, {theirs.mean():.2%} on the CPU")
    assert theirs.mean() > 0.5
    assert abs(int(ours.sum()) - theirs.sum()) <= 4 * np.sqrt(np.sum(ours != theirs))


@pytest.mark.parametrize("case", CASES)
def test_a_fit_interrupted_and_resumed_on_fewer_blocks_saves_the_same_file(case, tmp_path, monkeypatch):
    whole = saved(cuda_backend(case), tmp_path / "whole.lut")
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_TIME_SHARE", np.inf)
    offer, offers = checkpoint.Checkpoint.offer, []

    def interrupted(self, state):
        offer(self, state)
        offers.append(state)
        if len(offers) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "offer", interrupted)
        fitted(case, device="cuda", checkpoint=tmp_path / "state")
    assert any((tmp_path / "state").iterdir())
    monkeypatch.setattr(device, "_MOST_BLOCKS", 23)
    assert saved(fitted(case, device="cuda", checkpoint=tmp_path / "state"), tmp_path / "resumed.lut") == whole


SMALL_FITS = """
import numpy as np
from lutsmith import LUTClassifier, SoonClassifier
from lutsmith.learn.wnn.gradient.cuda_kernels import train_filters
from lutsmith.learn.lut.cuda.update import update_tables

X = np.random.default_rng(0).integers(256, size=(50, 3), dtype=np.uint8)
for estimator in SoonClassifier(device="cuda"), LUTClassifier(device="cuda"):
    print(estimator.fit(X, X[:, 0] // 86).model_.training.losses)
print(sum(kernel.stats.cache_misses.total() for kernel in (train_filters, update_tables)), "compiled")
"""


def test_a_second_process_loads_the_kernels_from_disk_and_neither_warns():
    quiet = {name: value for name, value in os.environ.items() if name != "PYTHONWARNINGS"}
    first, second = (
        subprocess.run([sys.executable, "-c", SMALL_FITS], env=quiet, capture_output=True, text=True) for _ in range(2)
    )
    assert first.stderr == second.stderr == ""
    assert second.stdout.splitlines() == [*first.stdout.splitlines()[:2], "0 compiled"]
