"""Reading recordings, against pyarrow's CSV reader on the same bytes.

    python benchmarks/reading.py [--megabytes 1000] [--files 10000]

The logs are made up, in a temporary folder. lutsmith's time ends when the takes are cut into windows.
"""

import argparse
import io
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.csv
from filters import print_row

from lutsmith.data import Options
from lutsmith.data.loading import read_dataset

HEADER = "millis,ax,ay,az,gx,gy,gz"
RUN = 5000  # lines with one label


def reading_lines(count: int) -> list[str]:
    text = io.StringIO()
    np.savetxt(text, np.random.default_rng(0).normal(size=(count, 6)), "%.4f", ",")
    return text.getvalue().splitlines()


def write_log(path: Path, megabytes: int) -> Path:
    lines, start = reading_lines(RUN), 0
    with path.open("w") as file:
        file.write(f"{HEADER},label\n")
        while file.tell() < 10**6 * megabytes:
            label = ("walk", "run", "sit")[start // RUN % 3]
            file.write("".join([f"{10 * at},{line},{label}\n" for at, line in enumerate(lines, start)]))
            start += RUN
    return path


def write_takes(folder: Path, count: int) -> Path:
    lines = reading_lines(count + 100)
    for take in range(count):
        (path := folder / f"class{take % 5}" / f"{take}.csv").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([HEADER, *(f"{10 * at},{lines[take + at]}" for at in range(100)), ""]))
    return folder


def race(name: str, path: Path, arrow: Callable[[], object]) -> None:
    ours, theirs = (
        np.median(timeit.repeat(read, number=1, repeat=3))
        for read in (lambda: read_dataset(path, Options(window=100), None, slides=True), arrow)
    )
    print_row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--files", type=int, default=10_000)
    arguments = parser.parse_args()
    print_row("Recordings", "lutsmith", "pyarrow", "Ratio", heads=True)
    with TemporaryDirectory() as scratch:
        log = write_log(Path(scratch, "log.csv"), arguments.megabytes)
        race(f"one labelled log of {arguments.megabytes:,} MB", log, lambda: pyarrow.csv.read_csv(log))
        takes = write_takes(Path(scratch, "takes"), arguments.files)
        race(
            f"{arguments.files:,} files of 100 lines",
            takes,
            lambda: [pyarrow.csv.read_csv(path) for path in takes.glob("*/*.csv")],
        )


if __name__ == "__main__":
    main()
