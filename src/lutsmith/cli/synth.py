"""`lutsmith synth`"""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lutsmith.cli.options import Json
from lutsmith.cli.output import Row, say, show
from lutsmith.errors import LutsmithError

if TYPE_CHECKING:
    from lutsmith.targets.verilog.synth import Synthesis


def synth(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder from `export --to verilog`.")],
    fpga: Annotated[str, typer.Option(metavar="xc7|ecp5|ice40", help="The FPGA family.")] = "xc7",
    device: Annotated[
        str | None, typer.Option(help="Such as xc7a35t, 25k or up5k.  [default: the first that fits]")
    ] = None,
    route: Annotated[bool, typer.Option(help="Place and route on ecp5 and ice40, to get the speed.")] = True,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds that each tool may take.")] = 3600,
    as_json: Json = False,
) -> None:
    """Measure exported Verilog with Yosys and nextpnr. Fails if it does not fit."""
    from lutsmith.targets.verilog.synth import synthesise

    result = synthesise(folder, fpga, device=device, route=route, timeout=timeout, progress=say)
    show(asdict(result) | {"fits": not result.misfit}, as_json, _rows(result))
    if result.misfit:
        raise LutsmithError(
            f"the design does not fit the {result.device}: {result.misfit}; "
            "choose a larger device or a smaller model, or try the other --architecture"
        )


def _rows(result: Synthesis) -> list[Row]:
    from lutsmith.targets.verilog.families import FAMILIES

    family = FAMILIES[result.fpga]
    counts = {stage: (*astuple(used), result.stage_cycles[stage]) for stage, used in result.stages.items()}
    counts["core"] = result.luts, result.flip_flops, result.block_rams, result.cycles
    counts["AXI wrapper"] = astuple(result.wrapper)
    headings = f"LUT{family.lut_inputs}s", "flip-flops", f"{family.block_ram_kbits}-Kbit RAMs", "latency"
    rows: list[Row] = [("", *(f"{heading:>12}" for heading in headings))]
    rows += [(name, *(f"{count:>12,}" for count in row)) for name, row in counts.items()]
    rows += [(), ("device", f"{family.title} {result.device}"), ("tools", result.tools)]
    rows.append(("rate", f"a row every {result.interval:,} cycles" if result.interval > 1 else "a row every cycle"))
    if result.fmax_mhz:
        rows.append(("Fmax", f"{result.fmax_mhz} MHz, routed; the slowest path ends in the {result.slowest_stage}"))
    return rows
