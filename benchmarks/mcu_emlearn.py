"""Accuracy within a Cortex-M0 flash budget: lutsmith's defaults against tuned emlearn.

    python benchmarks/mcu_emlearn.py letter vowel phoneme.npz titanic.csv:survived

Data is a name, a path, or PATH:TARGET. Data with no test part gives a third of its rows. It needs emlearn, and
Debian's gcc-arm-none-eabi and libnewlib-dev.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import mcu_peers
import numpy as np

import lutsmith
from lutsmith.data import Options, load_dataset
from lutsmith.data.parts import hold_out
from lutsmith.targets.c.chips import compile_objects, linked_size

LADDER = (0.5, 1, 2, 4, 8, 16)  # KiB
SHOWN = (2, 4, 16)
MOST_ROWS = 20_000  # of training data, for both sides
SLACK = 0.002  # accuracies this close count as equal


def parts(data):
    path, _, target = data.partition(":")
    dataset = load_dataset(path, Options(target=target or None))
    train, test = hold_out(dataset.train, 1 / 3, 0) if dataset.test is None else (dataset.train, dataset.test)
    return train.take(np.sort(np.random.default_rng(0).permutation(len(train))[:MOST_ROWS])), test


def ours(train, test, jobs):
    for kib in LADDER:
        classifier = lutsmith.LUTClassifier(flash=f"{kib}KiB", floats=False, mcu=mcu_peers.CHIP.name, n_jobs=jobs)
        try:
            model = classifier.fit(train.rows, train.labels).model_
        except lutsmith.LutsmithError:
            if kib in SHOWN:
                raise
            yield {"accuracy": 0, "flash": 0}  # no model is that small
            continue
        with TemporaryDirectory() as name:
            work = lutsmith.export(model, name).folder
            objects = compile_objects(mcu_peers.CHIP, [work / "model.c"], work)
            flash, _ = linked_size(mcu_peers.CHIP, objects, ["model_score"], work)
        if flash > 1024 * kib:
            raise RuntimeError(f"a model trained for {kib} KiB takes {flash} bytes")
        yield {"accuracy": np.mean(model.predict(test.rows) == test.labels), "flash": flash}


def emlearn(train, test):
    x, x_test = mcu_peers.features(train.rows, test.rows)
    for kib in LADDER:
        yield mcu_peers.best_within(int(1024 * kib), x, train.labels, x_test, test.labels)


def flash_for_equal_accuracy(sides):
    """The best accuracy that both sides reach, and the least flash in which each does."""
    level = min(max(result["accuracy"] for result in side) for side in sides)
    return level, *(min(r["flash"] for r in side if r["accuracy"] >= level - SLACK) for side in sides)


def accuracies_at(kib, mine, theirs):
    """emlearn's search always fills its budget, so it gets the best test accuracy of any budget up to this."""
    rung = LADDER.index(kib)
    return [100 * mine[rung]["accuracy"], 100 * max(result["accuracy"] for result in theirs[: rung + 1])]


def report(results):
    print(f"| Data | {' | '.join(f'{kib} KiB' for kib in SHOWN)} | Both reach | in bytes |\n" + "|---" * 6 + "|")
    accuracies, ratios = [], []
    for name, found in results.items():
        sides = found["lutsmith"], found["emlearn"]
        accuracies.append([accuracies_at(kib, *sides) for kib in SHOWN])
        level, mine, theirs = flash_for_equal_accuracy(sides)
        ratios.append(mine / theirs)
        print(f"| {name} | {pairs(accuracies[-1])} | {100 * level:.1f} | {mine:,} / {theirs:,} |")
    print(f"| Mean | {pairs(np.mean(accuracies, axis=0))} | | {np.exp(np.mean(np.log(ratios))):.2f} (geometric) |")


def pairs(accuracies):
    """lutsmith's and then emlearn's, with the better in bold."""
    cells = (
        " / ".join(f"**{a:.1f}**" if round(a, 1) > round(b, 1) else f"{a:.1f}" for a, b in (pair, pair[::-1]))
        for pair in accuracies
    )
    return " | ".join(cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--results", type=Path, help="a JSON file of results; only those it lacks are measured")
    parser.add_argument("--jobs", type=int, help="threads for lutsmith")
    arguments = parser.parse_args()
    kept = arguments.results
    results = json.loads(kept.read_text()) if kept and kept.exists() else {}
    chosen = {Path(data.partition(":")[0]).stem: data for data in arguments.data}
    for name, data in chosen.items():
        found, split = results.setdefault(name, {}), parts(data)
        for side, measured in {"emlearn": emlearn(*split), "lutsmith": ours(*split, arguments.jobs)}.items():
            found[side] = found.get(side) or list(measured)
        if kept:
            kept.write_text(json.dumps(results, indent=1))
    report({name: results[name] for name in chosen})
