"""What exported C costs on a microcontroller, measured on an emulator while its answers are checked."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike
from lutsmith.lower.mcu.layout import lay_out
from lutsmith.model import Array
from lutsmith.runtime.convert import to_codes
from lutsmith.targets.c.chips import ask_chip, check_fit, compile_objects, find_chip, linked_size, sketch_size
from lutsmith.targets.c.emit import window_of
from lutsmith.targets.c.harness import STACK, TICKS, RequestKind, as_answers, source_files, source_folder
from lutsmith.targets.c.readings import probe_windows
from lutsmith.targets.folder import open_export
from lutsmith.targets.verifier import check_answers, rows_to_check


@dataclass(frozen=True)
class Profile:
    mcu: str
    flash_bytes: int  # tables, wires, thresholds and code
    float_entry_bytes: int  # more flash, if the firmware starts from floats
    sketch_bytes: int  # all that the generated sketch calls, which is what a flash budget counts
    ram_bytes: int  # the stack, and the caller's inputs and scores
    stack_bytes: int
    cycles: int  # of the slowest row
    mean_cycles: int
    unit: str  # "cycles", or "instructions" where the emulator does not model cycles
    rows: int


def profile(folder: PathLike, mcu: str, rows: Any = None, *, max_rows: int = 64) -> Profile:
    """Build an export for `atmega328p`, `cortex-m0` or `cortex-m3`, and run it on `rows` and on generated
    rows, at most `max_rows` of each. A model of sensor windows is measured on as many generated windows."""
    exported, chip = open_export(folder), find_chip(mcu)
    if exported.target not in ("c", "arduino"):
        raise LutsmithError(f"{folder} holds {exported.target} code; export with --to c, or use `lutsmith synth`")
    model, prefix = exported.model(), exported.options.prefix
    layout, window = lay_out(model.network), window_of(model.network)
    check_fit(chip, "flash", layout.size, chip.flash)
    chip.emulator()  # if it is missing, say so before any work

    batches = rows_to_check(model, rows, max_rows)
    codes = np.concatenate([to_codes(model.inputs, batch) for batch in batches]).astype(layout.input_type)
    requests: dict[RequestKind, Array] = {"codes": codes}
    entries = [f"{prefix}_score", f"{prefix}_predict_float"]
    if window:
        requests["window"] = probe_windows(model, window, max_rows)
        batches.append(window.statistics.evaluate(requests["window"]))
        entries = [f"{prefix}_score_window", f"{prefix}_sample"]
    sources = source_folder(exported.folder, exported.target)
    with TemporaryDirectory(prefix="lutsmith-") as name:
        work = Path(name)
        objects = compile_objects(chip, source_files(sources, prefix), work)
        flash, static_ram = linked_size(chip, objects, entries[:1], work)
        with_floats, _ = linked_size(chip, objects, entries, work)
        in_sketch = sketch_size(chip, sources, objects, model.network, prefix, work)
        replies = ask_chip(chip, sources, objects, model.network, prefix, requests, work)
    answered = np.concatenate(list(replies.values()))
    check_answers(model, batches, as_answers(answered, f"the {chip.name}"))

    measured: RequestKind = "window" if window else "codes"
    stack, counts = int(replies[measured][:, STACK].max()), replies[measured][:, TICKS] / chip.ticks_per_unit
    if counts.min() < 0:
        raise LutsmithError("one row takes longer than the chip's timer can count; train a smaller model")
    buffers = requests[measured][0].nbytes + len(model.labels) * layout.score_type.itemsize
    return Profile(
        mcu=chip.name,
        flash_bytes=flash,
        float_entry_bytes=with_floats - flash,
        sketch_bytes=in_sketch,
        ram_bytes=static_ram + stack + buffers,
        stack_bytes=stack,
        cycles=round(counts.max()),
        mean_cycles=round(counts.mean()),
        unit=chip.unit,
        rows=len(answered),
    )
