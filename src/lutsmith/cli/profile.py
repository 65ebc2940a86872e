"""`lutsmith profile`."""

from dataclasses import asdict
from typing import Annotated

import typer

from lutsmith.cli.options import Decimal, Encoding, Header, Json
from lutsmith.cli.output import Row, show
from lutsmith.cli.verify import CheckedData, Folder, users_data


def profile(
    folder: Folder,
    mcu: Annotated[str, typer.Option(metavar="CHIP", help="One of atmega328p, cortex-m0, cortex-m3 and cortex-m4.")],
    data: CheckedData = None,
    max_rows: Annotated[int, typer.Option("--rows", metavar="N", min=1, help="The most rows of each kind.")] = 64,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Build exported C for a microcontroller, run it on an emulator, and report flash, RAM and cycles."""
    from lutsmith.data import Options
    from lutsmith.targets.c import profiler
    from lutsmith.targets.folder import open_export

    options = Options(header=header, decimal=decimal, encoding=encoding)
    given, recordings = users_data(open_export(folder).model(), data, options)
    found = profiler.profile(folder, mcu, given, recordings=recordings, max_rows=max_rows)
    held, slowest = ("the state", "push, which ends a window") if found.pushes else ("your inputs and scores", "row")
    answered = f"windows of {found.pushes:,} pushes" if found.pushes else "rows"
    caveat = "" if found.unit == "cycles" else " (QEMU counts instructions, not cycles)"
    rows: list[Row] = [
        ("chip", found.mcu),
        ("flash", f"{found.flash_bytes:,} bytes, and {found.float_entry_bytes:,} more if you start from floats"),
        ("in the sketch", f"{found.sketch_bytes:,} bytes of flash, for all that it calls"),
        ("RAM", f"{found.ram_bytes:,} bytes: {found.stack_bytes:,} of stack, and {held}"),
        (found.unit, f"{found.cycles:,} for the slowest {slowest}, and {found.mean_cycles:,} on average{caveat}"),
        ("answers", f"equal to the model's on all {found.rows:,} {answered}"),
    ]
    show(asdict(found), as_json, rows)
