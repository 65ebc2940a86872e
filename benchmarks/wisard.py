"""WiSARD's time to train and score, beside the wisardpkg package, on the same bits.

    pip install pybind11 setuptools wheel && pip install --no-build-isolation wisardpkg
    python benchmarks/wisard.py [DATA]

wisardpkg takes lists, and the time to make them is not counted. It bleaches each row's ties as it classifies.
Lutsmith's time includes choosing its one threshold on validation rows.
"""

import argparse
import time

import numpy as np
import wisardpkg

from lutsmith import WisardClassifier
from lutsmith.data import load_dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="mnist", help="8-bit images, which are cut at 128")
    parser.add_argument("--tuple-size", type=int, default=28)
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)
    train, test = ((part.rows >= 128).reshape(len(part), -1).astype(np.uint8) for part in (dataset.train, dataset.test))
    labels, answers = dataset.train.labels.astype(str), dataset.test.labels.astype(str)

    def ours(jobs, rows, labels, unseen):
        estimator = WisardClassifier(bits=1, thermometer="linear", tuple_size=arguments.tuple_size, n_jobs=jobs)
        return estimator.fit(rows, labels).predict(unseen)

    def theirs(rows, labels, unseen):
        network = wisardpkg.Wisard(arguments.tuple_size)
        network.train(rows, labels)
        return network.classify(unseen)

    def timed(run, *inputs):
        start = time.perf_counter()
        predictions = run(*inputs)
        return time.perf_counter() - start, np.mean(predictions == answers)

    slow, accuracy = timed(theirs, train.tolist(), labels.tolist(), test.tolist())
    print(
        f"| | Seconds | Accuracy |\n|---|---|---|\n| wisardpkg {wisardpkg.__version__} | {slow:.2f} | {accuracy:.2%} |"
    )
    for jobs, name in ((1, "one thread"), (None, "all cores")):
        ours(jobs, train[:500], labels[:500], test[:500])
        seconds, accuracy = timed(ours, jobs, train, labels, test)
        print(f"| lutsmith, {name} | {seconds:.2f} ({slow / seconds:.1f}x) | {accuracy:.2%} |")


if __name__ == "__main__":
    main()
