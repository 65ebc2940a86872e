"""The C and Arduino targets, which are checked by compiling them for this machine."""

import os
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.layout import plan_stream
from lutsmith.model import Array, Network
from lutsmith.runtime.model import Model
from lutsmith.targets.base import Answers, Given, Options, Target
from lutsmith.targets.c.emit import emit_arduino, emit_c
from lutsmith.targets.c.harness import (
    Rows,
    as_answers,
    parse_replies,
    request_bytes,
    source_files,
    source_folder,
    write_harness,
)
from lutsmith.targets.c.profiler import measure
from lutsmith.targets.c.readings import ReadingChecks
from lutsmith.targets.programs import find_program, run_program

_READING_ROWS, _CHIP_ROWS = 1024, 512
_STEPS_PER_SECOND = 10**7  # far below any machine, so that only code that hangs runs out of time


def host_compiler() -> list[str]:
    """The command in `CC`, or else `cc`, and the flags in `CFLAGS`, or else `-O1`."""
    name, *flags = shlex.split(os.environ.get("CC", "")) or ["cc"]
    return [find_program(name, "build-essential"), *flags, *shlex.split(os.environ.get("CFLAGS", "-O1"))]


def ask_host(sources: Path, network: Network, prefix: str, requests: Rows) -> Rows:
    with TemporaryDirectory(prefix="lutsmith-") as name:
        work = Path(name)
        write_harness(work, network, prefix, requests, "host")
        files = map(str, source_files(sources, prefix))
        command = [*host_compiler(), "-std=c99", "-iquote", str(sources), "harness.c", *files, "-o", "harness"]
        run_program(command, work, f"compiling the code in {sources}")
        with (work / "requests.bin").open("wb") as stream:
            stream.writelines(rows.tobytes() for rows in request_bytes(network, requests))
        timeout = 30 + sum(map(len, requests.values())) * _steps(network) / _STEPS_PER_SECOND
        run_program([work / "harness"], work, f"running the code in {sources}", timeout)
        return parse_replies(network, requests, (work / "replies.bin").read_bytes())


def _steps(network: Network) -> int:
    """Roughly the work for one row."""
    if network.slides:
        return round(network.inputs.shape[0] * plan_stream(network).step_instructions)
    return len(network.inputs) + sum(bank.wires.size + len(bank.wires) * bank.classes for bank in network.banks)


def _run(
    target: str, folder: Path, network: Network, options: Options, codes: Array, given: Given | None, **settings: object
) -> Answers:
    mcu, sources = settings.pop("mcu", None), source_folder(folder, target)
    if settings:
        raise LutsmithError(f"{', '.join(settings)} does not apply to C code; leave it out")
    checks = ReadingChecks(Model(network), codes, min(len(codes), _READING_ROWS), given)
    replies = ask_host(sources, network, options.prefix, {"codes": codes, **checks.requests})
    tool = Path(host_compiler()[0]).name
    notes = checks.check(replies, tool)
    if mcu is not None:
        notes += (measure(Model(network), sources, options.prefix, str(mcu), given, min(len(codes), _CHIP_ROWS))[1],)
    return as_answers(replies["codes"], tool, notes)


def _row_budget(network: Network, options: Options) -> int:
    if network.spectrum:  # whose rows are long
        return max(64, 2**23 // len(network.inputs))
    return max(4096, 2**29 // (_steps(network) // 16 + 4 * (len(network.inputs) + len(network.head))))


C = Target(Options, emit_c, partial(_run, "c"), (".c", ".h"), _row_budget)
ARDUINO = Target(Options, emit_arduino, partial(_run, "arduino"), (".c", ".h"), _row_budget)
