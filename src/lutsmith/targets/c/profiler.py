"""What exported C costs on a microcontroller, measured on an emulator while its answers are checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike
from lutsmith.lower.mcu.flash import flash_bytes
from lutsmith.lower.mcu.layout import plan
from lutsmith.model import Array, RecordingFrontend
from lutsmith.runtime.convert import to_codes_of_readings
from lutsmith.runtime.model import Model
from lutsmith.targets.base import Given
from lutsmith.targets.c.chips import Chip, ask_chip, check_fit, compile_objects, find_chip, linked_size, sketch_size
from lutsmith.targets.c.emit import window_of
from lutsmith.targets.c.harness import STACK, STATE, TICKS, RequestKind, as_answers, source_files, source_folder
from lutsmith.targets.c.pushes import PushChecks, samples_of
from lutsmith.targets.c.readings import probe_windows, recordings_of
from lutsmith.targets.folder import open_export
from lutsmith.targets.probes import probe_codes
from lutsmith.targets.verifier import check_scores, given_data, spread_rows

_HARNESS_FLASH = 3072
_MOST_PUSHES, _FEWEST_WINDOWS = 1 << 17, 2


@dataclass(frozen=True)
class Profile:
    """For a model of a signal, the cycles are those of one push, and the rows are windows."""

    mcu: str
    flash_bytes: int  # tables, wires, thresholds and code
    float_entry_bytes: int  # more flash, if the firmware starts from floats
    sketch_bytes: int  # all that the generated sketch calls, which is what a flash budget counts
    ram_bytes: int  # the stack, and the caller's inputs and scores or a stream's state
    stack_bytes: int
    cycles: int  # of the slowest row
    mean_cycles: int
    unit: str  # "cycles", or "instructions" where the emulator does not model cycles
    rows: int
    pushes: int = 0


def profile(
    folder: PathLike, mcu: str, rows: Any = None, *, recordings: Sequence[Array] = (), max_rows: int = 64
) -> Profile:
    """Build an export for `atmega328p`, `cortex-m0`, `cortex-m3` or `cortex-m4`, and run it on `rows` and on generated
    rows, at most `max_rows` of each.

    A signal is pushed a time step at a time, and `recordings` are as in `verify`.
    """
    exported = open_export(folder)
    if exported.target not in ("c", "arduino"):
        raise LutsmithError(f"{folder} holds {exported.target} code; export with --to c, or use `lutsmith synth`")
    if max_rows < 1:
        raise LutsmithError(f"at least one row must be checked, not {max_rows}")
    model, sources = exported.model(), source_folder(exported.folder, exported.target)
    given = given_data(model, None if rows is None else spread_rows(rows, max_rows), recordings)
    return measure(model, sources, exported.options.prefix, mcu, given, max_rows)[0]


def measure(model: Model, sources: Path, prefix: str, mcu: str, given: Given | None, most: int) -> tuple[Profile, str]:
    """Also says what was checked."""
    chip, network, window = find_chip(mcu, model.network), model.network, window_of(model.network)
    layout = plan(network)
    check_fit(chip, "flash", layout.size, chip.flash)
    chip.emulator()  # if it is missing, say so before any work

    requests: dict[RequestKind, Array]
    if window:
        pushes = _pushes(model, window, chip, given, most)
        requests, entries = {"pushes": pushes.request}, [f"{prefix}_{name}" for name in ("push", "reset", "sample")]
    else:
        codes = probe_codes(network, most)
        if given is not None and len(given.readings):
            codes = np.concatenate([to_codes_of_readings(model.inputs, spread_rows(given.readings, most)), codes])
        requests, entries = {"codes": codes}, [f"{prefix}_score", f"{prefix}_predict_float"]
    with TemporaryDirectory(prefix="lutsmith-") as name:
        work = Path(name)
        objects = compile_objects(chip, source_files(sources, prefix), work)
        flash, static_ram = linked_size(chip, objects, entries[:-1], work)
        with_floats, _ = linked_size(chip, objects, entries, work)
        in_sketch = sketch_size(chip, sources, objects, network, prefix, work)
        (replies,) = ask_chip(chip, sources, objects, network, prefix, requests, work).values()

    counts = replies[:, TICKS] / chip.ticks_per_unit
    if window:
        said, rows = pushes.check(replies, f"the {chip.name}"), int(pushes.answers.sum())
        buffers, mean = int(replies[0, STATE]) + 2 * len(window.channels), pushes.steady_mean(counts)
    else:
        check_scores(model.compiled.scores(codes, 1), as_answers(replies, f"the {chip.name}"))
        said, rows = f"Scores and classes match on {len(codes):,} rows on the {chip.name}.", len(codes)
        buffers = len(model.inputs) * layout.input_type.itemsize + len(model.labels) * layout.score_type.itemsize
        mean = counts.mean()
    if counts.min() < 0:
        raise LutsmithError("one row takes longer than the chip's timer can count; train a smaller model")
    stack = int(replies[:, STACK].max())
    found = Profile(
        mcu=chip.name,
        flash_bytes=flash,
        float_entry_bytes=with_floats - flash,
        sketch_bytes=in_sketch,
        ram_bytes=static_ram + stack + buffers,
        stack_bytes=stack,
        cycles=round(counts.max()),
        mean_cycles=round(mean),
        unit=chip.unit,
        rows=rows,
        pushes=len(replies) if window else 0,
    )
    return found, said


def _pushes(model: Model, window: RecordingFrontend, chip: Chip, given: Given | None, most: int) -> PushChecks:
    """The AVR's requests lie in its spare flash."""
    room = 2**62 if chip.board else chip.flash - flash_bytes(model.network, chip.name) - _HARNESS_FLASH
    most = min(most, max(_FEWEST_WINDOWS, _MOST_PUSHES // window.hop))
    recordings = [samples_of(model, readings) for readings in recordings_of(model, given)]
    made_up = probe_windows(model, min(most, max(most // 4, -(-most * window.hop // window.length))) + 2)
    return PushChecks(model, window, recordings, made_up, most, room // (2 * len(window.channels) + 3))
