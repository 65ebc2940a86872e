"""Time to read long and wide tables, beside pandas, and the memory that `lutsmith predict` takes on them.

    python benchmarks/reading.py

The tables are random. lutsmith's time includes deciding about every column and looking for leaks.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SHAPES = ((200_000, 10), (2_000_000, 10), (1000, 25_000))


def write(path, rows, columns):
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    values = rng.normal(size=(int(columns), int(rows))).round(3)
    labels = pa.array(["ok", "fault"]).take((values[0] + values[1] > 0).astype(int))
    pyarrow.csv.write_csv(pa.table({f"x{at}": column for at, column in enumerate(values)} | {"label": labels}), path)


def read(path):
    import pandas as pd

    from lutsmith.data import load_dataset

    for reader in (load_dataset, pd.read_csv):
        start = time.perf_counter()
        reader(path)
        print(time.perf_counter() - start)


def child(*arguments):
    """Output, seconds and peak MiB. This process stays small, since a child's peak starts from its parent's."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    print("| Rows x columns | CSV | Reading | `pandas.read_csv` | `predict`, all of it | Its peak memory |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        data, few, model = (Path(name) / file for file in ("data.csv", "few.csv", "model.lut"))
        for rows, columns in SHAPES:
            child(__file__, "write", data, rows, columns)
            child(__file__, "write", few, 100, columns)
            ours, theirs = map(float, child(__file__, "read", data)[0].split())
            child("-m", "lutsmith", "train", few, "--table-size", "256B", "--holdout", 0, "-o", model)
            child("-m", "lutsmith", "predict", model, few)  # compiles the kernels
            _, seconds, peak = child("-m", "lutsmith", "predict", model, data, "-o", os.devnull)
            times = " | ".join(f"{value:.1f} s" for value in (ours, theirs, seconds))
            print(f"| {rows:,} x {columns:,} | {data.stat().st_size / 2**20:.0f} MiB | {times} | {peak:.0f} MiB |")


if __name__ == "__main__":
    {"main": main, "write": write, "read": read}[(sys.argv[1:] or ["main"])[0]](*sys.argv[2:])
