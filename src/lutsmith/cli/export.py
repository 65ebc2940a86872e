"""`lutsmith export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lutsmith.cli.options import ModelPath
from lutsmith.cli.output import Row, command, say, show_table
from lutsmith.notes import note

Code = StrEnum("Code", "c arduino verilog")
Architecture = StrEnum("Architecture", "parallel serial")
Primitives = StrEnum("Primitives", "xc7")
Minterms = StrEnum("Minterms", "ram logic")


def export(
    model: ModelPath,
    to: Annotated[Code, typer.Option(case_sensitive=False, help="The kind of code to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write it in.")],
    prefix: Annotated[
        str, typer.Option(metavar="NAME", help="Starts every file and symbol name, so that models can be combined.")
    ] = "model",
    architecture: Annotated[
        Architecture | None,
        typer.Option(help="Verilog: a row a clock, or small and slow.  [default: parallel]"),
    ] = None,
    bus_width: Annotated[
        int | None, typer.Option(metavar="BITS", help="Verilog: width of the AXI4-Stream input.  [default: 32]")
    ] = None,
    pipeline: Annotated[
        int | None, typer.Option(metavar="N", help="Parallel Verilog: register stages.  [default: automatic]")
    ] = None,
    primitives: Annotated[
        Primitives | None, typer.Option(help="Parallel Verilog: use this family's LUTs and carry chains.")
    ] = None,
    minterms: Annotated[
        Minterms | None,
        typer.Option(help="Serial Verilog: whether minterm lists go in block RAM or in LUTs.  [default: ram]"),
    ] = None,
) -> None:
    """Write a model as C, an Arduino library or Verilog. Your own files in the folder are left alone."""
    from lutsmith.runtime.model import load
    from lutsmith.targets import folder

    circuit = {
        "architecture": architecture,
        "bus_width": bus_width,
        "pipeline": pipeline,
        "primitives": primitives,
        "minterms": minterms,
    }
    given = {name: getattr(value, "value", value) for name, value in circuit.items() if value is not None}
    loaded = load(model)
    exported = folder.export(loaded, output, to.value, prefix=prefix, **given)
    if to == "arduino" and getattr(loaded.frontend, "rate", 1) is None:
        note("the model was trained without --rate, so the sketch guesses 100 Hz; set its PERIOD_NS")
    for name in exported.kept:
        say(f"kept your {output / name}; delete it and export again to get lutsmith's")
    measure = ("synth", output, "--fpga", "xc7") if to == "verilog" else ("profile", output, "--mcu", "cortex-m0")
    written = [output / name for name in exported.files if name not in exported.kept]
    rows: list[Row] = [("" if index else "wrote", path) for index, path in enumerate(written)]
    show_table([*rows, (), ("next", command("verify", model, output)), ("then", command(*measure))])
