"""Accuracy on the Free Spoken Digit Dataset, with default features and settings.

    python benchmarks/audio.py free-spoken-digit-dataset.tar.gz

The data is a folder or an archive of files named like 7_jackson_32.wav. Takes 0 to 4 are the official test set,
which has the same speakers as the training set; --speakers also holds out each third of the speakers in turn.
"""

import argparse
from pathlib import PurePosixPath

import numpy as np

from lutsmith import LUTClassifier
from lutsmith.data import Options, load_dataset
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.sizes import format_size


def row(split, budget, clips, trials):
    """Each trial is a seed, a mask of the test clips, and the groups that validation must keep apart."""
    results = []
    for seed, tested, groups in trials:
        estimator = LUTClassifier(flash=budget, random_state=seed)
        model = estimator.fit(clips.rows[~tested], clips.labels[~tested], groups=groups).model_
        accuracy = np.mean(model.predict(clips.rows[tested]) == clips.labels[tested])
        results.append((accuracy, model.network.table_bytes, flash_bytes(model.network)))
    accuracies, tables, flash = np.transpose(results)
    sizes = " | ".join(format_size(int(size.max())) for size in (tables, flash))
    spread = f"{accuracies.min():.1%} to {accuracies.max():.1%}"
    print(f"| {split} | {budget} | {accuracies.mean():.1%} ({spread}) | {sizes} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--flash", nargs="+", default=["32KiB"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--speakers", action="store_true")
    arguments = parser.parse_args()
    clips = load_dataset(arguments.data, Options(target="1", group="2")).train
    official = np.array([int(PurePosixPath(file).stem.split("_")[2]) < 5 for file in clips.files])
    print("| Test clips | `--flash` | Accuracy: mean (range) | Table size, most | Flash, most |\n|---|---|---|---|---|")
    for budget in arguments.flash:
        row("official", budget, clips, [(seed, official, None) for seed in range(arguments.seeds)])
    if arguments.speakers:
        masks = [clips.groups % 3 == third for third in range(3)]
        row("new speakers", arguments.flash[0], clips, [(0, mask, clips.groups[~mask]) for mask in masks])


if __name__ == "__main__":
    main()
