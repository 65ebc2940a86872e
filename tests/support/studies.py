"""A real Dask cluster on this machine."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager


@contextmanager
def cluster(folder, workers):
    """The scheduler's address, and the workers' processes by name. All listen on loopback only."""

    def start(*arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *options, "--scheduler-file", folder / "scheduler.json"]
        process = processes.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
        processes.callback(process.kill)
        return process

    with ExitStack() as processes:
        scheduler = start("scheduler", "--port", "0")
        single = ("--nthreads", "1", "--no-nanny", "--local-directory", ".")
        started = {name: start("worker", *single, "--name", name) for name in workers}
        while not (file := folder / "scheduler.json").exists() or not file.read_text().rstrip().endswith("}"):
            assert scheduler.poll() is None
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], started
