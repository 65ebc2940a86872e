"""Time and peak memory of every feature, through Python and the command line, on small and large inputs.

    python benchmarks/wide.py
    python benchmarks/wide.py --folder results --only 'fit lut|CSV'

The data is generated, and every setting is the default. Memory is the process's own, without files that it maps,
sampled every 10 ms; for Python it is the growth over a process that has loaded lutsmith and the rows.
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import soundfile
from PIL import Image

import lutsmith
from lutsmith.data import Options, load_dataset
from lutsmith.learn.registry import METHODS

SHAPES = {  # rows, columns and classes
    "150 x 4": (150, 4, 3),
    "500 x 25,000": (500, 25_000, 2),
    "6,000 x 32, 300 classes": (6000, 32, 300),
    "200,000 x 10": (200_000, 10, 2),
    "2,000,000 x 10": (2_000_000, 10, 2),
}
SIZES = {"N": 1, "10 N": 10}
LABELS = Options(target="label")


def blobs(rows, columns, classes, seed=0):
    """Each class is two overlapping clouds, in up to 32 of the columns. The rest are noise."""
    centres = np.random.default_rng(99).normal(size=(2 * classes, min(32, columns)))
    rng = np.random.default_rng(seed)
    cloud = rng.permutation(rows) % len(centres)
    x = rng.standard_normal((rows, columns), np.float32)
    x[:, : centres.shape[1]] += centres[cloud]
    return x.round(3), cloud // 2


def write_tables(folder, shape):
    x, y = blobs(*shape)
    np.savez(folder / "data.npz", x=x, y=y)
    table = pa.table({f"x{at}": column for at, column in enumerate(x.T)} | {"label": y})
    pyarrow.csv.write_csv(table, folder / "data.csv")
    pyarrow.parquet.write_table(table, folder / "data.parquet")


def write_files(folder, times):
    rng = np.random.default_rng(0)
    for index in range(300 * times):
        for kind in ("pictures", "sounds", "recordings"):
            (folder / kind / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        name = f"{'ab'[index % 2]}/{index}"
        picture = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize((320, 240))
        picture.save(folder / "pictures" / f"{name}.jpg")
        soundfile.write(folder / "sounds" / f"{name}.wav", rng.normal(0, 0.1, 16_000), 16_000)
        if index < 50 * times:
            pd.DataFrame(rng.integers(999, size=(2000, 3)), columns=[*"xyz"]).to_csv(
                folder / "recordings" / f"{name}.csv", index=False
            )
    x, y = blobs(2000 * times, 10, 2)
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_excel(folder / "data.xlsx", index=False)
    (folder / "mapped").mkdir()
    for name, array in zip("xy", blobs(100_000 * times, 256, 2), strict=True):
        np.save(folder / "mapped" / f"{name}.npy", array)


def fit(method, folder, shape, jobs):
    x, y = blobs(*shape)
    estimator = getattr(lutsmith, METHODS[method])(n_jobs=jobs)
    yield partial(estimator.fit, x, y)
    estimator.model_.save(folder / f"{method}.lut")
    yield f"{estimator.score(*blobs(1000, *shape[1:], seed=1)):.0%}"


def predict(method, folder, shape, jobs):
    model, rows = lutsmith.load(folder / f"{method}.lut"), blobs(*shape)[0]
    model.predict(rows[:1])
    yield partial(model.predict, rows, jobs)


def save_and_load(folder):
    model = lutsmith.load(folder / "lut.lut")
    yield lambda: (model.save(folder / "copy.lut"), lutsmith.load(folder / "copy.lut"))


def export(to, folder):
    yield partial(lutsmith.export, lutsmith.load(folder / "lut.lut"), folder / to, to)


def verify(to, folder):
    yield partial(lutsmith.verify, lutsmith.load(folder / "lut.lut"), folder / to, max_rows=100)


def call(*arguments):
    yield partial(*arguments)


def python_jobs(folder, shape, jobs):
    """Each job is a generator: it prepares, yields what is to be timed, and may then yield a remark."""
    return {
        **{f"fit {method}": fit(method, folder, shape, jobs) for method in METHODS},
        **{f"predict {method}": predict(method, folder, shape, jobs) for method in METHODS},
        "read CSV": call(load_dataset, folder / "data.csv", LABELS),
        "the same by pandas": call(pd.read_csv, folder / "data.csv"),
        "read Parquet": call(load_dataset, folder / "data.parquet", LABELS),
        "read npz": call(load_dataset, folder / "data.npz"),
        "save and load": save_and_load(folder),
        "export C": export("c", folder),
        "export Verilog": export("verilog", folder),
        "verify C": verify("c", folder),
        "verify Verilog": verify("verilog", folder),
    }


def command_jobs(folder, shape, jobs):
    threads = f" -j {jobs}" if jobs else ""
    return {
        "train": f"train data.csv -o m.lut{threads}",
        "predict": f"predict m.lut data.csv -o {os.devnull}{threads}",
        "evaluate": f"evaluate m.lut data.csv{threads}",
        "report --no-baseline": "report m.lut data.csv --no-baseline",
        "info": "info m.lut",
        "export --to c": "export m.lut --to c -o firmware",
        "verify --rows 100": "verify m.lut firmware --rows 100",
    } | ({"--help": "--help"} if shape == SHAPES["150 x 4"] else {})


def file_jobs(folder, times, jobs):
    threads = f" -j {jobs}" if jobs else ""
    return {
        "read JPEGs of 320 x 240, N = 300": call(load_dataset, folder / "pictures"),
        "read WAVs of 1 s, N = 300": call(load_dataset, folder / "sounds"),
        "read recordings of 2,000 x 3, N = 50": call(load_dataset, folder / "recordings"),
        "read xlsx, N = 2,000 x 10": call(load_dataset, folder / "data.xlsx"),
        "train on a mapped .npy, N = 98 MiB": f"train mapped -o m.lut{threads}",
        "predict from it": f"predict m.lut mapped -o {os.devnull}{threads}",
    }


TABLES = {
    "Python": (SHAPES, write_tables, python_jobs),
    "Command, on CSV": (SHAPES, write_tables, command_jobs),
    "Files": (SIZES, write_files, file_jobs),
}


class Unfinished(Exception):
    """Why a job has no time."""


def own_memory(process):
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def peak_memory(pid, is_over, limit):
    """`is_over` waits 10 ms for the job to end."""
    process, deadline = psutil.Process(pid), time.perf_counter() + limit
    peak = own_memory(process)
    while not is_over():
        peak = max(peak, own_memory(process))
        if time.perf_counter() > deadline:
            process.kill()
            raise Unfinished(f"over {limit:g} s")
    return peak


def run_command(arguments, folder, limit):
    command, start = [sys.executable, "-m", "lutsmith", *arguments.split()], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        peak = peak_memory(process.pid, lambda: time.sleep(0.01) or process.poll() is not None, limit)
        if process.returncode:
            sys.stderr.buffer.write(process.stderr.read())
            raise Unfinished("failed")
    return time.perf_counter() - start, peak, ""


def run_python(job, limit=math.inf):
    """In a copy of this process, so that jobs share its loaded kernels but not each other's memory."""
    ours, theirs = multiprocessing.Pipe()

    def child():
        timed = next(job)
        theirs.send(own_memory(psutil.Process()))
        start = time.perf_counter()
        result = timed()
        theirs.send((time.perf_counter() - start, own_memory(psutil.Process())))
        del result
        theirs.send(next(job, ""))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    theirs.close()
    try:
        before = ours.recv()
        peak = peak_memory(process.pid, partial(ours.poll, 0.01), limit)
        (seconds, after), remark = ours.recv(), ours.recv()
    except EOFError:
        raise Unfinished("failed") from None
    finally:
        process.join()
    return seconds, max(peak, after, before) - before, remark


def load_kernels(methods):
    """Compile or load each kind of kernel: rows of 8, 16 and 32 bits each have their own."""
    x, y = blobs(40, 4, 2)
    for method in methods:
        for rows in (x, (x * 1e6).round()):
            getattr(lutsmith, METHODS[method])(n_jobs=1).fit(rows, y).predict(rows)


def cell(seconds, memory, remark):
    if seconds is None:
        return remark
    duration = f"{seconds * 1000:.2g} ms" if seconds < 0.0995 else f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return ", ".join(filter(None, [duration, f"{memory / 2**20:,.0f} MiB", remark]))


def lacks_model(name, job, folder):
    """Whether the training that a job follows was given up."""
    if isinstance(job, str):
        return "m.lut" in job and not (folder / "m.lut").exists()
    method = name.split()[-1] if name.startswith("predict") else "lut"
    return name.startswith(("predict", "save", "export", "verify")) and not (folder / f"{method}.lut").exists()


def measure(root, only, jobs, limit):
    """Results by table, job and size. Those that the folder already has are not measured again."""
    record = root / "results.json"
    results, wanted = json.loads(record.read_text()) if record.exists() else {}, []
    for title, (sizes, write, list_jobs) in TABLES.items():
        for label, size in sizes.items():
            folder = root / re.sub(r"\W", "", label)
            for name, job in list_jobs(folder, size, jobs).items():
                row = results.setdefault(title, {}).setdefault(name, {})
                if label not in row and re.search(only, f"{title}: {name}: {label}"):
                    wanted.append((row, name, label, folder, partial(write, folder, size), job))
    load_kernels(METHODS.keys() & {name.split()[-1] for _, name, *_ in wanted})
    for row, name, label, folder, write, job in wanted:
        if not folder.exists():
            folder.mkdir(parents=True)
            run_python(call(write))
        if not name.startswith(("fit", "train")) and lacks_model(name, job, folder):
            continue
        try:
            row[label] = run_command(job, folder, limit) if isinstance(job, str) else run_python(job, limit)
        except Unfinished as why:
            row[label] = None, None, str(why)
        print(f"{name}, {label}: {cell(*row[label])}", file=sys.stderr)
        record.write_text(json.dumps(results))
    return results


def show(results):
    for title, (sizes, *_) in TABLES.items():
        print(f"\n| {title} | {' | '.join(sizes)} | Time for 10 x the rows |\n{'|---' * (len(sizes) + 2)}|")
        for name, row in results[title].items():
            fewer, more = (row.get(label, [None])[0] for label in list(sizes)[-2:])
            cells = [cell(*row[label]) if label in row else "" for label in sizes]
            if row:
                print(f"| {name} | {' | '.join(cells)} | {f'{more / fewer:.1f} x' if fewer and more else ''} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keeps the data and the results, so that a run can be resumed")
    parser.add_argument("--only", default="", help="a pattern for 'TABLE: JOB: SIZE'; a job needs those above it")
    parser.add_argument("--jobs", type=int, help="threads; all cores by default")
    parser.add_argument("--limit", type=float, default=120, help="seconds after which a job is given up")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        show(measure((arguments.folder or Path(scratch)).resolve(), arguments.only, arguments.jobs, arguments.limit))


if __name__ == "__main__":
    main()
