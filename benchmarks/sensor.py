"""Accuracy on held-out sensor recordings, beside boosted trees on the same window features.

    python benchmarks/sensor.py har_accelerometer.zip

The data is a folder or an archive with a folder of CSV recordings for each class. Each seed holds out a different
third of the recordings.
"""

import argparse

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lutsmith.data import Dataset, load_dataset
from lutsmith.data.parts import hold_out
from lutsmith.learn.registry import make_estimator
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.sizes import format_size
from lutsmith.workflow.evaluation import recorded_score
from lutsmith.workflow.fitting import fit_and_score


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--flash", default="4KiB")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    whole, results = load_dataset(arguments.data), []
    for seed in range(arguments.seeds):
        train, test = hold_out(whole.train, 1 / 3, seed)
        estimator = make_estimator(seed=seed, flash=arguments.flash)
        model = fit_and_score(estimator, Dataset(train, test, whole.schema, whole.description), None, seed, print)
        trees = HistGradientBoostingClassifier(random_state=seed).fit(train.rows, train.labels)
        scores = recorded_score(model).accuracy, trees.score(test.rows, test.labels)
        results.append((*scores, model.network.table_bytes, flash_bytes(model.network)))
    ours, theirs, tables, flash = np.transpose(results)
    sizes = " | ".join(format_size(int(size.max())) for size in (tables, flash))
    print("| Accuracy: mean (range) | Boosted trees | Table size, most | Flash, most |\n|---|---|---|---|")
    print(f"| {ours.mean():.1%} ({ours.min():.1%} to {ours.max():.1%}) | {theirs.mean():.1%} | {sizes} |")


if __name__ == "__main__":
    main()
