"""Accuracy of the default model within a table size.

python benchmarks/wiring.py images            through the command line, with wall time and peak memory
python benchmarks/wiring.py uci               the Soon Filter paper's sets, at half its sizes
python benchmarks/wiring.py tables A.npz ...  2 KiB against histogram boosting; the files hold `x` and `y`
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold

from lutsmith import LUTClassifier
from lutsmith.data import load_dataset

IMAGES = ["mnist:4KiB", "mnist:12KiB", "mnist:32KiB", "fashion-mnist:32KiB", "cifar10:64KiB"]
PAPER_KIB = {"ecoli": 0.87, "iris": 0.28, "letter": 78, "satimage": 9, "vehicle": 2.25, "vowel": 3.44, "wine": 0.42}
MOST_ROWS = 12_500  # so that four folds of five are 10,000


def images(options):
    for name, size in (case.split(":") for case in options.cases or IMAGES):
        with TemporaryDirectory() as folder:
            command = ["train", name, "--table-size", size, "--device", options.device, "--json", "-o", f"{folder}/m"]
            start = time.perf_counter()
            child = subprocess.Popen([sys.executable, "-m", "lutsmith", *command], stdout=subprocess.PIPE)
            figures, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
        print(
            f"{name} in {size}: {figures['accuracy']:.2%}, {figures['table_bytes']:,} bytes of tables, "
            f"{figures['flash_bytes']:,} of flash, {time.perf_counter() - start:.0f} s, {usage.ru_maxrss >> 10} MiB",
            flush=True,
        )


def uci(options):
    means = []
    for name in options.cases or PAPER_KIB:
        data, size = load_dataset(name), int(PAPER_KIB[name] * 1024 / 2)
        scores = [
            LUTClassifier(table_size=size, random_state=seed, n_jobs=options.jobs)
            .fit(data.train.rows, data.train.labels)
            .score(data.test.rows, data.test.labels)
            for seed in range(options.runs or 10)
        ]
        means.append(np.mean(scores))
        print(f"{name} in {size:,} bytes: {means[-1]:.2%}, deviation {np.std(scores):.2%}", flush=True)
    print(f"mean {np.mean(means):.2%}")


def tables(options):
    leads = []
    for path in map(Path, options.cases):
        with np.load(path) as arrays:
            x, y = (arrays.get(key, arrays.get(f"{key}_train")) for key in "xy")
        some = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        sides = LUTClassifier(table_size="2KiB", n_jobs=options.jobs), HistGradientBoostingClassifier(random_state=0)
        scores, seconds = [], []
        for train, test in list(KFold(5).split(some))[: options.runs]:
            for side in sides:
                start = time.perf_counter()
                side.fit(x[some[train]], y[some[train]])
                seconds.append(time.perf_counter() - start)
                scores.append(side.score(x[some[test]], y[some[test]]))
        ours, theirs = np.mean(scores[::2]), np.mean(scores[1::2])
        leads.append(ours - theirs)
        print(
            f"{path.stem}, {len(train):,} training rows: {ours:.2%} in {np.median(seconds[::2]):.1f} s; "
            f"boosting {theirs:.2%} in {np.median(seconds[1::2]):.1f} s",
            flush=True,
        )
    print(f"mean lead {100 * np.mean(leads):+.2f} points")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["images", "uci", "tables"])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--runs", type=int, help="seeds, or folds out of five")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--device", default="cpu", help="for images")
    arguments = parser.parse_args()
    globals()[arguments.part](arguments)
