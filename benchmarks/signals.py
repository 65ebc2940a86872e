"""Sliding tables on public signals, with default settings and a budget.

    python benchmarks/signals.py FOLDER [ucr] [motion] [streams] [heartbeats] [chip] [speed] [--seeds 3]

FOLDER has ucr/NAME.npz, har_windows.npz, har_streams.npz and heartbeats.npz; docs/signals.md says what they hold.
`speed` needs aeon, whose MiniRocket it races.
"""

import argparse
import time
import timeit
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filters import print_row

from lutsmith import export, profile, train
from lutsmith.data import read_rows
from lutsmith.jit.threads import thread_count
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.workflow.evaluation import recorded_score

UCR = "ACSF1 Chinatown Computers CricketX ECG200 ECG5000 EOGHorizontalSignal ElectricDevices FordA GunPoint"
UCR += " ItalyPowerDemand LargeKitchenAppliances"
MOTION = {"axes": "time,channel", "group": "subject", "flash": "8KiB"}


def measured(name, data, seeds, **options):
    """Prints a row, and gives the model of median accuracy and each seed's accuracy."""
    runs = []
    for seed in range(seeds):
        start = time.perf_counter()
        model = train(data, seed=seed, **options)
        seconds = time.perf_counter() - start
        runs.append((accuracy_on(model, data), seconds, model))
    scores, seconds, models = zip(*runs, strict=True)
    model = models[np.argsort(scores)[seeds // 2]]
    accuracy = f"{np.median(scores):.2%} ({min(scores):.1%} to {max(scores):.1%})"
    sizes = (f"{size(model.network):,}" for size in (flash_bytes, ram_bytes))
    augmented = sum(any(each.training.settings[name] for name in ("warp", "jitter", "rotate")) for each in models)
    print_row(name, accuracy, *sizes, f"{np.median(seconds):.1f}", f"{augmented} of {seeds}")
    return model, scores


def accuracy_on(model, data):
    """On the whole published test part. `train` leaves out its copies of training rows."""
    test = read_rows(model, data, labelled=True)
    return np.mean(model.predict(test.rows) == test.labels)


def heading():
    print_row("Data", "Accuracy: median (range)", "Flash", "RAM", "Seconds", "Teacher augmented", heads=True)


def ucr(folder, seeds):
    heading()
    sets = [measured(name, folder / f"ucr/{name}.npz", seeds, axes="time", flash="8KiB")[1] for name in UCR.split()]
    print("\nMean for each seed:", ", ".join(f"{mean:.2%}" for mean in np.mean(sets, axis=0)))


def motion(folder, seeds):
    heading()
    measured("Motion", folder / "har_windows.npz", seeds, **MOTION)


def streams(folder, seeds):
    """Each run of one label becomes a recording, so the window and the hop are chosen too."""
    data = dict(np.load(folder / "har_streams.npz"))
    ends = np.union1d(data["start"], np.flatnonzero(np.diff(data["label"])) + 1)
    with TemporaryDirectory() as name:
        for start, stop in pairwise(ends):
            if (label := data["label"][start]) >= 0:
                take = np.searchsorted(data["start"], start, "right") - 1
                part = Path(name, "test" if data["is_test"][take] else "train", data["class_names"][label])
                part.mkdir(parents=True, exist_ok=True)
                file, header = part / f"{data['subject'][take]}_{start}.csv", ",".join(data["channel_names"])
                np.savetxt(file, data["signal"][start:stop], "%d", ",", header=header, comments="")
        heading()
        model, _ = measured("Motion with transitions", name, seeds, group="1", flash="8KiB")
    print(f"\nWindow {model.frontend.length}, hop {model.frontend.hop}.", recalls(model, model.labels))


def heartbeats(folder, seeds):
    heading()
    data = folder / "heartbeats.npz"
    model, _ = measured("Heartbeats", data, seeds, axes="time", keep="rr", group="record", flash="4KiB")
    print("\n" + recalls(model, np.load(data)["class_names"]))


def recalls(model, names):
    classes = recorded_score(model).by_class(names)
    return "Recall: " + ", ".join(f"{each['label']} {each['recall']:.1%} of {each['rows']:,}" for each in classes)


def chip(folder, seeds):
    rows = np.load(folder / "har_windows.npz")["x_test"]
    print_row("Chip", "Hop", "Accuracy", "Flash", "RAM", "Average push", "Slowest push", heads=True)
    for mcu, hop, ram in (("cortex-m0", 128, "4KiB"), ("cortex-m0", 32, "4KiB"), ("atmega328p", 128, None)):
        model = train(folder / "har_windows.npz", mcu=mcu, ram=ram, hop=hop, **MOTION)
        with TemporaryDirectory() as name:
            export(model, name)
            found = profile(name, mcu, rows)
        sizes = (f"{size:,}" for size in (found.sketch_bytes, found.ram_bytes))
        pushes = (f"{count:,} {found.unit}" for count in (found.mean_cycles, found.cycles))
        print_row(mcu, hop, f"{recorded_score(model).accuracy:.2%}", *sizes, *pushes)


def speed(folder, seeds):
    """From raw floats to labels, with every core for each side: the median of three calls."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    print_row("Data", "Rows", "lutsmith, ms", "MiniRocket, ms", "Ratio", heads=True)
    for name in ("ucr/ItalyPowerDemand", "ucr/ECG5000", "ucr/FordA", "ucr/EOGHorizontalSignal", "har_windows"):
        data = np.load(folder / f"{name}.npz")
        X, y, rows = np.atleast_3d(data["x_train"][:500]), data["y_train"][:500], np.atleast_3d(data["x_test"])
        ours = train((X, y), axes="time,channel", flash="8KiB", holdout=0)
        theirs = MiniRocketClassifier(n_jobs=thread_count(None), random_state=0).fit(X.swapaxes(1, 2).astype("f4"), y)
        sides = (ours, rows.astype("f4")), (theirs, rows.swapaxes(1, 2).astype("f4", order="C"))
        fast, slow = (np.median(timeit.repeat(partial(m.predict, r), number=1, repeat=4)[1:]) for m, r in sides)
        print_row(name, f"{len(rows):,}", f"{1000 * fast:.1f}", f"{1000 * slow:.0f}", f"{slow / fast:.0f}x")


def main():
    parts = {part.__name__: part for part in (ucr, motion, streams, heartbeats, chip, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="all of them by default")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    train((np.random.default_rng(0).normal(size=(20, 20)), np.arange(20) % 2), axes="time")  # loads the kernels
    for name in arguments.parts or parts:
        parts[name](arguments.folder, arguments.seeds)
        print()


if __name__ == "__main__":
    main()
